package agent

import (
	"fmt"
	"sync"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/stdlib/model"
)

// A Run is what the agents of one run share, until it ends or is resumed: the
// breaker for fatal errors, and the requests that are under way. The zero value is
// ready for concurrent use, and nil remembers nothing.
type Run struct {
	// Each request holds underWay for reading, so that a writer waits for them all.
	underWay sync.RWMutex

	mu    sync.Mutex
	fatal map[route]fatalError // A refused key is under a route with no model.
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

// beginRequest counts a request as under way until end is called.
func (r *Run) beginRequest() (end func()) {
	if r == nil {
		return func() {}
	}
	r.underWay.RLock()
	return r.underWay.RUnlock
}

// awaitRequests returns when the requests that are now under way have ended.
func (r *Run) awaitRequests() {
	if r != nil {
		r.underWay.Lock()
		defer r.underWay.Unlock()
	}
}
