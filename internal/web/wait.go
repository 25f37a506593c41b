package web

import (
	"time"

	"github.com/starflow-lang/starflow/engine/journal"
)

// A wait is what a task waits for, or has waited for.
type wait struct {
	Kind    string  `json:"kind"`
	Message string  `json:"message,omitempty"`
	Answer  *answer `json:"answer,omitempty"`
}

type answer struct {
	Approved bool      `json:"approved"`
	By       string    `json:"by"`
	At       time.Time `json:"at"`
	Comment  string    `json:"comment,omitempty"`
}

func describeWait(recorded *journal.Task, text func(string) string) *wait {
	asked := recorded.Approval
	if asked == nil {
		return nil
	}
	w := &wait{Kind: "approval", Message: text(asked.Message)}
	if given := asked.Answer; given != nil {
		w.Answer = &answer{Approved: given.Approved, By: text(given.By), At: given.At, Comment: text(given.Comment)}
	}
	return w
}

// describeWhole is describe for a task that is shown alone. If it waits, it has its evidence.
func (x *index) describeWhole(number int) *task {
	t := x.describe(number, clipTo(longestText))
	if t.Status == journal.Waiting && number < x.current {
		t.Evidence = x.evidenceFor(number)
	}
	return t
}

// evidenceFor returns the nearest task on the way to a row's that gave an output,
// or nil. It does not look past a pattern, whose output is not recorded.
func (x *index) evidenceFor(number int) *task {
	const farthest = 10_000
	wanted := x.stepBefore(int(x.rows[number].step))
	for earlier := number - 1; earlier >= max(0, number-farthest); earlier-- {
		if wanted < 0 || x.history.Graph[wanted].Kind != "task" {
			return nil
		}
		if int(x.rows[earlier].step) != wanted {
			continue
		}
		if t := x.describe(earlier, clipTo(longestText)); t.Output != "" {
			return t
		}
		wanted = x.stepBefore(wanted)
	}
	return nil
}

// stepBefore returns the step that comes just before another, or before the patterns that begin with it, or -1.
func (x *index) stepBefore(step int) int {
	graph := x.history.Graph
	for ; step > 0; step = graph[step].Parent {
		for before := step - 1; before > graph[step].Parent; before-- {
			if graph[before].Parent == graph[step].Parent && graph[before].Branch == graph[step].Branch {
				return before
			}
		}
	}
	return -1
}
