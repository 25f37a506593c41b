package journal

import (
	"iter"
	"slices"
	"sync"
	"time"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/lang/value"
)

// A History is all that is recorded of a run, as of one moment. It needs no
// script, and secrets are masked in all of it. It holds the run's log in its
// compact form, and unpacks a task at a time.
type History struct {
	Run
	// Graph lists the workflow's steps, each after its parent. The first is the workflow.
	Graph []Step
	// Sessions lists the first process that ran it, and then each resume.
	Sessions []Session
	// Variables are those that it was given, the input among them.
	Variables Value

	store   *Store
	setup   *storedSetup
	ledger  *ledger
	batches int64 // of the log, if the ledger may not have them all

	sourceLines func() map[string][]string
}

// A Session is one process's work on a run. Ended and Status are zero if it has
// not ended, or was killed.
type Session struct {
	Started time.Time `json:"started"`
	Ended   time.Time `json:"ended,omitzero"`
	Status  Status    `json:"status,omitempty"`
}

// A Value is stored data, which is unpacked when it is asked for. The zero Value is None.
type Value struct{ encoded []byte }

func (v Value) decode() starlark.Value {
	if len(v.encoded) == 0 {
		return starlark.None
	}
	decoded, err := value.DecodeMasked(v.encoded)
	if err != nil {
		return starlark.String("<" + err.Error() + ">")
	}
	return decoded
}

// IsNone reports whether there is no value, or it is None.
func (v Value) IsNone() bool { return len(v.encoded) <= 1 && v.decode() == starlark.None }

// Text returns a string or bytes as it is, None as nothing, and any other value as compact JSON.
func (v Value) Text() string { return value.Text(v.decode()) }

// MarshalJSON gives the value as a result's JSON does.
func (v Value) MarshalJSON() ([]byte, error) {
	list := value.AppendText(nil, starlark.Tuple{v.decode()})
	if list[0] != '[' {
		return value.AppendJSON(nil, starlark.String(list)) // It says what JSON cannot hold.
	}
	return list[1 : len(list)-1], nil
}

// A Task is how things stand at one path: that of a task which the run reached,
// of a route that it skipped, or of a pattern that failed.
type Task struct {
	Name string `json:"step"`
	Path string `json:"path"`
	// Step is an index in the Graph, or -1 if an edit has removed the step.
	Step   int    `json:"-"`
	Status Status `json:"status"`
	Output Value  `json:"output"`
	Error  string `json:"error,omitempty"`
	// Cause is nil unless it has failed.
	Cause *Cause `json:"-"`
	// Began and Ended are those of its latest tries. Ended is zero until it has.
	Began time.Time `json:"began,omitzero"`
	Ended time.Time `json:"ended,omitzero"`
	// ByHand says that a resume skipped it as done by hand.
	ByHand bool `json:"by_hand,omitempty"`
	// Undone says that its undo has completed.
	Undone bool `json:"undone,omitempty"`
	// Usage is that of all its attempts, superseded ones too.
	Usage    engine.Usage `json:"usage,omitzero"`
	Attempts []Attempt    `json:"attempts"`
	// Wait is nil unless the step is one that waits. Approval is the same, for an approval alone.
	Wait     *Wait     `json:"wait,omitempty"`
	Approval *Approval `json:"approval,omitempty"`
}

// An Attempt is one try at a task, with its guardrails and its output file. One
// that is still Running, or was Interrupted, is known once it has had an effect or
// has taken a tenth of a second.
type Attempt struct {
	// Number counts from 1, and starts again when a resume gives fresh retries.
	Number int          `json:"attempt"`
	Status Status       `json:"status"`
	Began  time.Time    `json:"began"`
	Ended  time.Time    `json:"ended,omitzero"`
	Output Value        `json:"-"`
	Error  string       `json:"error,omitempty"`
	Usage  engine.Usage `json:"usage,omitzero"`
	// Superseded says that a resume has set it aside.
	Superseded bool `json:"superseded,omitempty"`

	notes []shownNote
}

// Read returns the history of a run, which may still be running.
func (s *Store) Read(id string) (*History, error) { return s.history(id, false) }

func (s *Store) history(id string, onlyAsking bool) (*History, error) {
	for {
		loaded, err := s.load(id, onlyAsking)
		if err != nil {
			return nil, err
		}
		h := &History{Run: loaded.run, store: s, setup: loaded.setup, ledger: loaded.ledger}
		h.describe()
		if err := s.settle(&h.Run); err != nil {
			return nil, err
		}
		if h.Status == loaded.run.Status || h.Status == Interrupted {
			return h, nil
		}
		id = h.ID // It has ended since its log was read.
	}
}

// describe fills in the fields that come from the setup and the ledger.
func (h *History) describe() {
	h.Graph = h.ledger.graph.steps()
	h.Variables = Value{h.setup.variables}
	h.sourceLines = sync.OnceValue(h.readSourceLines)
	if h.Status == Running { // The store has only what it had spent at its last end.
		h.Usage = h.ledger.spent
		for _, usage := range h.ledger.spending {
			h.Usage.Add(usage)
		}
	}
	h.Sessions = nil
	for _, s := range h.ledger.sessions {
		h.Sessions = append(h.Sessions, s.Session)
	}
}

// Output returns the run's output, if it has completed or failed.
func (h *History) Output() Value { return h.ledger.masked(h.ledger.output) }

// Tasks yields the tasks in graph order.
func (h *History) Tasks() iter.Seq[*Task] { return h.tasks(h.isCurrent) }

// FormerTasks yields the tasks that ran, and are no longer part of the run: their
// step or their item is gone, or a resume has taken another way. Their paths are
// those that they last had.
func (h *History) FormerTasks() iter.Seq[*Task] { return h.tasks(h.isFormer) }

func (h *History) isFormer(v *visit) bool { return !h.isCurrent(v) && v.hasRun() }

func (h *History) isCurrent(v *visit) bool {
	return !v.hidden && !h.ledger.nodeOf(v).isRemoved() && h.ledger.hasItsPath(v.visitKey)
}

// hasRun reports whether a task's body was ever called at the visit.
func (v *visit) hasRun() bool {
	for e := v.last; e != nil; e = e.previous {
		if e.head().key.role == engine.RoleBody {
			return true
		}
	}
	return false
}

func (h *History) tasks(wanted func(*visit) bool) iter.Seq[*Task] {
	return func(yield func(*Task) bool) {
		for _, ref := range h.refs(wanted) {
			if !yield(h.Task(ref)) {
				return
			}
		}
	}
}

// unfinished returns the status of what the record at a position began, and nothing ended.
func (h *History) unfinished(position int) Status {
	if h.Status == Running && position > h.ledger.latest().position {
		return Running
	}
	return Interrupted
}

func (h *History) addAttempts(task *Task, v *visit) {
	var entries []*entry
	for e := v.last; e != nil; e = e.previous {
		entries = append(entries, e)
	}
	var c call
	for _, e := range slices.Backward(entries) {
		e.read(&c)
		notes, noted := h.ledger.notesOf(v, &c)
		if c.has(callBegun) {
			c.usage = noted
		}
		task.Usage.Add(c.usage)
		if c.has(callByHand) {
			task.ByHand = v.holds(e)
			continue
		}
		if c.key.role == engine.RoleBody {
			task.beginAttempt(&c, v.holds(e))
			task.setWait(h.waitAt(task.Path, v, e, &c))
		}
		if isPartOfAttempt(c.key.role) && len(task.Attempts) > 0 {
			attempt := &task.Attempts[len(task.Attempts)-1]
			attempt.notes = append(attempt.notes, notes...)
			h.addToAttempt(attempt, e, &c)
		}
	}
}

// setWait takes in what the task's latest body says of its wait. The record that
// settles a wait does not repeat how that began.
func (t *Task) setWait(w *Wait) {
	if open := t.Wait; w != nil && open != nil && w.Answer != nil && w.Message == open.Message {
		answer := w.Answer
		*w = *open
		w.Answer = answer
	}
	t.Wait = w
	t.Approval = nil
	if w != nil && w.Kind == engine.WaitApproval {
		t.Approval = w
	}
}

// beginAttempt adds an attempt, which supersedes the earlier ones that have its number or a later one.
func (t *Task) beginAttempt(body *call, holds bool) {
	if len(t.Attempts) > 0 && body.has(callAnswered) {
		if last := t.Attempts[len(t.Attempts)-1]; last.Status == Waiting && !last.Superseded {
			return // A wait and its end are one attempt.
		}
	}
	for i := len(t.Attempts) - 1; i >= 0 && t.Attempts[i].Number >= body.key.attempt && !t.Attempts[i].Superseded; i-- {
		t.Attempts[i].Superseded = true
	}
	t.Attempts = append(t.Attempts, Attempt{Number: body.key.attempt, Began: timeOf(body.began), Superseded: !holds})
	t.ByHand = false
	if body.key.attempt == 1 {
		t.Began = timeOf(body.began)
	}
}

func (h *History) addToAttempt(attempt *Attempt, e *entry, c *call) {
	attempt.Usage.Add(c.usage)
	attempt.Status = Completed
	attempt.Error = ""
	attempt.Ended = timeOf(c.ended())
	switch {
	case c.has(callBegun):
		attempt.Status = h.unfinished(e.position)
		attempt.Ended = time.Time{}
	case c.failedAs(engine.Interrupted):
		attempt.Status = Cancelled
	case c.failedAs(engine.Pending) || c.failedAs(engine.Parked):
		attempt.Status = Waiting
	case c.has(callFailed):
		attempt.Status = Failed
		attempt.Error = h.ledger.failureMessage(c)
	case c.key.role == engine.RoleBody:
		attempt.Output = h.ledger.masked(c.result)
	}
}

// addEnd fills in how the task ended.
func (h *History) addEnd(task *Task, v *visit) {
	var last *Attempt
	if len(task.Attempts) > 0 {
		last = &task.Attempts[len(task.Attempts)-1]
	}
	// What is no longer part of the run, or cleanup that a later end had no need of, shows how it ended when it ran.
	isPast := !h.isCurrent(v) || v.status == Skipped && h.ledger.nodeOf(v).inCleanup
	switch {
	case isPast && last != nil:
		task.Status = last.Status
		task.Ended = last.Ended
		task.Error = last.Error
	case v.status == "":
		task.Status = h.unfinished(h.ledger.count + 1)
	default:
		task.Status = v.status
		task.Ended = timeOf(v.endedAt)
		if v.message != nil {
			task.Error = h.ledger.masked(*v.message).Text()
		}
	}
	if task.Status == Waiting && h.Status == Cancelled {
		task.Status = Cancelled
	}
	if task.Status == Completed && last != nil && !task.ByHand {
		task.Output = last.Output
	}
	task.Undone = v.undo == undone
}
