package server

import (
	"context"
	_ "embed"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/starflow-lang/starflow/engine/journal"
	"github.com/starflow-lang/starflow/internal/web"
)

// An access says who may use a route. The zero value is the strictest.
type access int

const (
	operators access = iota
	reviewers        // and operators
	anyone           // The route checks a credential of its own, or gives nothing away.
)

// A handler returns an error only if it has sent nothing.
type handler func(http.ResponseWriter, *http.Request) error

type route struct {
	pattern string
	access  access
	handle  handler
}

// routes lists all that the server answers. openapi.json describes each.
func (s *Server) routes() []route {
	pages := s.pages
	return []route{
		{"GET /healthz", anyone, getHealth},
		{"POST /hooks/{name}", anyone, s.postHook},
		{"GET /signin", anyone, s.signIn},
		{"POST /signin", anyone, s.signIn},
		{"POST /signout", reviewers, signOut},

		{"GET /{$}", reviewers, plain(web.App().ServeHTTP)},
		{"GET /api/openapi.json", reviewers, getDescription},
		{"GET /api/me", reviewers, getMe},
		{"GET /api/events", reviewers, s.stream(s.getEvents)},
		{"GET /api/questions", reviewers, s.getQuestions},

		{"GET /api/workflows", reviewers, s.getWorkflows},
		{"GET /api/workflows/{name}", reviewers, s.getWorkflow},
		{"POST /api/workflows/{name}/pause", operators, s.setPaused(true)},
		{"POST /api/workflows/{name}/unpause", operators, s.setPaused(false)},

		{"GET /api/runs", reviewers, s.getRuns},
		{"POST /api/runs", operators, s.mayWait(s.postRun)},
		{"GET /api/runs/{id}", reviewers, s.mayWait(s.getRun)},
		{"POST /api/runs/{id}/resume", operators, s.postResume},
		{"POST /api/runs/{id}/cancel", operators, s.postCancel},
		{"POST /api/runs/{id}/signals/{name}", operators, s.postSignal},
		{"POST /api/runs/{id}/answers", reviewers, s.postAnswer},

		{"GET /api/runs/{id}/summary", reviewers, plain(pages.Summary)},
		{"GET /api/runs/{id}/tasks", reviewers, plain(pages.Tasks)},
		{"GET /api/runs/{id}/task", reviewers, plain(pages.Task)},
		{"GET /api/runs/{id}/timeline", reviewers, plain(pages.Timeline)},
		{"GET /api/runs/{id}/changes", reviewers, s.stream(plain(pages.Changes))},
	}
}

func plain(handle http.HandlerFunc) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		handle(w, r)
		return nil
	}
}

func (s *Server) newHandler() http.Handler {
	notFound := func(_ http.ResponseWriter, r *http.Request) error {
		return refuse(http.StatusNotFound, "there is no route %s %.200s: see api/openapi.json", r.Method, r.URL.Path)
	}
	mux := http.NewServeMux()
	for _, route := range append(s.routes(), route{"/", reviewers, notFound}) {
		mux.HandleFunc(route.pattern, func(w http.ResponseWriter, r *http.Request) {
			if err := s.answer(route, w, r); err != nil {
				replyError(w, err)
			}
		})
	}
	origins := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("X-Frame-Options", "DENY")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		switch {
		case !s.isOwnHost(r.Host):
			const foreign = "the host %.100q is not this server's: if it is, name it with --host"
			replyError(w, refuse(http.StatusForbidden, foreign, r.Host))
		case origins.Check(r) != nil:
			replyError(w, refuse(http.StatusForbidden, "a page of another origin may change nothing here"))
		default:
			mux.ServeHTTP(w, r)
		}
	})
}

// isOwnHost keeps out a page whose own name has been pointed at this machine.
func (s *Server) isOwnHost(host string) bool {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	if _, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil {
		return true
	}
	isHost := func(name string) bool { return strings.EqualFold(name, host) }
	return isHost("localhost") || slices.ContainsFunc(s.config.Hosts, isHost)
}

// answer lets the request through to the route's handler, if its token allows that.
func (s *Server) answer(route route, w http.ResponseWriter, r *http.Request) error {
	if route.access == anyone {
		return route.handle(w, r)
	}
	token, err := s.findToken(tokenOf(r))
	if err != nil {
		return askToSignIn(w, r, err)
	}
	if route.access == operators && token.Role != journal.Operator {
		return refuse(http.StatusForbidden, "the token %s is a reviewer's, who can only look and answer", token.Name)
	}
	if strings.Contains(route.pattern, "{id}") && !isRunID(r.PathValue("id")) {
		return refuse(http.StatusNotFound, "there is no run %.100q", r.PathValue("id"))
	}
	return route.handle(w, r.WithContext(context.WithValue(r.Context(), callerKey{}, token)))
}

// isRunID is false for "last", whose meaning another client could change at any moment.
func isRunID(id string) bool {
	const maxLength = 64
	return len(id) <= maxLength && strings.Trim(id, "0123456789abcdef") == ""
}

// stream bounds the requests that stay open, and ends them when the server shuts down.
func (s *Server) stream(handle handler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		select {
		case s.streams <- struct{}{}:
			defer func() { <-s.streams }()
		default:
			return refuse(http.StatusTooManyRequests, "%d streams and waits are open: try again later", maxStreams)
		}
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(s.ctx, cancel)()
		return handle(w, r.WithContext(ctx))
	}
}

func getHealth(w http.ResponseWriter, _ *http.Request) error {
	return reply(w, http.StatusOK, map[string]string{"status": "ok"})
}

//go:embed openapi.json
var description []byte

func getDescription(w http.ResponseWriter, _ *http.Request) error {
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(description) // The client has gone.
	return nil
}

// getEvents sends an event at once, and then whenever a run or a workflow may have changed.
func (s *Server) getEvents(w http.ResponseWriter, r *http.Request) error {
	const pause, longestSilence = 250 * time.Millisecond, 15 * time.Second
	const changed, unchanged = "data: changed\n\n", ": unchanged\n\n"
	w.Header().Set("Content-Type", "text/event-stream")
	control := http.NewResponseController(w)
	for event := changed; ; {
		next := s.changes.next()
		_ = control.SetWriteDeadline(time.Now().Add(2 * longestSilence)) // A host's own writer may not offer deadlines.
		fmt.Fprint(w, event)
		if control.Flush() != nil {
			return nil
		}
		select {
		case <-r.Context().Done():
			return nil
		case <-time.After(pause):
		}
		select {
		case <-r.Context().Done():
			return nil
		case <-next:
			event = changed
		case <-time.After(longestSilence):
			event = unchanged
		}
	}
}
