package effect

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/starflow-lang/starflow/engine"
)

// Files is a granted part of the file system. It is safe for concurrent use,
// and a nil *Files refuses everything. Each error of its methods names the
// file, and says whether it is worth a retry.
type Files struct {
	root     string // an absolute folder; "" with no fsys is the whole file system
	fsys     fs.FS
	writable bool
	draft    *draft // nil if changes are real

	appending sync.Mutex
}

// AllFiles grants every path. A relative one starts at the working folder.
func AllFiles() *Files { return &Files{writable: true} }

// DirFiles grants what lies under root, where relative paths start. Neither
// ".." nor a symbolic link can leave it.
func DirFiles(root string, writable bool) *Files {
	if absolute, err := filepath.Abs(root); err == nil {
		root = absolute
	}
	return &Files{root: filepath.Clean(root), writable: writable}
}

// FSFiles grants reading fsys. It grants nothing if fsys is nil.
func FSFiles(fsys fs.FS) *Files {
	if fsys == nil {
		return nil
	}
	return &Files{fsys: fsys}
}

// Extent returns what f was made from: a folder, or a file system. With neither, f grants
// every path.
func (f *Files) Extent() (root string, fsys fs.FS, writable bool) { return f.root, f.fsys, f.writable }

// Open opens a file for reading.
func (f *Files) Open(name string) (fs.File, error) {
	if f.IsDraft() {
		return inDraft(f.draft, "read", name, f.draft.open)
	}
	return look(f, name, fs.FS.Open, func(dir folder, name string) (fs.File, error) {
		return dir.OpenFile(name, os.O_RDONLY, 0)
	})
}

// Stat describes a file, following symbolic links.
func (f *Files) Stat(name string) (fs.FileInfo, error) {
	if f.IsDraft() {
		return inDraft(f.draft, "read", name, f.draft.stat)
	}
	return look(f, name, fs.Stat, folder.Stat)
}

// ReadFile returns a file's contents, but no more than limit+1 bytes of them.
func (f *Files) ReadFile(name string, limit int) ([]byte, error) {
	return f.ReadUntil(context.Background(), name, limit)
}

// ReadUntil is ReadFile, but stops waiting on a pipe or a terminal when ctx ends.
func (f *Files) ReadUntil(ctx context.Context, name string, limit int) ([]byte, error) {
	file, err := f.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if pollable, ok := file.(*os.File); ok {
		stop := context.AfterFunc(ctx, func() { _ = pollable.SetReadDeadline(time.Now()) })
		defer stop()
	}
	var data bytes.Buffer
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		data.Grow(int(min(info.Size(), int64(limit))) + bytes.MinRead)
	}
	most := max(int64(limit), int64(limit)+1) // one more, unless that overflows
	if _, err := data.ReadFrom(io.LimitReader(file, most)); err != nil {
		return nil, FileError("read", name, err)
	}
	return data.Bytes(), nil
}

// look runs a read-only operation: inFS if f grants a file system, and otherwise inFolder.
func look[T any](
	f *Files, name string, inFS func(fs.FS, string) (T, error), inFolder func(folder, string) (T, error),
) (result T, err error) {
	switch {
	case f == nil:
		return result, Denied("reading "+name, "files")
	case f.fsys == nil:
		err = f.at(name, func(dir folder, name string) (err error) {
			result, err = inFolder(dir, name)
			return err
		})
	default:
		if clean := path.Clean(filepath.ToSlash(name)); fs.ValidPath(clean) {
			result, err = inFS(f.fsys, clean)
		} else {
			err = errOutside
		}
	}
	return result, FileError("read", name, err)
}

var errOutside error = outsideError{}

type outsideError struct{}

func (outsideError) Error() string { return "the path leaves the folder that the host has granted" }
func (outsideError) Unwrap() error { return ErrNotGranted }

// at calls use with the folder that f grants, and name as seen from there.
func (f *Files) at(name string, use func(dir folder, name string) error) error {
	if name == "" {
		return errors.New("the path is empty")
	}
	if f.root == "" {
		return use(anywhere{}, name)
	}
	if inside, err := filepath.Rel(f.root, name); err == nil && filepath.IsAbs(name) {
		name = inside
	}
	if !filepath.IsLocal(name) {
		return errOutside
	}
	root, err := os.OpenRoot(f.root)
	if err != nil {
		return err
	}
	defer root.Close()
	return use(root, name)
}

// FileError returns the failure to do verb, such as "read", to a file, or nil if err is
// nil. Only a cause that may pass by itself is retried.
func FileError(verb, name string, err error) error {
	if err == nil {
		return nil
	}
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	} else if inner, ok := errors.AsType[*os.LinkError](err); ok {
		err = inner.Err
	}
	kind := engine.Permanent
	if errno, ok := errors.AsType[syscall.Errno](err); ok && isTransient(errno) {
		kind = engine.Transient
	}
	return engine.Fail(kind, fmt.Errorf("cannot %s %s: %w", verb, name, err))
}

func isTransient(errno syscall.Errno) bool {
	return errno.Temporary() || errno == syscall.EIO || errno == syscall.EBUSY || errno == syscall.ESTALE
}

// folder is the part of [os.Root] that Files uses.
type folder interface {
	OpenFile(name string, flag int, perm fs.FileMode) (*os.File, error)
	OpenRoot(name string) (*os.Root, error)
	Stat(name string) (fs.FileInfo, error)
	Readlink(name string) (string, error)
	MkdirAll(name string, perm fs.FileMode) error
	Rename(from, to string) error
	Remove(name string) error
	RemoveAll(name string) error
}

// anywhere is the folder with no boundary.
type anywhere struct{}

func (anywhere) OpenFile(name string, flag int, perm fs.FileMode) (*os.File, error) {
	return os.OpenFile(name, flag, perm)
}
func (anywhere) OpenRoot(name string) (*os.Root, error)       { return os.OpenRoot(name) }
func (anywhere) Stat(name string) (fs.FileInfo, error)        { return os.Stat(name) }
func (anywhere) Readlink(name string) (string, error)         { return os.Readlink(name) }
func (anywhere) MkdirAll(name string, perm fs.FileMode) error { return os.MkdirAll(name, perm) }
func (anywhere) Rename(from, to string) error                 { return os.Rename(from, to) }
func (anywhere) Remove(name string) error                     { return os.Remove(name) }
func (anywhere) RemoveAll(name string) error                  { return os.RemoveAll(name) }
