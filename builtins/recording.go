package builtins

import (
	"errors"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/engine"
)

// walk runs the plan on host, through the launch's recording if it has one. A
// run that could not be recorded to its end has failed.
func (l *Launch) walk(host engine.Host) *engine.Result {
	if l.Recording == nil {
		return l.Plan.Run(host, l.Options)
	}
	l.Options.Observed = true // a recording notes how tasks end
	result := l.Plan.Run(l.Recording.Host(host), l.Options)
	if err := l.Recording.End(result); err != nil {
		fault := engine.Fault{Path: engine.Path{Step: l.Plan.Root}, Failure: engine.Fail(engine.Exhausted, err)}
		errs := []engine.Fault{fault}
		for _, other := range result.Errors {
			if !errors.Is(other.Failure, err) {
				errs = append(errs, other)
			}
		}
		result.Status, result.Halt, result.Reason, result.Errors, result.Output = engine.Failed, &fault, err.Error(), errs, starlark.None
	}
	return result
}
