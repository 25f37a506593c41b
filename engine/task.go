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
	var failure *Failure
	switch {
	case step.Task.Gate && !s.unchecked:
		return goOn
	case s.cancelled():
		failure = interrupted()
	case step.Task.ShouldRun != nil:
		var wanted starlark.Value
		if wanted, failure = s.evaluate(step, RoleShouldRun, 1); wanted == starlark.False {
			return s.skip(step)
		}
	}
	if failure == nil {
		failure = s.count()
	}
	if failure != nil {
		return s.taskFailed(step, &Outcome{Failure: failure}, 0, true)
	}
	if len(step.context) > 0 && !step.Task.Continue {
		if failure = s.failedDependency(step); failure != nil {
			return s.taskFailed(step, &Outcome{Failure: failure}, 0, false)
		}
	}
	if s.run.Stepper != nil && !step.Task.Gate {
		return s.pauseAt(step)
	}
	return s.attempts(step)
}

// pauseAt lets a person decide whether the task runs.
func (s *strand) pauseAt(step *Step) end {
	run, after := s.run.Stepper.Before(s.prepare(step, RoleBody, 1), s.cancelled)
	defer after()
	switch {
	case s.cancelled():
		return s.taskFailed(step, &Outcome{Failure: interrupted()}, 0, true)
	case run:
		return s.attempts(step)
	}
	return s.skip(step)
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

// attempts is the one retry loop.
func (s *strand) attempts(step *Step) end {
	if s.reportsRoutine() || step.hooked {
		s.started(step)
	}
	r := retrial{backoff: time.Second}
	for {
		outcome := s.attempt(step, r.retries+1, r.feedback)
		outcome.Usage.Add(r.spent)
		if outcome.Failure == nil {
			s.worked = true
			return s.taskCompleted(step, outcome, r.retries)
		}
		s.worked = s.worked || outcome.Failure.Kind != Parked || outcome.Effected
		if step.hasUndo && isCutOff(outcome) {
			r.cutOff = true
			r.cutOffOutput = outcome.Value
		}
		if s.awaitRetry(step, outcome, &r) {
			continue
		}
		undoable := r.cutOff && !outcome.Settled
		e := s.taskFailed(step, outcome, r.retries, true)
		if undoable {
			s.noteUndoable(step, r.cutOffOutput, true)
		}
		return e
	}
}

// A retrial is what a task's failed attempts leave to the next.
type retrial struct {
	retries      int
	backoff      time.Duration
	feedback     []value.Entry
	spent        Usage
	cutOff       bool           // one of them was cut off
	cutOffOutput starlark.Value // what that one's body gave, or nil
}

// awaitRetry reports whether a failed attempt gets another. If not, it leaves
// the task's failure in outcome.
func (s *strand) awaitRetry(step *Step, outcome *Outcome, r *retrial) bool {
	task, failure := step.Task, outcome.Failure
	if r.retries == task.MaxRetries || !task.retries(failure.Kind) {
		if failure.Kind == Rejected {
			outcome.Failure = new(*failure)
			outcome.Failure.Message = "the output was rejected: " + failure.Message
		}
		return false
	}
	var wait time.Duration
	switch {
	case failure.Kind == Rejected:
		r.feedback = []value.Entry{{Key: VarFeedback, Value: starlark.String(failure.Message)}}
	case task.FixedDelay:
		wait = max(task.RetryDelay, failure.RetryAfter)
	default:
		wait, r.backoff = max(r.backoff, failure.RetryAfter), min(2*r.backoff, longestBackoff)
	}
	if s.run.followed() {
		s.emit(Event{Kind: TaskRetrying, Path: s.path(step), Attempt: r.retries + 1, Wait: wait, Failure: failure})
	}
	if wait > 0 {
		s.host.Sleep(s.path(step), wait)
	}
	if s.cancelled() {
		outcome.Failure = interrupted()
		return false
	}
	r.retries, r.spent = r.retries+1, outcome.Usage
	return true
}

func (t *Task) retries(kind FailureKind) bool {
	return kind == Transient || kind == Rejected || kind == Mistake && t.RetryMistakes
}

// attempt runs the body, then the guardrails, and then writes the output file.
func (s *strand) attempt(step *Step, number int, feedback []value.Entry) *Outcome {
	var began time.Time
	if s.run.keepsHistory {
		began = s.host.Now()
	}
	c := s.prepare(step, RoleBody, number)
	if feedback != nil {
		c.overlay = feedback
	}
	outcome := s.host.Call(c)
	if outcome.Failure == nil && (len(step.Task.Guardrails) > 0 || step.Task.OutputFile != nil) {
		outcome = s.deliver(step, number, feedback, *outcome)
	}
	if s.run.keepsHistory && !step.Task.Gate {
		s.run.remember(Attempt{s.path(step), number, began, outcome.Value, outcome.Failure})
	}
	return outcome
}

func (r *run) remember(attempt Attempt) {
	r.historyLock.Lock()
	defer r.historyLock.Unlock()
	r.history = append(r.history, attempt)
}

// deliver takes a body's output through the guardrails, and to the output file.
func (s *strand) deliver(step *Step, number int, feedback []value.Entry, outcome Outcome) *Outcome {
	callOnOutput := func(role Role, index int, overlay []value.Entry) starlark.Value {
		c := s.prepare(step, role, number)
		c.Index, c.Subject, c.overlay = index, outcome.Value, overlay
		verdict := s.host.Call(c)
		outcome.Failure = verdict.Failure
		outcome.Usage.Add(verdict.Usage)
		outcome.Effected = outcome.Effected || verdict.Effected
		return verdict.Value
	}
	for i := 0; i < len(step.Task.Guardrails) && outcome.Failure == nil; i++ {
		callOnOutput(RoleGuardrail, i, feedback)
	}
	if step.Task.OutputFile != nil && outcome.Failure == nil {
		written := callOnOutput(RoleOutputFile, 0, append([]value.Entry{{Key: step.output, Value: outcome.Value}}, outcome.Writes...))
		if outcome.Failure == nil {
			s.noteFile(step, written)
		} else if step.Task.retries(outcome.Failure.Kind) {
			final := *outcome.Failure
			final.Kind, outcome.Failure = Permanent, &final
		}
	}
	return &outcome
}

func (s *strand) taskCompleted(step *Step, outcome *Outcome, retries int) (e end) {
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
	if step.isApproval && outcome.Value == starlark.None && s.previous == starlark.None && s.run.version >= UndoVersion {
		s.passOn()
	} else {
		s.give(outcome.Value)
	}
	if step.hasUndo && !outcome.Settled {
		s.noteUndoable(step, outcome.Value, false)
	}
	if outcome.Stop {
		e = finishedEarly
	}
	if retries > 0 || outcome.Usage != (Usage{}) {
		s.log.addDetail(&detail{Record: Record{Path: s.path(step), Output: outcome.Value, Retries: retries, Usage: outcome.Usage}})
	} else {
		s.log.addUsual(s.path(step), outcome.Value)
	}
	if s.reportsRoutine() || step.hooked {
		s.ended(&Record{Path: s.path(step), Output: outcome.Value, Retries: retries, Usage: outcome.Usage})
	}
	return e
}

func (s *strand) setOutput(step *Step, output starlark.Value) {
	s.scope.setKnown(step.output, step.outputAt, output, step.Task.OutputVariable == "")
}

func (s *strand) taskFailed(step *Step, outcome *Outcome, retries int, original bool) (e end) {
	s.usage.Add(outcome.Usage)
	d := &detail{Record: Record{Path: s.path(step), Output: starlark.None, Retries: retries, Usage: outcome.Usage}}
	switch outcome.Failure.Kind {
	case Interrupted:
		d.Status, e = Cancelled, cancelled
	case Pending:
		d.Status, e = s.run.statusOf(waiting), waiting
	case Parked:
		d.Status, e = s.run.statusOf(waiting), s.park(outcome.Failure)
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
	s.log.addDetail(d)
	s.ended(&d.Record)
}
