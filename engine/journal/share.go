package journal

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/starflow-lang/starflow/engine"
)

var _ engine.SharedStore = (*Store)(nil)

// A storeAddress is all that another process needs to open a store.
type storeAddress struct {
	Journal   []byte // the folder, whose name need not be UTF-8
	Retention Retention
	FullSync  bool
}

// Address implements [engine.SharedStore].
func (s *Store) Address() []byte {
	encoded, _ := json.Marshal(storeAddress{[]byte(s.folder), s.retention, s.fullSync}) // It is plain data.
	return encoded
}

// Reopen is how the process of an isolated run opens its host's store. Pass it
// to starflow.ServeIsolated.
func Reopen(encoded []byte) (engine.SharedStore, error) {
	var a storeAddress
	if err := json.Unmarshal(encoded, &a); err != nil || a.Journal == nil {
		return nil, fmt.Errorf("%q is not the address of a journal", encoded)
	}
	s := New(string(a.Journal), Keep(a.Retention))
	s.fullSync = a.FullSync
	return s, nil
}

// supervisor names the lock of the process that answers for an isolated run's.
func supervisor(runID string) string { return runID + ".host" }

// Supervise implements [engine.SharedStore].
func (s *Store) Supervise(runID string) (release func()) {
	if release, err := s.hold(supervisor(runID)); err == nil {
		return release
	}
	return func() {} // The run's own lock is enough while it lives.
}

// Abandon implements [engine.SharedStore].
func (s *Store) Abandon(result *engine.Result) error {
	release, err := s.hold(result.RunID)
	if err != nil {
		return err
	}
	defer release()
	return s.abandonRun(result.RunID, Status(result.Status.String()), result.Reason, len(result.Errors))
}

type packedError struct {
	Wraps     []bool // each of the sentinels
	Choice    *ChoiceError
	Duplicate *DuplicateError
	// These are those of an [*Error], unless Verb is "".
	Verb, Cause string
}

func sentinels() []error { return []error{ErrNotFound, ErrRunning, ErrDamaged, ErrNewer, ErrFull} }

// PackError implements [engine.SharedStore].
func (s *Store) PackError(err error) []byte {
	var p packedError
	p.Choice, _ = errors.AsType[*ChoiceError](err)
	p.Duplicate, _ = errors.AsType[*DuplicateError](err)
	ours := p.Choice != nil || p.Duplicate != nil
	for _, sentinel := range sentinels() {
		wraps := errors.Is(err, sentinel)
		p.Wraps = append(p.Wraps, wraps)
		ours = ours || wraps
	}
	if e, ok := errors.AsType[*Error](err); ok {
		p.Verb = e.verb
		p.Cause = e.cause.Error()
	} else if !ours {
		return nil
	}
	encoded, _ := json.Marshal(p) // It is plain data.
	return encoded
}

// UnpackError implements [engine.SharedStore].
func (s *Store) UnpackError(encoded []byte) error {
	var p packedError
	errs := []error{json.Unmarshal(encoded, &p)}
	for i, wraps := range p.Wraps {
		if wraps {
			errs = append(errs, sentinels()[i])
		}
	}
	if p.Choice != nil {
		errs = append(errs, p.Choice)
	}
	if p.Duplicate != nil {
		errs = append(errs, p.Duplicate)
	}
	if p.Verb != "" {
		errs = append(errs, &Error{s.folder, p.Verb, errors.New(p.Cause)})
	}
	return errors.Join(errs...)
}
