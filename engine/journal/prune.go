package journal

import (
	"fmt"
	"os"
	"slices"
	"time"
)

// Retention says which runs to remove: each that passes one of its bounds,
// unless it is Running or Waiting. A zero field bounds nothing.
type Retention struct {
	// Age bounds the time since a run was last at work.
	Age time.Duration
	// Runs keeps only that many of the newest runs.
	Runs int
	// Completed is like Runs, but spares all that could still be resumed.
	Completed int
}

// DefaultRetention is what a store applies by itself now and then, as a run ends.
func DefaultRetention() Retention { return Retention{Age: 30 * 24 * time.Hour, Completed: 10_000} }

func isPruneDue(number int64, previous, began time.Time) bool {
	const everyRuns = 100
	return number%everyRuns == 0 || number > 1 && !previous.Truncate(time.Hour).Equal(began.Truncate(time.Hour))
}

// Expired lists the runs that [Store.Prune] would remove, newest first.
func (s *Store) Expired(r Retention) ([]Run, error) {
	runs, err := s.list(`WHERE ?1 > 0 AND updated < ?2
		OR ?3 > 0 AND number <= (SELECT number FROM runs ORDER BY number DESC LIMIT 1 OFFSET ?3)
		OR ?4 > 0 AND status = 'completed' AND number <= (SELECT number FROM runs WHERE status = 'completed' ORDER BY number DESC LIMIT 1 OFFSET ?4)
		ORDER BY number DESC`, int64(r.Age), micros(time.Now().Add(-r.Age)), r.Runs, r.Completed)
	return slices.DeleteFunc(runs, func(run Run) bool { return run.Status == Running || run.Status == Waiting }), err
}

// Prune removes the runs that r does not keep, and returns them.
func (s *Store) Prune(r Retention) ([]Run, error) {
	return s.removeChosen(func() ([]Run, error) { return s.Expired(r) })
}

// Remove removes runs, also Waiting ones, and returns them. If one is unknown
// or Running, it removes none.
func (s *Store) Remove(ids ...string) ([]Run, error) {
	return s.removeChosen(func() ([]Run, error) { return s.removable(ids) })
}

func (s *Store) removable(ids []string) (runs []Run, err error) {
	for _, id := range ids {
		run, err := s.Get(id)
		if err != nil {
			return nil, err
		}
		if run.Status == Running {
			return nil, fmt.Errorf("cannot remove run %s: %w", run.ID, ErrRunning)
		}
		runs = append(runs, run)
	}
	return runs, nil
}

// remove spares a run that has been resumed since it was read. With littleRoom,
// it is slow, and needs no more than the reserve.
func (s *Store) remove(runs []Run, littleRoom bool) (removed []Run, err error) {
	atOnce := 200 // so that other writers get their turn
	if littleRoom {
		atOnce = 1
	}
	for some := range slices.Chunk(runs, atOnce) {
		var gone []Run
		err := s.write(func(t *session) {
			t.each(ignoreRow, "PRAGMA secure_delete = FAST") // or its data stays in the pages that it shared
			for _, run := range some {
				if t.exec("DELETE FROM runs WHERE number = ? AND sessions = ?", run.number, run.sessions) > 0 {
					t.exec("DELETE FROM setups WHERE run = ?", run.number)
					t.exec("DELETE FROM answers WHERE run = ?", run.number)
					if gone = append(gone, run); !littleRoom {
						t.exec("DELETE FROM log WHERE id >= ? AND id < ?", batchID(run.number, 0), batchID(run.number+1, 0))
					}
				}
			}
			if !littleRoom {
				t.each(ignoreRow, "PRAGMA incremental_vacuum")
			}
		})
		if err != nil {
			return removed, err
		}
		for _, run := range gone {
			for _, file := range []string{s.ConsoleFile(run.ID), s.lockFile(run.ID), s.lockFile(supervisor(run.ID)), s.lockFile(run.ID + lingerSuffix), s.cancelFile(run.ID)} {
				_ = os.Remove(file) // few runs have these
			}
		}
		if removed = append(removed, gone...); littleRoom && gone != nil {
			if err := s.shrink(gone[0].number); err != nil {
				return removed, err
			}
		}
	}
	return removed, nil
}
