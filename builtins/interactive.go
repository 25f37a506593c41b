package builtins

import (
	"slices"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/lang/script"
)

// IsResultDict reports whether v is what [Runtime.ResultDict] gave for result.
func IsResultDict(v starlark.Value, result *engine.Result) bool {
	dict, ok := v.(*starlark.Dict)
	if !ok {
		return false
	}
	id, _, _ := dict.Get(starlark.String("run_id"))
	return id == starlark.String(result.RunID) && dict.Len() == len(resultType().Fields)
}

// AsStep returns the step for anything that can stand as one, such as a function.
func AsStep(t *script.Thread, v starlark.Value) (*Step, error) {
	if step, ok := v.(*Step); ok {
		return step, nil
	}
	node, err := asNode(t, v)
	return &Step{node: node}, err
}

// Planned returns s's own place in its plan.
func (s *Step) Planned() *engine.Step {
	plan, _ := s.Plan()
	if plan.Root.Node != s.node && len(plan.Steps) > 1 {
		return plan.Steps[1]
	}
	return plan.Root
}

// Holds reports whether fn is a handler, a guardrail or a condition of s, or of a step below it.
func (s *Step) Holds(fn *starlark.Function) bool {
	isFn := func(c engine.Code) bool {
		f, ok := c.(*function)
		return ok && f.fn == fn
	}
	plan, _ := s.Plan()
	return slices.ContainsFunc(plan.Steps, func(step *engine.Step) bool {
		task := step.Task
		if task == nil {
			return isFn(step.Subject)
		}
		return isFn(task.Body) || isFn(task.ShouldRun) || slices.ContainsFunc(task.Guardrails, isFn)
	})
}
