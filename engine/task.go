package engine

import (
	"fmt"
	"time"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/lang/value"
)

const longestBackoff = time.Minute

// task runs a task under its policy, wherever it stands.
func (s *strand) task(step *Step) end {
	var outcome Outcome
	retries, original := 0, true
	switch {
	case step.Task.Gate && !s.unchecked:
		return goOn
	case s.cancelled():
		outcome.Failure = interrupted()
	case step.Task.ShouldRun != nil:
		var wanted starlark.Value
		if wanted, outcome.Failure = s.evaluate(step, RoleShouldRun, 1); wanted == starlark.False {
			return s.skip(step)
		}
	}
	if outcome.Failure == nil {
		outcome.Failure = s.count()
	}
	if outcome.Failure == nil && len(step.context) > 0 && !step.Task.Continue {
		outcome.Failure = s.failedDependency(step)
		original = outcome.Failure == nil
	}
	if outcome.Failure == nil && s.run.Stepper != nil && !step.Task.Gate {
		run, after := s.run.Stepper.Before(s.prepare(step, RoleBody, 1), s.cancelled)
		defer after()
		if s.cancelled() {
			outcome.Failure = interrupted()
		} else if !run {
			return s.skip(step)
		}
	}
	if outcome.Failure == nil {
		s.started(step)
		retries = s.attempts(step, &outcome)
	}
	if outcome.Failure != nil {
		return s.taskFailed(step, &outcome, retries, original)
	}
	return s.taskCompleted(step, &outcome, retries)
}

func interrupted() *Failure { return &Failure{Kind: Interrupted, Message: "cancelled"} }

// skip records a task or a route that does not run.
func (s *strand) skip(step *Step) end {
	if failure := s.count(); failure != nil {
		return s.abort(step, failure)
	}
	s.record(&detail{Record: Record{Path: s.path(step), Status: Skipped, Output: starlark.None}})
	if step.marker != "" {
		s.scope.set(step.marker, starlark.Tuple{starlark.None}, true)
	}
	return goOn
}

// A marker holds (output,) once its task has ended well, and False if it failed.
func (s *strand) failedDependency(step *Step) *Failure {
	for _, dependency := range step.context {
		if s.scope.get(dependency.marker) == starlark.False {
			return &Failure{Kind: Permanent, Message: fmt.Sprintf("its dependency %s failed", dependency.Name)}
		}
	}
	return nil
}

// attempts is the one retry loop. It leaves the last attempt's outcome, with the
// usage of them all, and returns the number of retries.
func (s *strand) attempts(step *Step, outcome *Outcome) (retries int) {
	task := step.Task
	var feedback []value.Entry
	var spent Usage
	for backoff := time.Second; ; retries++ {
		s.attempt(step, retries+1, feedback, outcome)
		outcome.Usage.Add(spent)
		failure := outcome.Failure
		if failure == nil || retries == task.MaxRetries || !task.retries(failure.Kind) {
			if failure != nil && failure.Kind == Rejected {
				outcome.Failure = new(*failure)
				outcome.Failure.Message = "the output was rejected: " + failure.Message
			}
			return retries
		}
		spent = outcome.Usage
		var wait time.Duration
		switch {
		case failure.Kind == Rejected:
			feedback = []value.Entry{{Key: VarFeedback, Value: starlark.String(failure.Message)}}
		case task.FixedDelay:
			wait = max(task.RetryDelay, failure.RetryAfter)
		default:
			wait, backoff = max(backoff, failure.RetryAfter), min(2*backoff, longestBackoff)
		}
		if s.run.followed() {
			s.emit(Event{Kind: TaskRetrying, Path: s.path(step), Attempt: retries + 1, Wait: wait, Failure: failure})
		}
		if wait > 0 {
			s.host.Sleep(s.path(step), wait)
		}
		if s.cancelled() {
			outcome.Failure = interrupted()
			return retries
		}
	}
}

func (t *Task) retries(kind FailureKind) bool {
	return kind == Transient || kind == Rejected || kind == Mistake && t.RetryMistakes
}

// attempt runs the body, then the guardrails, and then writes the output file.
func (s *strand) attempt(step *Step, number int, feedback []value.Entry, outcome *Outcome) {
	var began time.Time
	if s.run.keepsHistory {
		began = s.host.Now()
	}
	c := s.prepare(step, RoleBody, number)
	c.overlay = feedback
	*outcome = s.host.Call(c)
	for i := 0; i < len(step.Task.Guardrails) && outcome.Failure == nil; i++ {
		c = s.prepare(step, RoleGuardrail, number)
		c.Index, c.overlay = i, feedback
		s.callOnOutput(c, outcome)
	}
	if step.Task.OutputFile != nil && outcome.Failure == nil {
		c = s.prepare(step, RoleOutputFile, number)
		c.overlay = append([]value.Entry{{Key: step.output, Value: outcome.Value}}, outcome.Writes...)
		if s.callOnOutput(c, outcome); outcome.Failure != nil && step.Task.retries(outcome.Failure.Kind) {
			final := *outcome.Failure
			final.Kind, outcome.Failure = Permanent, &final
		}
	}
	if s.run.keepsHistory && !step.Task.Gate {
		s.run.historyLock.Lock()
		s.run.history = append(s.run.history, Attempt{s.path(step), number, began, outcome.Value, outcome.Failure})
		s.run.historyLock.Unlock()
	}
}

func (s *strand) callOnOutput(c *Call, outcome *Outcome) {
	c.Subject = outcome.Value
	verdict := s.host.Call(c)
	outcome.Failure = verdict.Failure
	outcome.Usage.Add(verdict.Usage)
}

func (s *strand) taskCompleted(step *Step, outcome *Outcome, retries int) end {
	s.usage.Add(outcome.Usage)
	if step.Task.Gate {
		s.unchecked = false
		return goOn
	}
	s.setOutput(step, outcome.Value)
	for _, write := range outcome.Writes {
		s.scope.set(write.Key, write.Value, false)
	}
	if step.marker != "" {
		s.scope.set(step.marker, starlark.Tuple{outcome.Value}, true)
	}
	s.give(outcome.Value)
	e := entry{path: s.path(step), output: outcome.Value}
	if retries > 0 || outcome.Usage != (Usage{}) {
		e.detail = &detail{Record: Record{Path: e.path, Output: e.output, Retries: retries, Usage: outcome.Usage}}
	}
	s.log.add(e)
	if s.reportsRoutine() || step.hooked {
		s.ended(&Record{Path: e.path, Output: e.output, Retries: retries, Usage: outcome.Usage})
	}
	if outcome.Stop {
		return finishedEarly
	}
	return goOn
}

func (s *strand) setOutput(step *Step, output starlark.Value) {
	s.scope.set(step.output, output, step.Task.OutputVariable == "")
}

func (s *strand) taskFailed(step *Step, outcome *Outcome, retries int, original bool) (e end) {
	s.usage.Add(outcome.Usage)
	d := &detail{Record: Record{Path: s.path(step), Output: starlark.None, Retries: retries, Usage: outcome.Usage}}
	switch outcome.Failure.Kind {
	case Interrupted:
		d.Status, e = Cancelled, cancelled
	case Pending:
		d.Status, e = Waiting, waiting
	default:
		d.Status, d.Failure, d.original = Failed, outcome.Failure, original
		if !step.Task.Gate {
			s.setOutput(step, starlark.None)
		}
		if step.marker != "" {
			s.scope.set(step.marker, starlark.False, true)
		}
		e = s.fail(d.Path, d.Failure, step.Task.Continue)
	}
	s.record(d)
	return e
}

func (s *strand) record(d *detail) {
	s.log.add(entry{detail: d})
	s.ended(&d.Record)
}
