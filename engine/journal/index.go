package journal

import (
	"slices"
	"strings"
	"time"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/lang/diag"
	"github.com/starflow-lang/starflow/lang/value"
)

// A TaskRef stands for a task of a [History], in far less room than the [Task].
type TaskRef struct{ visit *visit }

// Refs lists what [History.Tasks] yields.
func (h *History) Refs() []TaskRef { return h.refs(h.isCurrent) }

// FormerRefs lists what [History.FormerTasks] yields.
func (h *History) FormerRefs() []TaskRef { return h.refs(h.isFormer) }

func (h *History) refs(wanted func(*visit) bool) []TaskRef {
	l := h.ledger
	visits := slices.Clone(l.inOrder)
	for key := range l.busy {
		if l.visits[key] == nil {
			visits = append(visits, &visit{visitKey: key})
		}
	}
	isWhole := h.Progress() == 1
	visits = slices.DeleteFunc(visits, func(v *visit) bool {
		isShown := v.status != "" || isWhole && (l.nodeOf(v).is(engine.KindTask) || v.hasRun())
		return !isShown || !wanted(v)
	})
	l.sortInGraphOrder(visits)
	refs := make([]TaskRef, len(visits))
	for i, v := range visits {
		refs[i] = TaskRef{v}
	}
	return refs
}

// Path returns a task's path, without unpacking the task.
func (h *History) Path(ref TaskRef) string { return h.ledger.pathOf(ref.visit.visitKey) }

// Task unpacks a task.
func (h *History) Task(ref TaskRef) *Task {
	v := ref.visit
	n := h.ledger.nodeOf(v)
	task := &Task{Name: n.Name, Path: h.Path(ref), Step: n.order, Attempts: []Attempt{}}
	h.addAttempts(task, v)
	h.addEnd(task, v)
	h.addBusy(task, v)
	if task.Status == Failed {
		task.Cause = h.causeOf(v)
	}
	return task
}

// addBusy adds the attempt that is under way, or was when the run was killed, if it has had no effect.
func (h *History) addBusy(task *Task, v *visit) {
	busy, isBusy := h.ledger.busy[v.visitKey]
	if !isBusy || h.Progress() < 1 {
		return
	}
	task.beginAttempt(&call{key: callKey{attempt: busy.attempt}, began: busy.began}, true)
	task.Status = h.unfinished(h.ledger.count + 1)
	task.Attempts[len(task.Attempts)-1].Status = task.Status
	task.Ended = time.Time{}
	task.Output = Value{}
	task.Error = ""
}

// Items returns the item of each loop around a task, outermost first, as text. An
// item is cut to about 250 bytes, with "…" where it ends. Format 1 kept no items.
func (h *History) Items(ref TaskRef) []string {
	var items []string
	for _, it := range h.ledger.loopsAround(ref.visit.visitKey) {
		if len(it.preview) > 0 {
			items = append(items, value.Text(value.DecodePreview(it.preview)))
		}
	}
	slices.Reverse(items)
	return items
}

// CountIterations returns, for each step of the Graph, how many of its iterations
// or rounds hold one of the tasks, which must be in graph order.
func (h *History) CountIterations(refs []TaskRef) []int {
	counts := make([]int, len(h.Graph))
	last := make([]*recordedIteration, len(h.Graph))
	for _, ref := range refs {
		for loop, it := range h.ledger.loopsAround(ref.visit.visitKey) {
			if !loop.isRemoved() && last[loop.order] != it {
				last[loop.order] = it
				counts[loop.order]++
			}
		}
	}
	return counts
}

// A Cause says where a task failed.
type Cause struct {
	// Pos is the failing line, or else the step's declaration.
	Pos     diag.Pos     `json:"pos"`
	Callers []diag.Frame `json:"callers,omitempty"` // innermost first
	Hint    string       `json:"hint,omitempty"`

	isLatest bool // no resume has come since, which may have moved the line
}

func (h *History) causeOf(v *visit) *Cause {
	cause := &Cause{Pos: h.ledger.nodeOf(v).Pos, isLatest: true}
	e, c := v.lastCall()
	if e == nil || !c.has(callFailed) {
		return cause
	}
	e.read(&c)
	failure, err := asFailure(&c, h.ledger.masked(c.result).decode())
	if err != nil {
		return cause
	}
	cause.Hint = failure.Hint
	if failure.Pos.Line > 0 {
		cause.Pos = failure.Pos
		cause.Callers = failure.Callers
		cause.isLatest = e.position > h.ledger.latest().position
	}
	return cause
}

// SourceLine returns the text of the line at a cause's Pos, or "" if the run's
// copy of the script is not sure to have it.
func (h *History) SourceLine(cause *Cause) string {
	lines := h.sourceLines()[cause.Pos.File]
	if !cause.isLatest || cause.Pos.Line < 1 || cause.Pos.Line > len(lines) {
		return ""
	}
	return strings.TrimSpace(lines[cause.Pos.Line-1])
}

// readSourceLines returns the masked lines of each recorded script, by its name.
func (h *History) readSourceLines() map[string][]string {
	lines := map[string][]string{}
	sources, _ := Value{h.setup.texts}.decode().(starlark.Tuple)
	for _, source := range sources {
		var name string
		var text starlark.Bytes
		if unpack(source, &name, &text) {
			lines[name] = strings.Split(string(text), "\n")
		}
	}
	return lines
}
