package textfile

import (
	"errors"
	"io"
	"io/fs"
)

// A regular file is read in chunks of this size. A smaller file is read whole
// at the start, so nothing that happens to it later matters.
const (
	largestChunk  = 1 << 20
	smallestChunk = 4 << 10
)

var errChanged = errors.New("the file changed while it was being read; " +
	"loop over a copy of it, or replace it by renaming a new file over it")

// oneVersion returns a reader of file as it is now. If the file is overwritten,
// truncated or appended to, the reader fails before it gives any later byte.
// A pipe or a device has no versions, and is read as it comes.
func oneVersion(file fs.File) (io.Reader, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return file, nil
	}
	size := min(info.Size()+smallestChunk, largestChunk)
	return &versionReader{file: file, opened: info, chunk: make([]byte, size)}, nil
}

type versionReader struct {
	file   fs.File
	opened fs.FileInfo
	chunk  []byte
	unread []byte // the part of chunk that Read has yet to give
	err    error  // what follows unread
}

func (r *versionReader) Read(p []byte) (int, error) {
	if len(r.unread) == 0 && r.err == nil {
		r.unread, r.err = r.readChunk()
	}
	if len(r.unread) == 0 {
		return 0, r.err
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

// readChunk returns the next chunk, with io.EOF if it is the last. It looks for
// a change after it has read, so that it also sees one made in the meantime.
func (r *versionReader) readChunk() ([]byte, error) {
	n, readErr := io.ReadFull(r.file, r.chunk)
	if errors.Is(readErr, io.ErrUnexpectedEOF) {
		readErr = io.EOF
	}
	now, err := r.file.Stat()
	if err != nil {
		return nil, err
	}
	if now.Size() != r.opened.Size() || !now.ModTime().Equal(r.opened.ModTime()) {
		return nil, errChanged
	}
	return r.chunk[:n], readErr
}
