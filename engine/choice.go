package engine

import (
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
	repeat, outer := step.Repeat, s.indexes
	for round := 1; round <= repeat.MaxIterations; round++ {
		if round > 1 && repeat.Delay > 0 {
			s.host.Sleep(s.path(step), repeat.Delay)
		}
		if round > 1 && s.cancelled() {
			return cancelled
		}
		rounds, counted := starlark.MakeInt(round), s.counted
		s.scope.set(varRepeatIterations, rounds, true)
		s.indexes = Indexes{&outer, round - 1}
		e := s.sequence(step.Branches[0])
		s.indexes = outer
		s.scope.set(varRepeatIterations, rounds, true) // a repeat inside may have set it
		if e != goOn {
			return e
		}
		var done starlark.Value
		failure := s.countIfIdle(counted)
		if failure == nil && step.Subject != nil {
			done, failure = s.evaluate(step, RoleCondition, round)
		}
		if failure != nil {
			return s.abort(step, failure)
		}
		if done == starlark.True {
			return goOn
		}
	}
	if step.Subject == nil || repeat.MayExhaust {
		return goOn
	}
	return s.abortf(step, "repeat: until did not hold in %d iterations (max_iterations)", repeat.MaxIterations)
}

// countIfIdle charges a round or an iteration that ran no task, so that empty
// loops cannot go on without bound.
func (s *strand) countIfIdle(countedBefore int) *Failure {
	if s.counted != countedBefore {
		return nil
	}
	return s.count()
}
