package journal

import (
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"
)

// SQLite needs room even to delete. So that runs can be removed from a full
// disk, the store keeps a file that it can give up.

const (
	leastReserve = 256 << 10
	// fullReserve also has room to move a whole write-ahead log into the database,
	// which only a process that writes much can leave undone.
	fullReserve = 5 << 20
)

func (s *Store) reserveFile() string { return filepath.Join(s.folder, "reserve") }

// keepReserve does what it can: the store works without one.
func (s *Store) keepReserve(size int64) {
	if info, err := os.Stat(s.reserveFile()); err == nil && info.Size() >= size {
		return
	}
	file, err := os.OpenFile(s.reserveFile(), os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return
	}
	_, err = io.CopyN(file, rand.Reader, size) // A file system may compress zeros away.
	if err != nil && size > leastReserve {
		_ = file.Truncate(leastReserve) // A run needs the room more.
	}
	_ = file.Close()
}

// reserveFor must be called with writing held, before a batch is written.
func (s *Store) reserveFor(size int) {
	const page, little = 4 << 10, leastReserve / 2
	before := s.written
	s.written += int64(size) + page
	if before <= little && s.written > little {
		s.keepReserve(fullReserve)
	}
}

// removeChosen removes the runs that choose returns, with the reserve's room if it must.
func (s *Store) removeChosen(choose func() ([]Run, error)) (removed []Run, err error) {
	runs, err := choose()
	if err == nil {
		removed, err = s.remove(runs, false)
	}
	if errors.Is(err, ErrFull) {
		_ = os.Remove(s.reserveFile()) // It may have gone already.
		if runs == nil {
			runs, err = choose()
		}
		if len(runs) > 0 {
			var more []Run
			more, err = s.remove(runs, true)
			removed = append(removed, more...)
		}
	}
	if len(removed) > 0 || err == nil {
		s.keepReserve(leastReserve)
	}
	return removed, err
}
