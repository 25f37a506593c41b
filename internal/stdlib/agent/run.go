package agent

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/stdlib/model"
)

// A Run is what the agents of one run share, until it ends or is resumed: the
// breaker for fatal errors, and the memories of calls that failed. The zero
// value is ready for concurrent use, and nil has no breaker.
type Run struct {
	// Resumable says that the run is parked at a budget, and not halted.
	Resumable bool

	mu    sync.Mutex
	fatal map[route]fatalError // A refused key is under a route with no model.
	left  map[string]*Memory   // by the name of the call
	waits map[context.Context]context.CancelFunc
}

type fatalError struct {
	fault model.Fault
	err   error
}

// note trips the breaker, if a request's fault is fatal.
func (r *Run) note(to *server, fault model.Fault, err error) {
	if r == nil || !fault.Fatal() {
		return
	}
	broken := to.route
	if fault == model.KeyRefused {
		broken = route{account: to.account}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.fatal == nil {
		r.fatal = map[route]fatalError{}
	}
	r.fatal[broken] = fatalError{fault: fault, err: err}
}

// untilWoken returns a context for a wait, which the next call of wake ends.
func (r *Run) untilWoken(ctx context.Context) (_ context.Context, done func()) {
	if r == nil {
		return ctx, func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.waits == nil {
		r.waits = map[context.Context]context.CancelFunc{}
	}
	r.waits[ctx] = cancel
	return ctx, func() {
		cancel()
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.waits, ctx)
	}
}

// wake has the requests that wait look again whether they may be sent at all.
func (r *Run) wake() {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, cancel := range r.waits {
		cancel()
	}
}

// fatalError returns the error that forbids requests to a server, or nil.
func (r *Run) fatalError(to *server) (model.Fault, error) {
	if r == nil {
		return "", nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, broken := range []route{{account: to.account}, to.route} {
		if earlier, ok := r.fatal[broken]; ok {
			err := fmt.Errorf("%w (an earlier request met this, so none was sent)", earlier.err)
			return earlier.fault, engine.Fail(engine.Permanent, err)
		}
	}
	return "", nil
}

// LeaveMemory keeps the memory of a call that failed, for its next attempt. That
// gets the same places in the cache, and the replies only if the call was stopped.
func (r *Run) LeaveMemory(call string, m *Memory, stopped bool) {
	left := &Memory{samples: m.samples, spoilt: slices.Concat(m.used, m.spoilt)}
	if stopped {
		left.kept = m.kept
	}
	if len(left.kept)+len(left.samples)+len(left.spoilt) == 0 {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.left == nil {
		r.left = map[string]*Memory{}
	}
	r.left[call] = left
}

// TakeMemory returns what the last attempt of a call has left, or else a new memory.
func (r *Run) TakeMemory(call func() string) *Memory {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.left) == 0 {
		return &Memory{}
	}
	name := call()
	defer delete(r.left, name)
	return cmp.Or(r.left[name], &Memory{})
}
