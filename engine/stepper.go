package engine

import (
	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/lang/value"
)

// A Stepper lets a person go through a local run task by task. The wait for a
// person counts against no timeout: a task's has not begun, and a workflow that
// is stepped through has none.
type Stepper interface {
	// Before gets the first call that a task would make, on the task's strand,
	// and may block. Unless it says to run, the task is skipped. after is called
	// once the task has ended.
	Before(c *Call, cancelled func() bool) (run bool, after func())
}

// peek is get without noting a read.
func (s *scope) peek(name string) starlark.Value {
	return (&scope{parent: s, isolated: true}).get(name) // only the first isolated scope notes one
}

// Peek returns the variables that c's code would see. That is not a read, so it
// changes nothing about the run. One that is too large to build is left out.
func (c *Call) Peek() (variables []value.Entry) {
	for _, name := range c.strand.scope.visible(nil) {
		if v, err := force(c.strand.scope.peek(name)); err == nil {
			variables = append(variables, value.Entry{Key: name, Value: v})
		}
	}
	if previous, err := force(c.strand.previous); err == nil && previous != starlark.None {
		variables = append(variables, value.Entry{Key: VarPrevious, Value: previous})
	}
	return variables
}
