package temporal

import (
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/transport"
)

// An openWait is a step that waits. Its deadline is a timer, and an answer is a
// Temporal signal. For a wait_for, see signal.go.
type openWait struct {
	At       transport.PackedPath
	Path     string
	Question string
	// Wait is masked. It is nil for an approval that an earlier release began.
	Wait *engine.Wait `json:",omitempty"`

	answer *engine.Answer
	nudged bool // a signal for it may have come
}

// A verdict is the signal that answers the question at a path.
type verdict struct {
	Path string
	engine.Answer
}

// await returns what settles the wait that a call has begun, or nil if the strand is cancelled first.
func (h *host) await(at engine.Path, pending *engine.Outcome) *engine.Answer {
	question := pending.Failure.Message
	w := &openWait{At: transport.PackPath(at), Path: at.String(), Wait: pending.Wait}
	w.Question = h.codec().Secrets.Mask(question)
	h.waits = append(h.waits, w)
	h.events += timerEvents // as many as a signal's
	h.leavePlace()
	answer := h.settle(w)
	h.waits = without(h.waits, w)
	h.regainPlace()
	if answer == nil || h.Cancelled() && h.Version() >= engine.UndoVersion {
		return nil
	}
	answer.Question = question
	return answer
}

func (h *host) settle(w *openWait) *engine.Answer {
	isOver := func() bool { return false }
	if w.Wait != nil && !w.Wait.Deadline.IsZero() {
		left := w.Wait.Length
		if left == 0 {
			left = w.Wait.Deadline.Sub(h.Now())
		}
		ctx, cancel := workflow.WithCancel(h.ctx)
		defer cancel()
		h.events += timerEvents
		isOver = workflow.NewTimer(ctx, max(left, 0)).IsReady
	}
	isSignal := w.Wait != nil && w.Wait.Kind == engine.WaitSignal
	w.nudged = isSignal // One may have come early.
	for {
		if workflow.Await(h.ctx, func() bool { return w.answer != nil || w.nudged || isOver() }) != nil {
			return nil
		}
		timedOut := isOver()
		if isSignal && !h.Cancelled() {
			w.nudged = false
			w.answer = h.claim(w)
		}
		switch {
		case w.answer != nil:
			return w.answer
		case h.Cancelled():
			return nil
		case timedOut:
			return &engine.Answer{At: h.Now(), TimedOut: true}
		}
	}
}

// givesUpPlace reports whether the strand is a worker whose place another may have while it waits.
func (h *host) givesUpPlace() bool { return h.fork.parent != nil && h.Version() >= engine.UndoVersion }

func (h *host) leavePlace() {
	if h.givesUpPlace() {
		h.fork.waiting++
		h.fork.grow()
	}
}

func (h *host) regainPlace() {
	if !h.givesUpPlace() {
		return
	}
	f := h.fork
	_ = workflow.Await(h.ctx, f.hasPlace) // A strand that is cancelled starts nothing.
	f.waiting--
}

// hear passes an answer on to its question. It counts only for one that has been asked, and only once.
func (x *execution) hear(v verdict) {
	for _, w := range x.waits {
		if w.Path == v.Path && w.answer == nil && (w.Wait == nil || w.Wait.Kind.IsQuestion()) {
			w.answer = &v.Answer
		}
	}
}

// nudge has each wait for a signal look for it, here and in every part below.
func (x *execution) nudge(ctx workflow.Context, name string) {
	x.events += timerEvents
	for _, w := range x.waits {
		w.nudged = w.nudged || w.Wait != nil && slices.Contains(w.Wait.Names, name)
	}
	for _, c := range x.children {
		x.events += timerEvents
		x.asleep++
		sent := workflow.SignalExternalWorkflow(ctx, c.id, "", nudgeSignal, name)
		workflow.Go(ctx, func(ctx workflow.Context) {
			_ = sent.Get(ctx, nil) // A child that has not begun looks by itself, and one that has ended need not.
			x.asleep--
		})
	}
}
