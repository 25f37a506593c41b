package agent

import (
	"fmt"
	"sync"
	"time"

	"github.com/starflow-lang/starflow/internal/stdlib/model"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// downTime is how long a model that failed is passed over for the next in a list.
const downTime = time.Minute

// An account is a server as one key sees it.
type account struct{ baseURL, provider, credentials string }

// A route is one model of an account. Providers keep their limits for each.
type route struct {
	account
	model string
}

// A server is what a program knows of one model, over all its runs.
type server struct {
	route
	name string // as the script gave it
	*health
}

// health is shared by all the names for a route.
type health struct {
	pacer *pacer

	mu        sync.Mutex
	downUntil time.Time
	targets   map[targetKind]model.Target
}

// A targetKind is what, beside its route, decides where a request goes.
type targetKind struct {
	api    model.API
	embeds bool
}

func (h *health) isDown(now time.Time) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return now.Before(h.downUntil)
}

// markDown notes a failure, and reports whether the model was thought to be up.
func (h *health) markDown(now time.Time) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	wasUp := !now.Before(h.downUntil)
	h.downUntil = now.Add(downTime)
	return wasUp
}

// servers holds the health of each route that a program has used.
type servers struct {
	mu     sync.Mutex
	routes map[route]*health
}

// Close does nothing, since a pacer has no goroutine.
func (*servers) Close() {}

func serversOf(env *effect.Env) (*servers, error) {
	resource, err := env.Resource("model servers", func() effect.Resource {
		return &servers{routes: map[route]*health{}}
	})
	if err != nil {
		return nil, err
	}
	return resource.(*servers), nil
}

// get returns the server that a request would reach with the named model.
func (s *servers) get(r *model.Request, name string) *server {
	to := route{account: account{baseURL: r.BaseURL, credentials: fmt.Sprint(r.APIKey, r.Headers)}}
	to.provider, to.model = model.SplitName(name)
	if name == "" { // Only the client knows what the defaults come to.
		to.provider = ""
		if len(r.Embed) > 0 {
			to.provider = "for embed"
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.routes[to] == nil {
		s.routes[to] = &health{pacer: newPacer(), targets: map[targetKind]model.Target{}}
	}
	return &server{route: to, name: name, health: s.routes[to]}
}

// target returns where the session's request to a server goes.
func (s *session) target(server *server) (model.Target, error) {
	kind := targetKind{s.request.API, len(s.request.Embed) > 0}
	server.mu.Lock()
	defer server.mu.Unlock()
	if target, known := server.targets[kind]; known {
		return target, nil
	}
	request := &model.Request{Model: server.name, BaseURL: s.request.BaseURL, API: s.request.API, Embed: s.request.Embed}
	target, err := s.env.Target(s.thread.Context(), request)
	if err == nil {
		server.targets[kind] = target
	}
	return target, err
}
