package journal

import (
	"strings"

	"github.com/starflow-lang/starflow/engine"
)

// blocking holds the dependencies of the tasks that halted a run. One that
// failed is the cause of the halt, though it was itself continued past.
type blocking map[dependency]bool

// A dependency is a task within an iteration, which is a path up to its last index.
type dependency struct {
	step      *engine.Step
	iteration string
}

func iterationOf(path string) string { return path[:strings.LastIndexByte(path, ']')+1] }

func findBlocking(result *engine.Result) blocking {
	if result.Halt == nil {
		return nil
	}
	found := blocking{}
	for record := range result.Records() {
		step := record.Path.Step
		if record.Status != engine.Failed || step.Kind != engine.KindTask || step.Task.Continue {
			continue
		}
		for _, needed := range step.Dependencies() {
			found[dependency{needed, ""}] = true
			for at := iterationOf(record.Path.String()); at != ""; at = iterationOf(at[:len(at)-1]) {
				found[dependency{needed, at}] = true
			}
		}
	}
	return found
}

func (b blocking) has(at engine.Path) bool {
	return len(b) > 0 && b[dependency{at.Step, iterationOf(at.String())}]
}
