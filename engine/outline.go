package engine

import "sync/atomic"

// InOutline reports whether e belongs to the run's outline, which leaves out
// what every iteration of a loop or a repeat reports when all goes well.
func (e *Event) InOutline() bool {
	switch e.Kind {
	case IterationEnded:
		return false
	case TaskStarted, TaskEnded:
		return e.Path.Outer == nil || e.Status != Completed && e.Status != Skipped
	}
	return true
}

// followed reports whether the host wants the events of the outline.
func (r *run) followed() bool { return r.Observed || r.Outlined }

// reportsRoutine reports whether the host wants to hear that a task of this
// strand began, or ended well.
func (s *strand) reportsRoutine() bool {
	return s.run.Observed || s.run.Outlined && s.indexes.Outer == nil
}

// A LoopCount counts the iterations of one loop that have ended, and those of
// them in which something failed. Any goroutine may read it while the loop runs.
type LoopCount struct {
	Ended  atomic.Int64
	Failed atomic.Int64
}

// Add counts an iteration that has ended.
func (c *LoopCount) Add(status Status) {
	c.Ended.Add(1)
	if status == Failed {
		c.Failed.Add(1)
	}
}
