package journal

import (
	"cmp"
	"iter"
	"slices"
	"strconv"
	"strings"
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

	ledger *ledger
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
		return value.AppendJSON(nil, starlark.String(list)) // it says what JSON cannot hold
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
	// Began and Ended are those of its latest tries. Ended is zero until it has.
	Began time.Time `json:"began,omitzero"`
	Ended time.Time `json:"ended,omitzero"`
	// ByHand says that a resume skipped it as done by hand.
	ByHand bool `json:"by_hand,omitempty"`
	// Usage is that of all its attempts, superseded ones too.
	Usage    engine.Usage `json:"usage,omitzero"`
	Attempts []Attempt    `json:"attempts"`
	Approval *Approval    `json:"approval,omitempty"`
}

// An Attempt is one try at a task, with its guardrails and its output file. One
// that is still Running, or was Interrupted, is known only if it had an effect.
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
}

// Read returns the history of a run, which may still be running.
func (s *Store) Read(id string) (*History, error) { return s.history(id, false) }

func (s *Store) history(id string, onlyAsking bool) (*History, error) {
	for {
		recorded := newLedger()
		recorded.onlyAsking = onlyAsking
		run, stored, err := s.load(id, recorded)
		if err != nil {
			return nil, err
		}
		h := &History{Run: run, Sessions: recorded.sessions, Variables: Value{stored.variables}, ledger: recorded}
		if err := cmp.Or(s.explain("read", unmarshal(stored.graph, &h.Graph)), s.settle(&h.Run)); err != nil {
			return nil, err
		}
		if id = run.ID; h.Status == run.Status || h.Status == Interrupted {
			return h, nil
		}
	}
}

// Output returns the run's output, if it has completed or failed.
func (h *History) Output() Value { return h.value(h.ledger.output) }

func (h *History) value(d datum) Value {
	encoded, _ := h.ledger.encoded(d) // the log's checksums held
	return Value{encoded}
}

// Tasks yields the tasks in graph order.
func (h *History) Tasks() iter.Seq[*Task] { return h.tasks(func(*visit) bool { return true }) }

func (h *History) tasks(wanted func(*visit) bool) iter.Seq[*Task] {
	return func(yield func(*Task) bool) {
		visits := slices.DeleteFunc(slices.Clone(h.ledger.inOrder), func(v *visit) bool { return !wanted(v) })
		steps := inGraphOrder(visits, func(v *visit) string { return v.path }, h.Graph)
		for _, v := range visits {
			place := placeOf(v.path)
			task := &Task{Name: place[strings.LastIndexByte(place, '/')+1:], Path: v.path, Step: -1, Attempts: []Attempt{}}
			isTask := false
			if at, known := steps[place]; known {
				task.Name, task.Step, isTask = h.Graph[at].Name, at, h.Graph[at].Kind == engine.KindTask.String()
			}
			if h.describe(task, v); (isTask || v.status != "" || len(task.Attempts) > 0) && !yield(task) {
				return
			}
		}
	}
}

// unfinished is the status of what the record at position began and nothing ended.
func (h *History) unfinished(position int) Status {
	if h.Status == Running && position > h.ledger.startedAt {
		return Running
	}
	return Interrupted
}

func (h *History) describe(task *Task, v *visit) {
	var entries []*entry
	for e := v.last; e != nil; e = e.previous {
		entries = append(entries, e)
	}
	var c call
	for _, e := range slices.Backward(entries) {
		(&reader{data: e.data}).call(&c)
		switch task.Usage.Add(c.usage); {
		case c.key.role == engine.RoleBody && c.has(callByHand):
			task.ByHand = v.holds(e)
		case c.key.role == engine.RoleBody:
			for i := len(task.Attempts) - 1; i >= 0 && task.Attempts[i].Number >= c.key.attempt && !task.Attempts[i].Superseded; i-- {
				task.Attempts[i].Superseded = true
			}
			task.Attempts = append(task.Attempts, Attempt{Number: c.key.attempt, Began: timeOf(c.began), Superseded: !v.holds(e)})
			if task.Approval = h.approvalAt(v, e, &c); c.key.attempt == 1 {
				task.Began = timeOf(c.began)
			}
			fallthrough
		case (c.key.role == engine.RoleGuardrail || c.key.role == engine.RoleOutputFile) && len(task.Attempts) > 0:
			h.addToAttempt(&task.Attempts[len(task.Attempts)-1], e, &c)
		}
	}
	if task.Status, task.Ended = v.status, timeOf(v.endedAt); v.status == "" {
		task.Status, task.Ended = h.unfinished(h.ledger.count+1), time.Time{}
	} else if v.message != nil {
		task.Error = h.value(*v.message).Text()
	}
	if last := len(task.Attempts) - 1; task.Status == Completed && last >= 0 && !task.ByHand {
		task.Output = task.Attempts[last].Output
	}
}

func (h *History) addToAttempt(attempt *Attempt, e *entry, c *call) {
	attempt.Usage.Add(c.usage)
	attempt.Status, attempt.Error, attempt.Ended = Completed, "", timeOf(c.began+c.took)
	switch {
	case c.has(callBegun):
		attempt.Status, attempt.Ended = h.unfinished(e.position), time.Time{}
	case c.failedAs(engine.Interrupted):
		attempt.Status = Cancelled
	case c.failedAs(engine.Pending):
		attempt.Status = Waiting
	case c.has(callFailed):
		attempt.Status, attempt.Error = Failed, h.message(c)
	case c.key.role == engine.RoleBody:
		attempt.Output = h.value(c.result)
	}
}

// message returns the text of a call's failure.
func (h *History) message(c *call) string {
	failure, err := asFailure(c.failure, h.value(c.result).decode())
	if err != nil {
		return err.Error()
	}
	return failure.Message
}

// inGraphOrder sorts items by their paths. It returns the index of each place in the graph.
func inGraphOrder[T any](items []T, pathOf func(T) string, graph []Step) map[string]int {
	steps := make(map[string]int, len(graph))
	for i, step := range graph {
		steps[step.Place] = i
	}
	type ranked struct {
		item     T
		from, to int // its rank's place in ranks
	}
	all := make([]ranked, len(items))
	ranks := make([]uint32, 0, 3*len(items)) // for each part of each path: its step, then its index
	var place []byte
	for i, item := range items {
		from := len(ranks)
		for _, part := range enclosing(pathOf(item)) {
			place = appendPlace(place[:0], part)
			step, known := steps[string(place)]
			if !known {
				step = len(graph)
			}
			if ranks = append(ranks, uint32(step)); strings.HasSuffix(part, "]") {
				index, _ := strconv.Atoi(part[strings.LastIndexByte(part, '[')+1 : len(part)-1])
				ranks = append(ranks, uint32(index))
			}
		}
		all[i] = ranked{item, from, len(ranks)}
	}
	slices.SortFunc(all, func(a, b ranked) int {
		if order := slices.Compare(ranks[a.from:a.to], ranks[b.from:b.to]); order != 0 {
			return order
		}
		return strings.Compare(pathOf(a.item), pathOf(b.item))
	})
	for i := range all {
		items[i] = all[i].item
	}
	return steps
}
