package web

import (
	"sync"
	"sync/atomic"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/engine/journal"
)

// replies holds what models have said so far to the tasks that are running, since
// the log has a reply only once it is whole. It is safe for concurrent use.
type replies struct {
	// runs is the length of byRun, so that the events of a server with no reply under way take no lock.
	runs atomic.Int64

	mu    sync.Mutex
	byRun map[string]*runReplies
}

type runReplies struct {
	byPath map[string][]byte
	pieces int // how many have come
}

// Observe takes in an event of a run that has [starflow.StreamReplies], so that its page shows replies as they arrive.
func (a *RunAPI) Observe(event starflow.Event) {
	switch event.Kind {
	case starflow.ReplyText:
		a.replies.add(event.RunID, event.Path(), event.Text())
	case starflow.TaskEnded, starflow.TaskRetrying:
		if a.replies.runs.Load() > 0 {
			a.replies.forget(event.RunID, event.Path())
		}
	}
}

func (r *replies) add(runID, path, text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	run := r.byRun[runID]
	if run == nil {
		run = &runReplies{byPath: map[string][]byte{}}
		r.byRun[runID] = run
		r.runs.Add(1)
	}
	if len(run.byPath[path]) <= longestText {
		run.byPath[path] = append(run.byPath[path], text...)
		run.pieces++
	}
}

func (r *replies) forget(runID, path string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	run := r.byRun[runID]
	if run == nil {
		return
	}
	delete(run.byPath, path)
	if len(run.byPath) == 0 {
		delete(r.byRun, runID)
		r.runs.Add(-1)
	}
}

// pieces returns a number that changes as a run's replies grow.
func (r *replies) pieces(runID string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	if run := r.byRun[runID]; run != nil {
		return run.pieces
	}
	return 0
}

// addTo gives each of the tasks that is running its reply so far.
func (r *replies) addTo(runID string, tasks ...*task) {
	r.mu.Lock()
	defer r.mu.Unlock()
	run := r.byRun[runID]
	for _, t := range tasks {
		if run != nil && t.Status == journal.Running {
			t.Reply = plain(string(run.byPath[t.Path]))
		}
	}
}
