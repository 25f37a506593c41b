package effect

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"
)

// Draft returns files that allow what f allows, and begin as f is, but keep
// every change in memory: f itself is only ever read.
func (f *Files) Draft() *Files {
	if f == nil || !f.writable {
		return f
	}
	return &Files{
		root:     f.root,
		writable: true,
		draft:    &draft{real: f, changed: map[string]*drafted{}, within: map[string]map[string]bool{}},
	}
}

// IsDraft reports whether f came from [Files.Draft], so that changing it is no effect.
func (f *Files) IsDraft() bool { return f != nil && f.draft != nil }

// A draft holds, in memory, the changes made on top of real files.
type draft struct {
	real *Files

	mu      sync.Mutex
	changed map[string]*drafted        // by absolute path; nil for what was removed
	within  map[string]map[string]bool // by folder, the paths in it at or under which something changed
}

// set records the new state of path, which is nil if it was removed.
func (d *draft) set(path string, entry *drafted) {
	d.changed[path] = entry
	for {
		parent := filepath.Dir(path)
		if parent == path || d.within[parent][path] {
			return
		}
		if d.within[parent] == nil {
			d.within[parent] = map[string]bool{}
		}
		d.within[parent][path] = true
		path = parent
	}
}

// forget drops the changes under a folder, also those in real folders below it.
func (d *draft) forget(folder string) {
	for inner := range d.within[folder] {
		d.forget(inner)
		delete(d.changed, inner)
	}
	delete(d.within, folder)
}

// A drafted is a file or a folder of a draft, and is its own [fs.FileInfo]. A drafted
// folder hides whatever is really under its path.
type drafted struct {
	name   string
	data   []byte
	folder bool
}

func (d *drafted) Name() string       { return d.name }
func (d *drafted) Size() int64        { return int64(len(d.data)) }
func (d *drafted) ModTime() time.Time { return time.Time{} }
func (d *drafted) IsDir() bool        { return d.folder }
func (d *drafted) Sys() any           { return nil }

func (d *drafted) Mode() fs.FileMode {
	if d.folder {
		return fs.ModeDir | 0o777
	}
	return 0o666
}

// inDraft runs use, with the draft locked, on the absolute path for name.
func inDraft[T any](d *draft, verb, name string, use func(path string) (T, error)) (result T, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	err = d.real.at(name, func(_ folder, name string) error {
		path, err := filepath.Abs(filepath.Join(d.real.root, name))
		if err == nil {
			result, err = use(path)
		}
		return err
	})
	return result, FileError(verb, name, err)
}

// change is inDraft for an operation that has no result.
func (d *draft) change(verb, name string, use func(path string) error) error {
	_, err := inDraft(d, verb, name, func(path string) (struct{}, error) { return struct{}{}, use(path) })
	return err
}

func (d *draft) stat(path string) (fs.FileInfo, error) {
	if entry := d.changed[path]; entry != nil {
		return entry, nil
	}
	for above := path; above != filepath.Dir(above); above = filepath.Dir(above) {
		if _, hides := d.changed[above]; hides {
			return nil, syscall.ENOENT
		}
	}
	info, err := d.real.Stat(path)
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		err = errno
	}
	return info, err
}

func (d *draft) open(path string) (fs.File, error) {
	info, err := d.stat(path)
	if err != nil {
		return nil, err
	}
	entry, isDrafted := info.(*drafted)
	switch {
	case info.IsDir():
		entries, err := d.list(path)
		return &draftFile{info: info, entries: entries}, err
	case isDrafted:
		return &draftFile{info: info, data: bytes.NewReader(entry.data)}, nil
	}
	return d.real.Open(path)
}

// list returns what a folder holds, in no order.
func (d *draft) list(path string) (entries []fs.DirEntry, err error) {
	if d.changed[path] == nil {
		entries, err = fs.ReadDir(d.real, path)
		if err != nil {
			return nil, err
		}
		entries = slices.DeleteFunc(entries, func(entry fs.DirEntry) bool {
			_, changed := d.changed[filepath.Join(path, entry.Name())]
			return changed
		})
	}
	for inner := range d.within[path] {
		if entry := d.changed[inner]; entry != nil {
			entries = append(entries, fs.FileInfoToDirEntry(entry))
		}
	}
	return entries, nil
}

func (d *draft) mkdir(path string) error {
	info, err := d.stat(path)
	switch {
	case err == nil && !info.IsDir():
		return syscall.ENOTDIR
	case errors.Is(err, fs.ErrNotExist) && path != filepath.Dir(path):
		if err = d.mkdir(filepath.Dir(path)); err == nil {
			d.set(path, &drafted{name: filepath.Base(path), folder: true})
		}
	}
	return err
}

func (d *draft) write(path string, data []byte, appending bool) error {
	if err := d.mkdir(filepath.Dir(path)); err != nil {
		return err
	}
	var old []byte
	switch info, err := d.stat(path); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case info.IsDir():
		return syscall.EISDIR
	case appending && d.changed[path] != nil:
		old = d.changed[path].data
	case appending && info.Mode().IsRegular():
		old, err = d.real.ReadFile(path, int(info.Size()))
		if err != nil {
			return err
		}
	}
	d.set(path, &drafted{name: filepath.Base(path), data: append(old, data...)})
	return nil
}

func (d *draft) remove(path string, recursive bool) error {
	info, err := d.stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if info.IsDir() {
		entries, err := d.list(path)
		if err != nil {
			return err
		}
		if len(entries) > 0 && !recursive {
			return syscall.ENOTEMPTY
		}
		d.forget(path)
	}
	d.set(path, nil)
	return nil
}

// draftFile is an open drafted file, or any open folder of a draft.
type draftFile struct {
	info    fs.FileInfo
	data    *bytes.Reader // nil for a folder
	entries []fs.DirEntry
}

func (f *draftFile) Stat() (fs.FileInfo, error) { return f.info, nil }
func (f *draftFile) Close() error               { return nil }

func (f *draftFile) Read(p []byte) (int, error) {
	if f.data == nil {
		return 0, syscall.EISDIR
	}
	return f.data.Read(p)
}

func (f *draftFile) ReadDir(n int) (entries []fs.DirEntry, err error) {
	if n > 0 && len(f.entries) == 0 {
		return nil, io.EOF
	}
	if n <= 0 || n > len(f.entries) {
		n = len(f.entries)
	}
	entries = f.entries[:n]
	f.entries = f.entries[n:]
	return entries, nil
}
