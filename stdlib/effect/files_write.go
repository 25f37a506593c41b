package effect

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// CheckWritable returns the refusal for what, such as "fs.write", unless f may be changed.
func (f *Files) CheckWritable(what string) error {
	switch {
	case f == nil:
		return Denied(what, "files")
	case !f.writable:
		return Denied(what, "files for writing")
	}
	return nil
}

// change is [Files.at] for an operation that needs the right to write.
func (f *Files) change(verb, name string, use func(dir folder, name string) error) error {
	if err := cmp.Or(f.CheckWritable("changing "+name), checkTilde(verb, name)); err != nil {
		return err
	}
	return FileError(verb, name, f.at(name, use))
}

// checkTilde keeps ~/x from making a folder named "~".
func checkTilde(verb, name string) error {
	if strings.HasPrefix(filepath.ToSlash(name), "~/") {
		return FileError(verb, name, errors.New(`only a shell expands ~; start the path with env.get("HOME")`))
	}
	return nil
}

// Write replaces a file atomically: a reader sees all of the old contents or
// all of the new. It creates missing folders, and keeps the file's permissions.
func (f *Files) Write(name string, data []byte) error {
	if f.IsDraft() {
		return f.draft.change("write", name, func(path string) error { return f.draft.write(path, data, false) })
	}
	return f.change("write", name, func(dir folder, name string) error { return replace(dir, name, all(data)) })
}

// WriteFrom is Write for contents that fill writes, part by part. If fill fails, the
// file stays as it was.
func (f *Files) WriteFrom(name string, fill func(io.Writer) error) error {
	if f.IsDraft() {
		var data bytes.Buffer
		if err := fill(&data); err != nil {
			return FileError("write", name, err)
		}
		return f.Write(name, data.Bytes())
	}
	buffered := func(file io.Writer) error {
		const bufferSize = 64 << 10
		w := bufio.NewWriterSize(file, bufferSize)
		if err := fill(w); err != nil {
			return err
		}
		return w.Flush()
	}
	return f.change("write", name, func(dir folder, name string) error { return replace(dir, name, buffered) })
}

// all returns a function that writes data.
func all(data []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}
}

// WriteWithin is Write for the file at the path rest inside the folder base. That path
// cannot leave base, even through a symbolic link. An empty base is where relative paths
// start.
func (f *Files) WriteWithin(base, rest string, data []byte) error {
	name := rest
	if base != "" {
		name = filepath.Clean(base) + string(filepath.Separator) + rest
	}
	if err := cmp.Or(f.CheckWritable("writing "+name), checkTilde("write", name)); err != nil {
		return err
	}
	base = cmp.Or(base, ".")
	if rest == "" {
		return FileError("write", name, errors.New("the file has no name"))
	}
	if !filepath.IsLocal(rest) {
		return FileError("write", name, fmt.Errorf("the path leaves the folder %q", base))
	}
	if f.IsDraft() {
		return f.Write(name, data)
	}
	return FileError("write", name, f.at(base, func(dir folder, base string) error {
		if err := dir.MkdirAll(base, 0o777); err != nil {
			return err
		}
		inner, err := dir.OpenRoot(base)
		if err != nil {
			return err
		}
		defer inner.Close()
		return replace(inner, filepath.Clean(rest), all(data))
	}))
}

// Append adds data to the end of a file in one piece, creating the file and
// its folders if need be.
func (f *Files) Append(name string, data []byte) error {
	if f.IsDraft() {
		return f.draft.change("append to", name, func(path string) error { return f.draft.write(path, data, true) })
	}
	return f.change("append to", name, func(dir folder, name string) error {
		file, err := create(dir, name, os.O_APPEND, 0o666)
		if err != nil {
			return err
		}
		f.appending.Lock() // the system may take a large write in parts
		defer f.appending.Unlock()
		return writeAndClose(file, all(data))
	})
}

// Mkdir creates a folder and its parents, unless they exist.
func (f *Files) Mkdir(name string) error {
	if f.IsDraft() {
		return f.draft.change("create", name, f.draft.mkdir)
	}
	return f.change("create", name, func(dir folder, name string) error { return dir.MkdirAll(name, 0o777) })
}

// Remove deletes a file or an empty folder or, if recursive, any folder.
// A path that does not exist is no error.
func (f *Files) Remove(name string, recursive bool) error {
	if f.IsDraft() {
		return f.draft.change("remove", name, func(path string) error {
			if err := checkRemovable(name); err != nil {
				return err
			}
			return f.draft.remove(path, recursive)
		})
	}
	return f.change("remove", name, func(dir folder, name string) error {
		if err := checkRemovable(name); err != nil {
			return err
		}
		if recursive {
			return dir.RemoveAll(name)
		}
		if err := dir.Remove(name); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	})
}

// checkRemovable refuses a path such as ".", ".." or "/".
func checkRemovable(name string) error {
	clean := filepath.Clean(name)
	if last := filepath.Base(clean); last == "." || last == ".." || filepath.Dir(clean) == clean {
		return errors.New("the path must end in the name of what to remove")
	}
	return nil
}

// replace has fill write a temporary file beside name, and renames it over name.
func replace(dir folder, name string, fill func(io.Writer) error) error {
	old, err := dir.Stat(name)
	perm := fs.FileMode(0o666)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case old.Mode().IsRegular():
		perm = old.Mode().Perm()
	default: // a device or a pipe must stay what it is
		file, err := dir.OpenFile(name, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return writeAndClose(file, fill)
	}
	name, err = followLinks(dir, name)
	if err != nil {
		return err
	}
	parent, base := filepath.Split(name)
	if base == "" {
		return syscall.EISDIR
	}
	temporary := parent + ".starflow-" + rand.Text()
	file, err := create(dir, temporary, os.O_EXCL, perm)
	if err != nil {
		return err
	}
	if old != nil {
		_ = file.Chmod(perm) // undoes the umask, where the file system has permissions
	}
	if err = writeAndClose(file, fill); err == nil {
		err = dir.Rename(temporary, name)
	}
	if err != nil {
		_ = dir.Remove(temporary)
	}
	return err
}

// followLinks returns the path that name leads to, so that a rename replaces a
// link's target and not the link. It does not clean paths: after a linked
// folder, ".." is not the folder before it.
func followLinks(dir folder, name string) (string, error) {
	const mostLinks = 40
	for range mostLinks {
		target, err := dir.Readlink(name)
		if err != nil {
			return name, nil
		}
		if parent, _ := filepath.Split(name); !filepath.IsAbs(target) {
			target = parent + target
		}
		name = target
	}
	return "", syscall.ELOOP
}

// create opens a file for writing, making it and its folders if they are missing.
func create(dir folder, name string, flag int, perm fs.FileMode) (*os.File, error) {
	flag |= os.O_WRONLY | os.O_CREATE
	file, err := dir.OpenFile(name, flag, perm)
	if parent, _ := filepath.Split(name); parent != "" && errors.Is(err, fs.ErrNotExist) {
		if err = dir.MkdirAll(parent, 0o777); err == nil {
			return dir.OpenFile(name, flag, perm)
		}
	}
	return file, err
}

func writeAndClose(file *os.File, fill func(io.Writer) error) error {
	err := fill(file)
	return cmp.Or(err, file.Close())
}
