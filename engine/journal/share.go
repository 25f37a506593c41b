package journal

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/starflow-lang/starflow/engine"
)

var _ engine.SharedStore = (*Store)(nil)

type address struct {
	Journal   []byte // the folder, whose name need not be UTF-8
	Retention Retention
	FullSync  bool
}

// Address implements [engine.SharedStore].
func (s *Store) Address() []byte {
	encoded, _ := json.Marshal(address{[]byte(s.folder), s.retention, s.fullSync}) // plain data
	return encoded
}

// Reopen is how the process of an isolated run opens its host's store. Pass it
// to starflow.ServeIsolated.
func Reopen(encoded []byte) (engine.SharedStore, error) {
	var a address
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
	return func() {} // the run's own lock is enough while it lives
}

// Abandon implements [engine.SharedStore].
func (s *Store) Abandon(result *engine.Result) error {
	release, err := s.hold(result.RunID)
	if err != nil {
		return err
	}
	defer release()
	return s.write(func(t *session) {
		t.exec("UPDATE runs SET status = ?, updated = ?, reason = ?, failures = ? WHERE id = ?",
			result.Status.String(), now(), result.Reason, len(result.Errors), result.RunID)
	})
}

type packedError struct {
	Wraps  []bool // each of the sentinels
	CutOff *CutOffError
	// These are those of an [*Error], unless Verb is "".
	Verb, Cause string
}

func sentinels() []error { return []error{ErrNotFound, ErrRunning, ErrDamaged, ErrNewer} }

// PackError implements [engine.SharedStore].
func (s *Store) PackError(err error) []byte {
	var p packedError
	p.CutOff, _ = errors.AsType[*CutOffError](err)
	ours := p.CutOff != nil
	for _, sentinel := range sentinels() {
		p.Wraps, ours = append(p.Wraps, errors.Is(err, sentinel)), ours || errors.Is(err, sentinel)
	}
	if e, ok := errors.AsType[*Error](err); ok {
		p.Verb, p.Cause = e.verb, e.cause.Error()
	} else if !ours {
		return nil
	}
	encoded, _ := json.Marshal(p) // plain data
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
	if p.CutOff != nil {
		errs = append(errs, p.CutOff)
	}
	if p.Verb != "" {
		errs = append(errs, &Error{s.folder, p.Verb, errors.New(p.Cause)})
	}
	return errors.Join(errs...)
}
