package builtins

import (
	"fmt"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/lang/diag"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/lang/value"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// NewTolerance lets the builtins that describe a workflow go on after a wrong argument.
func NewTolerance() *script.Tolerance {
	return &script.Tolerance{Builtins: append([]string{"param", "agent", "rate_limit"}, stepFuncNames()...)}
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

// BlankContext returns a ctx and its variables, which belong to no call. They
// can be asked only for their type and the names of their members.
func BlankContext() (ctx, ctxVariables starlark.HasAttrs) { return &stepContext{}, &variables{} }

// Handlers holds the place of each function that the top level has given out to be called with ctx.
func (rt *Runtime) Handlers() map[diag.Pos]bool { return rt.handlers }

func noteHandler(t *script.Thread, fn starlark.Callable) {
	def, ok := fn.(*starlark.Function)
	if !ok || t.Instance().Frozen() {
		return
	}
	rt := runnerOf(t).runtime
	if rt.handlers == nil {
		rt.handlers = map[diag.Pos]bool{}
	}
	rt.handlers[diag.At(def.Position())] = true
}
