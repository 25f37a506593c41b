package journal

import (
	"math"
	"sync"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/lang/value"
)

// A replay is a ledger made ready for a resumed run.
type replay struct {
	*ledger
	forced        bool
	reveal        func(string) (string, bool)
	reached       map[*engine.Step]bool // the steps at which something is recorded
	cleanupPlaces map[string]bool
	decoded       sync.Map // each large value, by its position
}

func newReplay(l *ledger, plan *engine.Plan, reveal func(string) (string, bool), forced bool) *replay {
	p := &replay{ledger: l, forced: forced, reveal: reveal, reached: map[*engine.Step]bool{}, cleanupPlaces: map[string]bool{}}
	for _, step := range plan.Steps {
		place := step.Place()
		if p.reached[step] = l.places[place]; step.Cleanup {
			p.cleanupPlaces[place] = true
		}
	}
	return p
}

// decode returns nil for a datum that is no value.
func (p *replay) decode(d datum) (starlark.Value, error) {
	if d.position > 0 {
		if v, ok := p.decoded.Load(d.position); ok {
			return v.(starlark.Value), nil
		}
	}
	encoded, err := p.encoded(d)
	if len(encoded) == 0 {
		return nil, err
	}
	v, err := value.Decode(encoded, p.reveal)
	if err == nil && d.position > 0 {
		p.decoded.Store(d.position, v)
	}
	return v, err
}

func (p *replay) outcome(c *call) (outcome engine.Outcome, err error) {
	outcome.Stop, outcome.Usage = c.has(callStops), c.usage
	result, err := p.decode(c.result)
	if err != nil {
		return outcome, err
	}
	if c.has(callFailed) {
		outcome.Failure, err = asFailure(c.failure, result)
		return outcome, err
	}
	writes, err := p.decode(c.writes)
	if outcome.Value = result; err == nil {
		outcome.Writes, err = asEntries(writes)
	}
	return outcome, err
}

// hasEnded reports whether the log needs no word that the step at path ended so.
func (p *replay) hasEnded(path []byte, status Status) bool {
	v := p.visits[string(path)]
	return v != nil && v.status != "" && (v.status == status || status == Cancelled && v.status != Waiting)
}

// supersede takes in a call that this process has recorded.
func (p *replay) supersede(c *call) {
	if v := p.visits[string(c.path)]; v != nil {
		if v.noteStatus(c); isPartOfAttempt(c.key.role) {
			v.reached = math.MaxInt // what was recorded after this attempt followed from another
		}
	}
}

func isPartOfAttempt(role engine.Role) bool {
	return role == engine.RoleBody || role == engine.RoleGuardrail || role == engine.RoleOutputFile
}

// recall returns the call's recorded outcome, if that holds good. Otherwise the
// call must run, and earlier is a record that it may turn out to repeat.
func (h *host) recall(c *engine.Call) (outcome engine.Outcome, earlier *entry, replayed bool) {
	v := h.replay.visits[string(h.path)]
	e, recorded := h.find(v, c), &h.call
	inAttempt := isPartOfAttempt(c.Role)
	if e == nil && inAttempt && c.Role != engine.RoleBody && v != nil {
		if body := h.find(v, &engine.Call{Role: engine.RoleBody, Attempt: 1}); body != nil && body.head().has(callByHand) {
			return engine.Outcome{}, nil, true // it gave no output to check or to write
		}
	}
	if e != nil {
		(&reader{data: e.data}).call(recorded)
		if recorded.has(callAgain) {
			return engine.Outcome{}, e, false
		}
		if recorded.failedAs(engine.Interrupted) || inAttempt && e.position < v.reached || !h.readsTheSame(c, e) {
			e = nil
		}
	}
	if e != nil {
		var err error
		if outcome, err = h.replay.outcome(recorded); err != nil {
			h.log.fail(h.log.store.explain("read", err))
			return engine.Outcome{}, nil, false
		}
		if !recorded.failedAs(engine.Pending) {
			if inAttempt {
				v.reached = e.position
			}
			if recorded.has(callRevises) {
				h.past.join(past{revised: e.position})
			}
			if h.cutShort != nil && outcome.Failure != nil {
				h.cutShort.troubled.Store(true)
			}
			return outcome, nil, true
		}
	}
	if failure := h.forbidden(c); failure != nil {
		return engine.Outcome{Failure: failure}, nil, true
	}
	if e != nil {
		if answer, answered := h.replay.answers[e.position]; answered {
			answer.Question, c.Answer = outcome.Failure.Message, &answer
		}
	}
	return engine.Outcome{}, e, false
}

// find returns the call's record, unless there is none or it is void.
func (h *host) find(v *visit, c *engine.Call) *entry {
	e := h.replay.latest(v, callKey{c.Role, c.Index, c.Attempt})
	switch {
	case e == nil || !v.holds(e):
		return nil
	case len(h.replay.cleanups) > 0 && e.position < h.replay.cleanupDueSince(v.path):
		return nil
	case c.Role == engine.RoleHook && c.Step.Parent == nil && c.Index == int(engine.OnWorkflowComplete) && e.position < h.replay.stoppedAt:
		return nil // the run ends anew
	}
	return e
}

// readsTheSame reports whether the call would see what its record, in h.call,
// saw. It looks every name up, since the walker finds lost updates by that.
//
// A finished call is doubted only after something before it has been run anew,
// so that an edit of the script does not repeat it. But a call that is given
// another item or subject is other work, and an approval is of what it showed.
func (h *host) readsTheSame(c *engine.Call, e *entry) bool {
	doubted := e.position < h.past.revised || h.call.has(callAnswered) || h.call.failedAs(engine.Pending)
	for _, read := range h.call.reads {
		v := lookUp(c, read.name)
		if (doubted || read.name == readSubject || isItem(c.Step, read.name)) && h.fingerprint(c, read.name, v) != read.fingerprint {
			return false
		}
	}
	return true
}

func isItem(step *engine.Step, name string) bool {
	for step = step.Parent; step != nil; step = step.Parent {
		if step.Kind == engine.KindLoop && step.Fork.ItemVariable == name {
			return true
		}
	}
	return false
}

// forbidden says why a call that has no outcome on record may not run, or is nil.
func (h *host) forbidden(c *engine.Call) *engine.Failure {
	switch {
	case h.cutShort != nil:
		h.cutShort.troubled.Store(true)
		return &engine.Failure{Kind: engine.Interrupted, Message: "cancelled"}
	case c.Role == engine.RoleBody && len(h.replay.cleanups) > 0:
		return h.reopen()
	}
	return nil
}

// repeats reports whether the call that has run says nothing that earlier does
// not: it gave a stream again, or its question still waits. An answer that is
// given meanwhile thus finds its question.
func (h *host) repeats(earlier *entry, outcome *engine.Outcome) bool {
	var recorded call
	(&reader{data: earlier.data}).call(&recorded)
	if recorded.has(callAgain) {
		return outcome.Failure == nil && !isList(outcome.Value)
	}
	if outcome.Failure == nil || outcome.Failure.Kind != engine.Pending {
		return false
	}
	asked, err := h.replay.outcome(&recorded)
	return err == nil && asked.Failure.Message == outcome.Failure.Message
}
