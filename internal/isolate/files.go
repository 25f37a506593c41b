package isolate

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"time"
)

type fileRequest struct {
	Name     string
	InfoOnly bool
}

// A file is the whole of one in the host's [fs.FS].
type file struct {
	Info    fileInfo
	Data    []byte
	Entries []fileInfo
}

type fileInfo struct {
	Base     string
	Length   int64
	Bits     fs.FileMode
	Modified time.Time
}

func describe(info fs.FileInfo) fileInfo {
	return fileInfo{info.Name(), info.Size(), info.Mode(), info.ModTime().UTC()}
}

func (i fileInfo) Name() string       { return i.Base }
func (i fileInfo) Size() int64        { return i.Length }
func (i fileInfo) Mode() fs.FileMode  { return i.Bits }
func (i fileInfo) ModTime() time.Time { return i.Modified }
func (i fileInfo) IsDir() bool        { return i.Bits.IsDir() }
func (i fileInfo) Sys() any           { return nil }

// read answers the request, in the parent.
func (r fileRequest) read(fsys fs.FS, held *lease) (f file, err error) {
	defer func() {
		if inner, ok := errors.AsType[*fs.PathError](err); ok {
			err = inner.Err // the child names the file
		}
	}()
	info, err := fs.Stat(fsys, r.Name)
	if err != nil {
		return f, err
	}
	f.Info = describe(info)
	if r.InfoOnly {
		return f, nil
	}
	if info.IsDir() {
		entries, err := fs.ReadDir(fsys, r.Name)
		for _, entry := range entries {
			f.Entries = append(f.Entries, fileInfo{Base: entry.Name(), Bits: entry.Type()})
		}
		return f, err
	}
	opened, err := fsys.Open(r.Name)
	if err != nil {
		return f, err
	}
	defer opened.Close()
	f.Data, err = io.ReadAll(io.TeeReader(opened, held))
	if err != nil {
		return file{}, err
	}
	return f, nil
}

// Write spends what p would take.
func (l *lease) Write(p []byte) (int, error) { return len(p), l.spend(len(p)) }

// hostFS stands in for the host's [fs.FS].
type hostFS struct{ conn *conn }

func (h hostFS) Stat(name string) (fs.FileInfo, error) {
	f, err := openFile.call(context.Background(), h.conn, fileRequest{name, true})
	return f.Info, err
}

func (h hostFS) Open(name string) (fs.File, error) {
	f, err := openFile.call(context.Background(), h.conn, fileRequest{Name: name})
	if err != nil {
		return nil, err
	}
	return &hostFile{f, bytes.NewReader(f.Data)}, nil
}

type hostFile struct {
	file
	rest *bytes.Reader
}

func (f *hostFile) Stat() (fs.FileInfo, error) { return f.Info, nil }
func (f *hostFile) Close() error               { return nil }

func (f *hostFile) Read(p []byte) (int, error) {
	if f.Info.IsDir() {
		return 0, errors.New("is a directory")
	}
	return f.rest.Read(p)
}

func (f *hostFile) ReadDir(limit int) (entries []fs.DirEntry, _ error) {
	if limit > 0 && len(f.Entries) == 0 {
		return nil, io.EOF
	}
	for len(f.Entries) > 0 && (limit <= 0 || len(entries) < limit) {
		entries = append(entries, fs.FileInfoToDirEntry(f.Entries[0]))
		f.Entries = f.Entries[1:]
	}
	return entries, nil
}
