package starflow

import (
	"context"
	"encoding/json"
	"time"

	"github.com/starflow-lang/starflow/engine"
)

// A WaitKind says what a step waits for.
type WaitKind = engine.WaitKind

// The kinds of wait: those of approval, ask, wait_for and sleep.
const (
	WaitApproval = engine.WaitApproval
	WaitAsk      = engine.WaitAsk
	WaitSignal   = engine.WaitSignal
	WaitSleep    = engine.WaitSleep
)

// A Question is a wait that a run has reached. Secrets are masked in it.
type Question struct {
	RunID string   `json:"-"`
	Path  string   `json:"path"`
	Kind  WaitKind `json:"kind"`
	// Message is what is asked, or else says in words what is awaited.
	Message string `json:"message"`
	// Names are the signals of which the first to come ends the wait.
	Names []string `json:"names,omitempty"`
	// Schema is the JSON Schema that the answer to an ask must fit, or nil.
	Schema json.RawMessage `json:"schema,omitempty"`
	// Deadline is when the wait ends by itself, or zero.
	Deadline time.Time `json:"deadline,omitzero"`
}

func newQuestion(runID, path string, w *engine.Wait) Question {
	return Question{
		RunID:    runID,
		Path:     path,
		Kind:     w.Kind,
		Message:  w.Message,
		Names:    w.Names,
		Schema:   w.Schema,
		Deadline: w.Deadline,
	}
}

// Check says why a value cannot be the answer, or returns nil.
func (q Question) Check(value json.RawMessage) error { return engine.CheckValue(value, q.Schema) }

// An Answer settles a wait: an approval by Approved, and any other by Value.
type Answer = engine.Answer

// Ask has ask answer each approval and ask that the run reaches. In a run that no
// signal can reach, such as one with no store, it answers each wait_for too.
//
// It may be called from many goroutines at once, and should return when ctx ends.
// With a nil answer, as without Ask, the step goes on waiting.
func Ask(ask func(ctx context.Context, question Question) (*Answer, error)) RunOption {
	if ask == nil {
		return func(c *runConfig) { c.Ask = nil }
	}
	asker := func(ctx context.Context, runID, path string, wait *engine.Wait) (*Answer, error) {
		return ask(ctx, newQuestion(runID, path, wait))
	}
	return func(c *runConfig) { c.Ask = asker }
}

// ParkAfter bounds how long a recorded run waits in its process. At a sleep with more
// to go, or once it has waited so long for its lock, it ends as [Waiting]. Without
// ParkAfter, the bound is a minute for a sleep, and there is none for a lock.
func ParkAfter(limit time.Duration) RunOption {
	return func(c *runConfig) {
		c.Parks = true
		c.ParkAfter = max(limit, 0)
	}
}

// Waits lists what a run that is [Waiting] waits for, in graph order.
func (r *Result) Waits() (waits []Question) {
	if r.Status != Waiting {
		return nil
	}
	for record := range r.raw.Records() {
		if record.Wait != nil {
			masked := record.Wait.MapText(r.runtime.World.Secrets.Mask)
			waits = append(waits, newQuestion(r.RunID, record.PathText(), masked))
		}
	}
	return waits
}

// Workflow returns the name that the run's workflow was given, or "workflow". It is "" if the run was refused.
func (r *Result) Workflow() string {
	if r.raw == nil {
		return ""
	}
	return r.runtime.World.Secrets.Mask(r.raw.Workflow())
}
