package journal

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// Due returns the waiting runs of an owner that can go on by the time at, earliest
// first: at most limit of them, if that is above zero. A run stays due until a resume
// takes hold of it. Due also frees the locks of runs that were killed.
func (s *Store) Due(owner string, at time.Time, limit int) ([]Run, error) {
	if err := s.freeLocks(""); err != nil {
		return nil, err
	}
	return s.selectDue(owner, at, limit)
}

// NextDue returns when the first waiting run of an owner is due, or the zero time.
func (s *Store) NextDue(owner string) (time.Time, error) {
	runs, err := s.selectDue(owner, timeOf(never-1), 1)
	if len(runs) == 0 {
		return time.Time{}, err
	}
	return runs[0].Due, err
}

// Postpone makes a waiting run due at another time. With the zero time, it is not
// due again until something has resumed it.
func (s *Store) Postpone(id string, until time.Time) error {
	run, err := s.Get(id)
	if err != nil {
		return err
	}
	return s.updateDue(run.number, until)
}

// Interrupted returns the runs of an owner whose process has died, oldest first.
func (s *Store) Interrupted(owner string) ([]Run, error) {
	runs, err := s.settleAll(s.selectRunning(owner))
	return slices.DeleteFunc(runs, func(run Run) bool { return run.Status != Interrupted }), err
}

// GoesOnWhenDue reports whether the run waits for something other than a person's resume.
func (r *Run) GoesOnWhenDue() bool { return r.Status == Waiting && r.mayBeDue }

// WaitDue returns the run once it is due, or once only a person may resume it, or
// it is no longer Waiting. If ctx ends first, it returns ctx's error.
func (s *Store) WaitDue(ctx context.Context, id string) (Run, error) {
	changes, stop := s.listen()
	defer stop()
	for {
		run, err := s.Get(id)
		if err == nil && run.Lock != "" {
			err = s.freeLocks(run.Lock)
		}
		if err != nil || run.Status != Waiting || !run.mayBeDue {
			return run, err
		}
		id = run.ID
		pause := lockCheck // The clock may be set, and a timer stands still while the machine sleeps.
		if !run.Due.IsZero() {
			pause = min(pause, time.Until(run.Due))
		}
		if pause <= 0 {
			return run, nil
		}
		select {
		case <-ctx.Done():
			return run, ctx.Err()
		case <-changes:
		case <-time.After(pause):
		}
	}
}

// MaxKey bounds the bytes of a key that starts a run once.
const MaxKey = 256

// A DuplicateError refuses a run whose key has started one already.
type DuplicateError struct {
	Key string
	// RunID is that of the first run.
	RunID string
	// OtherInputs says that the first run was given other variables.
	OtherInputs bool
}

func (e *DuplicateError) Error() string {
	if e.OtherInputs {
		return fmt.Sprintf("the key %q has started run %s with other inputs: give the same ones, or another key",
			e.Key, e.RunID)
	}
	return fmt.Sprintf("the key %q has started run %s already", e.Key, e.RunID)
}
