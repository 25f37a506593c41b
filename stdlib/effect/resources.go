package effect

import (
	"errors"
	"sync"

	"github.com/starflow-lang/starflow/engine"
)

// A Resource is something that a program opens on first use and then keeps,
// such as a server that it started.
type Resource interface{ Close() }

type resources struct {
	mu     sync.Mutex
	open   map[string]Resource
	closed bool
}

// Resource returns the resource under key, which create makes, without
// waiting, if there is none yet.
func (w *World) Resource(key string, create func() Resource) (Resource, error) {
	r := &w.resources
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return nil, engine.Fail(engine.Permanent, errors.New("the program is closed"))
	}
	if r.open == nil {
		r.open = map[string]Resource{}
	}
	if r.open[key] == nil {
		r.open[key] = create()
	}
	return r.open[key], nil
}

// CloseResources closes every resource, and returns when all are closed.
func (w *World) CloseResources() {
	r := &w.resources
	r.mu.Lock()
	defer r.mu.Unlock()
	var closing sync.WaitGroup
	for _, resource := range r.open {
		closing.Go(resource.Close)
	}
	closing.Wait()
	r.open = nil
	r.closed = true
}
