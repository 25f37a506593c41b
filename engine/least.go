package engine

import (
	"math"

	"go.starlark.net/starlark"
)

// leastTasks returns how many tasks steps count against the run's limit if they
// all run to their end, leaving out what only a run can tell.
func leastTasks(steps []*Step) (tasks int) {
	for _, step := range steps {
		tasks = min(tasks+step.leastTasks, manyTasks)
	}
	return tasks
}

// manyTasks stands for any greater number, so that a sum of two cannot overflow.
const manyTasks = math.MaxInt / 2

// countLeastTasks needs the counts of s's children.
func (s *Step) countLeastTasks() (tasks int) {
	switch s.Kind {
	case KindTask:
		if !s.Task.Gate {
			return 1
		}
	case KindLoop:
		if items, ok := s.Constant().(starlark.Sequence); ok {
			return s.leastForItems(items.Len())
		}
	case KindWorkflow, KindRepeat:
		return leastTasks(s.Branches[0])
	case KindParallel, KindTeam:
		for _, branch := range s.Branches {
			tasks = min(tasks+leastTasks(branch), manyTasks)
		}
	}
	return tasks
}

// leastForItems is what the loop s counts for so many items. Each counts as one at least.
func (s *Step) leastForItems(items int) int {
	each := max(leastTasks(s.Branches[0]), 1)
	if items > manyTasks/each {
		return manyTasks
	}
	return items * each
}
