package builtins

import (
	"fmt"

	"github.com/starflow-lang/starflow/lang/diag"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/lang/value"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// NewTolerance lets the builtins that describe a workflow go on after a wrong argument.
func NewTolerance() *script.Tolerance {
	return &script.Tolerance{Builtins: tolerantBuiltins}
}

// hidesVariables reports whether a wrong argument may be one that would have set a variable.
func hidesVariables(args *script.Args) bool {
	return args.HasFault("step", "steps", "tasks", "then_steps", "else_steps", "routes", "default",
		"handler", "agent", "name", "variables", "var_name", "output_variable")
}

// A Started is the error with which start() ends a top level that is only inspected.
type Started struct {
	Step      *Step
	Variables []value.Entry
	Pos       diag.Pos
	// Uncertain says that a fault of the run need not be one of the script: it
	// catches the error, or mocks some tasks.
	Uncertain bool
}

func (s *Started) Error() string { return fmt.Sprint("start() runs steps, and ", s.Unwrap()) }
func (s *Started) Unwrap() error { return effect.ErrInspecting }
