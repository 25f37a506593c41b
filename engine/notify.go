package engine

import (
	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/lang/value"
)

// started tells observers and hooks that a task is about to run.
func (s *strand) started(step *Step) {
	if step.Task.Gate {
		return
	}
	if s.reportsRoutine() {
		s.emit(Event{Kind: TaskStarted, Path: s.path(step)})
	}
	if step.hooked {
		s.stepHooks(step, OnStepStart, nil)
	}
}

// ended tells observers and hooks how a task ended.
func (s *strand) ended(r *Record) {
	if s.run.followed() {
		s.emit(Event{Kind: TaskEnded, Path: r.Path, Status: r.Status, Attempt: r.Retries + 1, Output: r.Output, Failure: r.Failure, Usage: r.Usage})
	}
	if !r.Path.Step.hooked || r.Status != Completed && r.Status != Failed {
		return
	}
	hook := OnStepComplete
	if r.Status == Failed {
		hook = OnStepError
	}
	s.stepHooks(r.Path.Step, hook, []value.Entry{
		{Key: "status", Value: starlark.String(r.Status.String())},
		{Key: "output", Value: r.Output},
		{Key: "error", Value: r.Failure.Text()},
		{Key: "retries", Value: starlark.MakeInt(r.Retries)},
	})
}

// stepHooks calls a hook of each workflow that encloses step, innermost first.
func (s *strand) stepHooks(step *Step, hook Hook, details []value.Entry) {
	levelsUp := 1
	for flow := step.Flow; flow != nil; flow, levelsUp = flow.Flow, levelsUp+1 {
		if flow.Workflow.Hooks[hook] != nil {
			s.callHook(step, levelsUp, hook, append([]value.Entry{
				{Key: "step", Value: starlark.String(step.Name)},
				{Key: "path", Value: starlark.String(s.path(step).String())},
			}, details...))
		}
	}
}

// flowHook calls a hook, if it has one, of the workflow at step.
func (s *strand) flowHook(step *Step, hook Hook, details ...value.Entry) {
	if step.Workflow.Hooks[hook] != nil {
		s.callHook(step, 0, hook, append([]value.Entry{{Key: "workflow", Value: starlark.String(step.Name)}}, details...))
	}
}

func (s *strand) callHook(step *Step, levelsUp int, hook Hook, details []value.Entry) {
	c := s.prepare(step, RoleHook, 1)
	c.Index = levelsUp*int(HookCount) + int(hook)
	c.Subject = value.Dict(append([]value.Entry{
		{Key: "event", Value: starlark.String(hook.String())},
		{Key: "run_id", Value: starlark.String(s.run.RunID)},
	}, details...)...)
	value.Freeze(c.Subject)
	outcome := s.host.Call(c)
	s.usage.Add(outcome.Usage)
	if failure := outcome.Failure; failure != nil && failure.Kind != Interrupted && failure.Kind != Parked {
		s.emit(Event{Kind: HookFailed, Path: s.path(step), Text: hook.String(), Failure: failure})
	}
}

// Text returns f's message as a Starlark value: None if f is nil.
func (f *Failure) Text() starlark.Value {
	if f == nil {
		return starlark.None
	}
	return starlark.String(f.Message)
}
