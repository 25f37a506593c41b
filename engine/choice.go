package engine

import (
	"fmt"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/lang/value"
)

// The patterns here choose which steps to run. They run them on the same
// strand and in the same scope, so they count as the steps that they ran.

func (s *strand) when(step *Step) end {
	holds, failure := s.evaluate(step, RoleCondition, 1)
	switch {
	case failure != nil:
		return s.abort(step, failure)
	case holds == starlark.True:
		return s.sequence(step.Branches[0])
	default:
		return s.sequence(step.Branches[1])
	}
}

func (s *strand) route(step *Step) end {
	var subject starlark.Value
	var failure *Failure
	if step.Subject != nil {
		subject, failure = s.evaluate(step, RoleRoute, 1)
	} else {
		subject, failure = s.previousOutput()
	}
	if failure != nil {
		return s.abort(step, failure)
	}
	route := step.Route
	switch key := route.Matcher.Match(value.Text(subject)); {
	case key >= 0:
		return s.sequence(step.Branches[key])
	case route.HasDefault:
		return s.sequence(step.Branches[len(route.Keys)])
	default:
		return s.skip(step)
	}
}

func (s *strand) previousOutput() (starlark.Value, *Failure) {
	output, err := force(s.previous)
	if err != nil {
		return nil, AsFailure(err)
	}
	return output, nil
}

func (s *strand) repeat(step *Step) end {
	if s.run.Delegates {
		return s.series(&series{step: step})
	}
	outer := s.indexes
	for round := 1; ; round++ {
		if e, over := s.round(step, &outer, round); over {
			return e
		}
	}
}

// round runs one round of a repeat, and says whether that ended it, and how.
func (s *strand) round(step *Step, outer *Indexes, round int) (e end, over bool) {
	repeat := step.Repeat
	if round > 1 && repeat.Delay > 0 {
		s.host.Sleep(s.path(step), repeat.Delay)
	}
	if round > 1 && s.cancelled() {
		return cancelled, true
	}
	rounds, counted := starlark.MakeInt(round), s.counted
	s.scope.set(varRepeatIterations, rounds, true)
	s.indexes = Indexes{outer, round - 1}
	e = s.sequence(step.Branches[0])
	s.indexes = *outer
	s.scope.set(varRepeatIterations, rounds, true) // a repeat inside may have set it
	if e != goOn {
		return e, true
	}
	var done starlark.Value
	failure := s.countIfIdle(counted)
	if failure == nil && step.Subject != nil {
		done, failure = s.evaluate(step, RoleCondition, round)
	}
	switch {
	case failure != nil:
		return s.abort(step, failure), true
	case done == starlark.True:
		return goOn, true
	case round < repeat.MaxIterations:
		return goOn, false
	case step.Subject == nil || repeat.MayExhaust:
		return goOn, true
	}
	message := fmt.Sprintf("repeat: until did not hold in %d iterations (max_iterations)", repeat.MaxIterations)
	return s.abort(step, &Failure{Kind: Mistake, Message: message, Cause: ErrRanOut}), true
}

// countIfIdle charges a round or an iteration that ran no task, so that empty
// loops cannot go on without bound.
func (s *strand) countIfIdle(countedBefore int) *Failure {
	if s.counted != countedBefore {
		return nil
	}
	return s.count()
}
