package engine

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/lang/value"
)

// Options is what one run is given.
type Options struct {
	RunID string
	// Variables are sealed, and have passed [Plan.Admit]. The input is one of them.
	Variables []value.Entry
	// Timeout, unless it is zero, replaces the workflow's own.
	Timeout      time.Duration
	MaxTasks     int
	MaxValueSize int
	// Constants replace those of some steps; see [Step.Constant].
	Constants map[*Step]starlark.Value
	// Observed says whether the host wants events other than HookFailed.
	Observed bool
	// Outlined asks for at least those that are in the outline; see [Event.InOutline].
	Outlined bool
	// Stepper is nil unless a person goes through the run task by task.
	Stepper Stepper
	// Delegates says that the run's hosts are each a [Delegator].
	Delegates bool
	// Abandoned gives up a run that will not go on. Every branch walks as far as
	// its host lets it. Then each workflow that has begun, and would wait, undoes
	// and cleans up as if it had been cancelled.
	Abandoned bool
}

// Param returns the workflow's parameter of that name, or nil.
func (p *Plan) Param(name string) *Param {
	// Parameters come first among a workflow's names.
	if at, ok := p.Root.variables.index[name]; ok && at < len(p.Root.Workflow.Params) {
		return &p.Root.Workflow.Params[at]
	}
	return nil
}

// Admit checks supplied variables against the workflow's parameters, and
// converts them in place where a parameter asks for that.
func (p *Plan) Admit(supplied []value.Entry) error {
	var errs []error
	params := p.Root.Workflow.Params
	for i, entry := range supplied {
		err := CheckVariableName(entry.Key)
		if param := p.Param(entry.Key); param != nil {
			supplied[i].Value, err = param.Admit(entry.Value)
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("variable %s: %w", entry.Key, err))
		}
	}
	for i := range params {
		if params[i].Default == nil && !hasKey(supplied, params[i].Name) {
			errs = append(errs, fmt.Errorf("variable %s: %w", params[i].Name, params[i].missing()))
		}
	}
	return errors.Join(errs...)
}

// Run walks the plan on host.
func (p *Plan) Run(host Host, options Options) *Result {
	flow := p.Root
	state := &struct {
		run    run
		strand strand
		tasks  atomic.Int64
		result Result
	}{}
	s, r := &state.strand, &state.result
	state.run.Options, state.run.plan, state.run.keepsHistory = options, p, flow.Workflow.History
	s.run, s.host, s.log, s.tasks = &state.run, host, &r.log, &state.tasks
	_, state.run.recorded = host.(Recorder)
	state.run.version = versionOf(host)
	r.plan, r.log.room = p, len(p.Steps)/2

	r.variables = flow.newScope()
	for _, entry := range options.Variables {
		r.variables.set(entry.Key, entry.Value, false)
	}
	timeout := flow.Workflow.Timeout
	if options.Timeout > 0 {
		timeout = options.Timeout
	}
	e, output := s.flow(flow, r.variables, timeout)

	r.RunID, r.Status, r.Output, r.Usage, r.History = options.RunID, s.status(e), output, s.usage, state.run.history
	r.Undone = s.undone
	if r.Reason = s.reason(e); e == halted {
		r.Halt = s.halt
	}
	if s.first != nil {
		for d := range r.log.all(p) {
			if d.original {
				r.Errors = append(r.Errors, Fault{d.Path, d.Failure})
			}
		}
	}
	return r
}

func (s *Step) newScope() *scope {
	scope := newFlowScope(s.variables)
	for i := range s.Workflow.Params {
		scope.slots[i].value = s.Workflow.Params[i].Default
	}
	return scope
}

func (s *strand) status(e end) Status {
	if e != cancelled && e != waiting && s.first != nil {
		return Failed
	}
	return s.run.statusOf(e)
}

func (s *strand) reason(e end) string {
	switch s.run.statusOf(e) {
	case Cancelled:
		return "the run was cancelled"
	case Waiting:
		if s.parked != nil {
			return s.parked.Message
		}
		return "the run is waiting for an approval"
	case Failed:
		if s.halt.Path.Step.Parent == nil {
			return s.halt.Failure.Message
		}
		return fmt.Sprintf("step %s failed: %s", s.halt.Path, s.halt.Failure.Message)
	}
	return ""
}

// reasonValue is the reason as scripts see it: None if there is none.
func (s *strand) reasonValue(e end) starlark.Value {
	if text := s.reason(e); text != "" {
		return starlark.String(text)
	}
	return starlark.None
}

// nestedFlow runs a workflow as a step. A required parameter takes the outer
// variable of its name.
func (s *strand) nestedFlow(step *Step) end {
	if s.cancelled() {
		return cancelled // it has not begun, so there is nothing to clean up
	}
	input, failure := s.previousOutput()
	if failure != nil {
		return s.abort(step, failure)
	}
	inner := step.newScope()
	for i := range step.Workflow.Params {
		param := &step.Workflow.Params[i]
		var v starlark.Value
		var err error
		switch {
		case param.Name == VarInput && input != starlark.None:
			v = input
		case param.Name == VarInput || param.Default == nil:
			if v, err = force(s.scope.get(param.Name)); v == starlark.String("") && param.Default != nil {
				continue
			}
		default:
			continue
		}
		if err == nil && v == nil {
			err = param.missing()
		} else if err == nil {
			inner.slots[i].value, err = param.Admit(v)
		}
		if err != nil {
			return s.abortf(step, "variable %s: %w", param.Name, err)
		}
	}

	outer, before, first, worked := s.scope, s.standing, s.first, s.worked
	s.first = nil
	s.worked = false
	e, output := s.flow(step, inner, step.Workflow.Timeout)
	after := s.standing
	s.scope = outer
	s.standing = before
	if after.produced {
		s.give(output)
	} else if after.passedOn {
		s.passOn()
	}
	s.lastFailed = after.lastFailed
	s.worked = s.worked || worked
	if first != nil {
		s.first = first
	}
	return e
}

// flow runs a workflow, its undos, its cleanup and its hooks, and returns its output.
func (s *strand) flow(step *Step, variables *scope, timeout time.Duration) (e end, output starlark.Value) {
	s.scope = variables
	s.standing = standing{previous: starlark.None, lastFailed: s.lastFailed}
	outer := s.undoable
	s.undoable = nil
	if step.hasUndo {
		s.undoable = new(undoList)
	}
	if step.hooked {
		s.flowHook(step, OnWorkflowStart, value.Entry{Key: VarInput, Value: variables.get(VarInput)})
	}
	if timeout == 0 || s.run.Stepper != nil {
		e = s.sequence(step.Branches[0])
	} else if s.within(timeout, false, func() { e = s.sequence(step.Branches[0]) }) && e == cancelled {
		e = s.abort(step, &Failure{Kind: Permanent, Message: fmt.Sprintf("the workflow timed out after %s", timeout), Cause: context.DeadlineExceeded})
	}
	output, failure := s.previousOutput()
	if failure != nil && (e == goOn || e == finishedEarly) {
		e = s.abort(step, failure)
	}
	if e == halted || failure != nil {
		output = starlark.None
	}

	undoable := s.undoable.take()
	s.undoable = nil
	abandoned := e == waiting && s.run.Abandoned && (s.worked || step.Parent == nil)
	if len(undoable) > 0 && (e == halted || e == cancelled || abandoned) {
		e = s.undo(step, undoable, e)
	} else {
		outer.add(undoable...)
	}
	if (e != waiting || abandoned) && len(step.Branches[1]) > 0 {
		e = s.cleanup(step, e)
	}
	if (e != waiting || abandoned) && step.Workflow.Hooks[OnWorkflowComplete] != nil {
		s.within(step.Workflow.CleanupTimeout, true, func() {
			s.flowHook(step, OnWorkflowComplete,
				value.Entry{Key: "status", Value: starlark.String(s.status(e).String())},
				value.Entry{Key: "output", Value: output},
				value.Entry{Key: varFailureReason, Value: s.reasonValue(e)})
		})
	}
	s.undoable = outer
	return e, output
}

func (s *strand) within(limit time.Duration, detached bool, body func()) (timedOut bool) {
	outer := s.host
	defer func() { s.host = outer }()
	return outer.Within(limit, detached, func(inner Host) {
		s.host = inner
		body()
	})
}

// cleanup runs every cleanup step, whatever came of the run and of the steps
// before it. It returns how the workflow ends, given how its steps did.
func (s *strand) cleanup(step *Step, e end) end {
	before := *s
	given := &scope{parent: before.scope}
	given.set(varStatus, starlark.String(s.status(e).String()), true)
	if s.run.version >= UndoVersion {
		given.set(varFailureReason, s.reasonValue(e), true)
	}
	s.scope = &scope{parent: given}
	s.tasks, s.exhausted, s.halt = new(atomic.Int64), false, nil

	var halt *Fault
	var parked, pending bool
	limit := step.Workflow.CleanupTimeout
	timedOut := s.within(limit, true, func() {
		for _, cleaner := range step.Branches[1] {
			s.parked = nil
			ended := s.walk(cleaner)
			if halt == nil {
				halt = s.halt
			}
			pending = pending || ended == waiting && s.parked == nil
			parked = ended == waiting && s.parked != nil && !s.run.Abandoned
			if parked {
				return
			}
		}
	})
	switch {
	case parked:
	case pending:
		s.abortf(step, "cleanup cannot wait for an approval")
	case timedOut:
		s.abortf(step, "cleanup timed out after %s", limit)
	}
	if halt == nil {
		halt = s.halt
	}
	for _, at := range s.scope.used {
		before.scope.set(s.scope.names[at], s.scope.slots[at].value, s.scope.slots[at].automatic)
	}

	s.scope, s.tasks, s.halt, s.exhausted = before.scope, before.tasks, before.halt, s.exhausted || before.exhausted
	s.standing = before.standing
	if parked {
		return waiting
	}
	s.parked = before.parked
	if halt != nil && (e == goOn || e == finishedEarly) {
		s.halt, e = halt, halted
	}
	return e
}
