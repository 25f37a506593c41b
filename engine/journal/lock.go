package journal

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

func (s *Store) lockFolder() string             { return filepath.Join(s.folder, "locks") }
func (s *Store) lockFile(runID string) string   { return filepath.Join(s.lockFolder(), runID) }
func (s *Store) cancelFolder() string           { return filepath.Join(s.lockFolder(), "cancel") }
func (s *Store) cancelFile(runID string) string { return filepath.Join(s.cancelFolder(), runID) }

// askToCancel leaves a request for the process that holds a run. It stays there if that process dies.
func (s *Store) askToCancel(runID string) error {
	if err := os.MkdirAll(s.cancelFolder(), 0o700); err != nil {
		return err
	}
	return os.WriteFile(s.cancelFile(runID), nil, 0o600)
}

// DiedCancelling reports whether the process of an Interrupted run died after a
// request to cancel the run. [Store.Cancel] finishes that work, and a resume drops it.
func (s *Store) DiedCancelling(runID string) bool {
	_, err := os.Stat(s.cancelFile(runID))
	return err == nil
}

// hold takes a run's lock, which the system releases if the process dies.
func (s *Store) hold(runID string) (release func(), err error) {
	// A process that only looks, or that has just ended the run, soon lets go.
	const tries, pause = 100, 5 * time.Millisecond
	if err := os.MkdirAll(s.lockFolder(), 0o700); err != nil {
		return nil, s.explain("write to", err)
	}
	for range tries {
		lock := flock.New(s.lockFile(runID))
		locked, err := lock.TryLock()
		if err != nil {
			return nil, s.explain("write to", err)
		}
		if locked && isCurrent(lock) {
			_ = os.Remove(s.cancelFile(runID)) // It was meant for an earlier holder.
			return func() { s.release(runID, lock) }, nil
		}
		_ = lock.Close()
		time.Sleep(pause)
	}
	return nil, fmt.Errorf("run %s: %w", runID, ErrRunning)
}

// isCurrent reports whether the locked file has not been removed by its last holder.
func isCurrent(lock *flock.Flock) bool {
	locked, err := lock.Stat()
	if err != nil {
		return false
	}
	named, err := os.Stat(lock.Path())
	return err == nil && os.SameFile(locked, named)
}

// release ignores errors: a file that is left does no harm, and goes with its run.
func (s *Store) release(runID string, lock *flock.Flock) {
	_ = os.Remove(s.cancelFile(runID))
	err := os.Remove(lock.Path())
	_ = lock.Close()
	if err != nil {
		_ = os.Remove(lock.Path()) // Windows removes only what nobody has open.
	}
}

// isHeld reports whether a live process holds a run.
func (s *Store) isHeld(runID string) (bool, error) {
	lock := flock.New(s.lockFile(runID), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return !free, s.explain("read", err)
}
