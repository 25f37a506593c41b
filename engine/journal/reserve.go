package journal

import (
	"crypto/rand"
	"database/sql"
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
	_, err = io.CopyN(file, rand.Reader, size) // a file system may compress zeros away
	if err != nil && size > leastReserve {
		_ = file.Truncate(leastReserve) // a run needs the room more
	}
	_ = file.Close()
}

// reserveFor must be called with writing held, before a batch is written.
func (s *Store) reserveFor(size int) {
	const page, little = 4 << 10, leastReserve / 2
	before := s.written
	if s.written += int64(size) + page; before <= little && s.written > little {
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
		_ = os.Remove(s.reserveFile()) // it may have gone already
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

// shrink deletes the log of a run that has gone, a little at a time, and
// gives back the room of each piece before the next.
func (s *Store) shrink(run int64) error {
	const batches, pages = 16, "32"
	for changed := true; changed; {
		s.writing.Lock()
		(&session{conn: s.writer}).each(ignoreRow, "PRAGMA wal_checkpoint(TRUNCATE)") // it may lack room until a later piece
		s.writing.Unlock()
		err := s.write(func(t *session) {
			var free int
			t.each(into(&free), "PRAGMA freelist_count")
			if changed = free > 0; changed {
				t.each(ignoreRow, "PRAGMA incremental_vacuum("+pages+")")
			} else {
				changed = t.exec("DELETE FROM log WHERE id IN (SELECT id FROM log WHERE id >= ? AND id < ? ORDER BY id DESC LIMIT ?)",
					batchID(run, 0), batchID(run+1, 0), batches) > 0
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func ignoreRow(*sql.Rows) error { return nil }
