package engine

import (
	"math"

	"go.starlark.net/starlark"
)

// The functions here count how many tasks a step charges to the run's limit if
// it runs to its end, leaving out what only a run can tell. A loop that is sure
// to pass the limit can so be refused before its first item. Each needs the
// counts of the step's children.

// manyTasks stands for any greater number, so that a sum of two cannot overflow.
const manyTasks = math.MaxInt / 2

func leastOfSequence(steps []*Step) int {
	tasks := 0
	for _, step := range steps {
		tasks = min(tasks+step.leastTasks, manyTasks)
	}
	return tasks
}

func leastOfTask(task *Step) int {
	if task.Task.Gate {
		return 0
	}
	return 1
}

func leastOfFirstBranch(step *Step) int { return leastOfSequence(step.Branches[0]) }

func leastOfAllBranches(step *Step) int {
	tasks := 0
	for _, branch := range step.Branches {
		tasks = min(tasks+leastOfSequence(branch), manyTasks)
	}
	return tasks
}

func leastOfLoop(loop *Step) int {
	if items, ok := loop.Constant().(starlark.Sequence); ok {
		return leastForItems(loop, items.Len())
	}
	return 0
}

// leastForItems is what a loop charges for so many items. Each costs at least one.
func leastForItems(loop *Step, items int) int {
	each := max(leastOfFirstBranch(loop), 1)
	if items > manyTasks/each {
		return manyTasks
	}
	return items * each
}
