package journal

import (
	"iter"
	"slices"
	"strconv"

	"github.com/starflow-lang/starflow/engine"
)

// blocking holds the dependencies of the tasks that halted a run. One that
// failed is the cause of the halt, though it was itself continued past.
type blocking map[dependency]bool

// A dependency is a task within the innermost iteration that it shares with its dependent.
type dependency struct {
	step      *engine.Step
	iteration string
}

// iterations yields each loop around at, innermost first, with the path of at's
// iteration, and last nil with "", for the whole run.
func iterations(at engine.Path) iter.Seq2[*engine.Step, string] {
	return func(yield func(*engine.Step, string) bool) {
		for fork, index := range at.Forks() {
			if fork.Step.Kind == engine.KindLoop && !yield(fork.Step, fork.String()+"["+strconv.Itoa(index)+"]") {
				return
			}
		}
		yield(nil, "")
	}
}

func sharedIteration(at engine.Path, other *engine.Step) string {
	for loop, iteration := range iterations(at) {
		for step := other; step != nil; step = step.Parent {
			if step == loop {
				return iteration
			}
		}
	}
	return ""
}

func findBlocking(result *engine.Result) blocking {
	if len(result.Errors) == 0 {
		return nil
	}
	original := map[*engine.Failure]bool{}
	failedAt := map[*engine.Node][]*engine.Step{}
	for _, fault := range result.Errors {
		original[fault.Failure] = true
		if step := fault.Path.Step; !slices.Contains(failedAt[step.Node], step) {
			failedAt[step.Node] = append(failedAt[step.Node], step)
		}
	}
	found := blocking{}
	for record := range result.Records() {
		if record.Status != engine.Failed || original[record.Failure] {
			continue
		}
		for _, needed := range record.Path.Step.Dependencies() {
			for _, step := range failedAt[needed.Node] {
				if step.Flow == needed.Flow {
					found[dependency{step, sharedIteration(record.Path, step)}] = true
				}
			}
		}
	}
	return found
}

func (b blocking) has(at engine.Path) bool {
	if len(b) > 0 {
		for _, iteration := range iterations(at) {
			if b[dependency{at.Step, iteration}] {
				return true
			}
		}
	}
	return false
}
