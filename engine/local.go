package engine

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// A Runner runs user code in this process, for one strand.
type Runner interface {
	// Run runs the call's code until it ends or ctx does. It may reuse its last outcome.
	Run(ctx context.Context, c *Call) *Outcome
	// Close is called when the strand has ended.
	Close()
}

// Local runs strands on goroutines.
type Local struct {
	Clock     Clock
	NewRunner func() Runner
	// Observer receives events from many goroutines. It may be nil.
	Observer func(*Event)
	// MaxParallel bounds the task bodies that run at once; zero for no bound.
	MaxParallel int
	// Exempt, unless nil, reports whether a call need not wait for its rate limit.
	Exempt func(*Call) bool

	slots chan struct{}
}

// Serve runs body on a host that ctx cancels. No goroutine outlives it.
func (l *Local) Serve(ctx context.Context, body func(Host)) {
	if l.MaxParallel > 0 {
		l.slots = make(chan struct{}, l.MaxParallel)
	}
	h := &localHost{Local: l, ctx: ctx, runner: l.NewRunner()}
	defer h.runner.Close()
	body(h)
}

// A localHost is the [Host] of one strand.
type localHost struct {
	*Local
	ctx    context.Context
	runner Runner

	fork   *localFork         // nil unless the host is a worker's
	cancel context.CancelFunc // nil unless the worker has a context of its own
}

func (h *localHost) Cancelled() bool { return h.ctx.Err() != nil }
func (h *localHost) Now() time.Time  { return h.Clock.Now() }

func (h *localHost) Sleep(_ Path, d time.Duration) {
	_ = h.Clock.Sleep(h.ctx, d) // The walker asks Cancelled.
}

func (h *localHost) Emit(e *Event) {
	if h.Observer != nil {
		h.Observer(e)
	}
}

func (h *localHost) Open(_ Path, stream Stream) (Cursor, *Failure) {
	cursor, err := stream.Open(h.ctx)
	if err != nil {
		return nil, AsFailure(err)
	}
	return cursor, nil
}

func (h *localHost) Call(c *Call) *Outcome {
	var outcome *Outcome
	if c.Role == RoleBody && (h.slots != nil || c.Step.Task.RateLimit != nil) {
		outcome = h.callInTurn(c)
	} else {
		outcome = h.callWithinTimeout(c)
	}
	if outcome.Failure != nil && h.Cancelled() {
		outcome.Failure = Interruption()
	}
	return outcome
}

// callInTurn waits for a task's turn under MaxParallel and its rate limit. Only
// then does its timeout start.
func (h *localHost) callInTurn(c *Call) *Outcome {
	if h.slots != nil {
		if !h.Clock.Acquire(h.ctx, h.slots) {
			return &Outcome{Failure: Interruption()}
		}
		defer func() { <-h.slots }()
	}
	limit := c.Step.Task.RateLimit
	if limit != nil && !h.Cancelled() && (h.Exempt == nil || !h.Exempt(c)) {
		done, err := limit.Wait(h.ctx, h.Clock)
		if err != nil {
			return &Outcome{Failure: AsFailure(err)}
		}
		defer done()
	}
	if h.Cancelled() {
		return &Outcome{Failure: Interruption()}
	}
	return h.callWithinTimeout(c)
}

// errTimedOut is the cause of a context that a timeout ended.
var errTimedOut = errors.New("timed out")

func (h *localHost) callWithinTimeout(c *Call) *Outcome {
	timeout := c.Timeout()
	if timeout == 0 {
		return h.runner.Run(h.ctx, c)
	}
	ctx, cancel := withCallTimeout(h.ctx, h.Clock, c)
	defer cancel()
	outcome := h.runner.Run(ctx, c)
	failure := outcome.Failure
	if failure != nil && ctx.Err() != nil && failure.Kind != Exhausted && failure.Kind != Parked {
		outcome.Failure = &Failure{
			Kind:    Transient,
			Message: fmt.Sprintf("timed out after %s", timeout),
			Pos:     failure.Pos,
			Callers: failure.Callers,
			Cause:   ErrTimedOut,
		}
	}
	return outcome
}

func (h *localHost) Within(limit time.Duration, detached bool, body func(Host)) (timedOut bool) {
	inner := *h
	if detached {
		inner.ctx = context.WithoutCancel(h.ctx)
	}
	if limit > 0 {
		var cancel context.CancelFunc
		inner.ctx, cancel = h.Clock.WithTimeout(inner.ctx, limit, errTimedOut)
		defer cancel()
	}
	body(&inner)
	return inner.Cancelled() && (detached || !h.Cancelled())
}
