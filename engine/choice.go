package engine

import (
	"fmt"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/lang/value"
)

// The patterns here choose which steps to run. They run them on the same
// strand and in the same scope, so they count as the steps that they ran.

func (s *strand) when(step *Step) End {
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

func (s *strand) route(step *Step) End {
	subject, failure := s.routeSubject(step)
	if failure != nil {
		return s.abort(step, failure)
	}
	route := step.Route
	key := route.Matcher.Match(value.Text(subject))
	switch {
	case key >= 0:
		return s.sequence(step.Branches[key])
	case route.HasDefault:
		return s.sequence(step.Branches[len(route.Keys)])
	default:
		return s.skip(step)
	}
}

func (s *strand) routeSubject(step *Step) (starlark.Value, *Failure) {
	if step.Subject == nil {
		return s.previousOutput()
	}
	return s.evaluate(step, RoleRoute, 1)
}

func (s *strand) repeat(step *Step) End {
	return s.runSeries(&series{owner: step, outer: new(s.indexes)})
}

// round runs one round of a repeat, and says whether that ended it, and how.
// Rounds count from 1.
func (s *strand) round(step *Step, outer *Indexes, round int) (e End, over bool) {
	if round > 1 && step.Repeat.Delay > 0 {
		s.host.Sleep(s.path(step), step.Repeat.Delay)
	}
	if round > 1 && s.cancelled() {
		return cancelled, true
	}

	countedBefore := s.Counted
	rounds := starlark.MakeInt(round)
	s.scope.set(varRepeatIterations, rounds, true)
	s.indexes = Indexes{Outer: outer, Index: round - 1}
	e = s.sequence(step.Branches[0])
	s.indexes = *outer
	s.scope.set(varRepeatIterations, rounds, true) // A repeat inside may have set it.
	if e != goOn {
		return e, true
	}

	// A round that ran no task counts as one, so that an empty repeat cannot go on without bound.
	if s.Counted == countedBefore {
		if failure := s.count(); failure != nil {
			return s.abort(step, failure), true
		}
	}
	done, failure := s.isLastRound(step, round)
	if failure != nil {
		return s.abort(step, failure), true
	}
	return goOn, done
}

// isLastRound checks a repeat's condition, and fails if its rounds ran out before that held.
func (s *strand) isLastRound(step *Step, round int) (bool, *Failure) {
	ranOut := round >= step.Repeat.MaxIterations
	if step.Subject == nil {
		return ranOut, nil
	}
	holds, failure := s.evaluate(step, RoleCondition, round)
	switch {
	case failure != nil:
		return true, failure
	case holds == starlark.True:
		return true, nil
	case !ranOut || step.Repeat.MayExhaust:
		return ranOut, nil
	}
	message := fmt.Sprintf("repeat: until did not hold in %d iterations (max_iterations)", step.Repeat.MaxIterations)
	return true, &Failure{Kind: Mistake, Message: message, Cause: ErrRanOut}
}
