package engine

import (
	"errors"
	"fmt"
	"sync"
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
	// First, unless it is zero, parks a loop after so many items, if it has more. The loops
	// inside those items run whole.
	First int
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
	// Resumable says that the run can go on in another process. It then ends as
	// waiting at a sleep with more than LongestNap to go. Any other run sees out
	// every deadline.
	Resumable  bool
	LongestNap time.Duration
	// Abandoned gives up a run that will not go on. Every branch walks as far as
	// its host lets it. Then each workflow that has begun, and would wait, undoes
	// and cleans up as if it had been cancelled.
	Abandoned bool
}

// A run is what all the strands of one run share.
type run struct {
	Options
	plan     *Plan
	version  Version
	recorded bool // the run's hosts are each a [Recorder]

	keepsHistory bool
	historyLock  sync.Mutex
	history      []Attempt
}

func (r *run) init(plan *Plan, host Host, options Options) {
	r.Options = options
	r.plan = plan
	r.version = versionOf(host)
	_, r.recorded = host.(Recorder)
	r.keepsHistory = plan.Root.Workflow.History
}

func (r *run) remember(attempts ...Attempt) {
	r.historyLock.Lock()
	defer r.historyLock.Unlock()
	r.history = append(r.history, attempts...)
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
	for i, entry := range supplied {
		err := CheckVariableName(entry.Key)
		if param := p.Param(entry.Key); param != nil {
			supplied[i].Value, err = param.Admit(entry.Value)
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("variable %s: %w", entry.Key, err))
		}
	}
	for _, param := range p.Root.Workflow.Params {
		if param.Default == nil && !hasKey(supplied, param.Name) {
			errs = append(errs, fmt.Errorf("variable %s: %w", param.Name, param.missing()))
		}
	}
	return errors.Join(errs...)
}

// LockName returns the name of the lock that a run with these variables must hold, or "".
func (p *Plan) LockName(variables []value.Entry) (string, error) {
	lock := p.Root.Workflow.Lock
	if lock == nil {
		return "", nil
	}
	given := lockVariables{p.Root.newScope()}
	for _, entry := range variables {
		given.set(entry.Key, entry.Value, false)
	}
	name, err := lock.Render(given)
	if err == nil && name == "" {
		err = errors.New("its name is empty")
	}
	if err != nil {
		return "", fmt.Errorf("the workflow's lock %q: %w", lock.Source(), err)
	}
	return name, nil
}

// lockVariables are those with which a run begins.
type lockVariables struct{ *scope }

func (v lockVariables) Lookup(name string) (starlark.Value, error) { return v.get(name), nil }
func (v lockVariables) Names() []string                            { return v.visible(nil) }

// Run walks the plan on host.
func (p *Plan) Run(host Host, options Options) *Result {
	// One allocation holds all of a run's fixed state.
	state := &struct {
		run    run
		strand strand
		tasks  int64
		result Result
	}{}
	state.run.init(p, host, options)

	r := &state.result
	r.plan = p
	r.log.chunkSize = len(p.Steps) / 2
	r.variables = p.Root.newScope()
	for _, entry := range options.Variables {
		r.variables.set(entry.Key, entry.Value, false)
	}
	timeout := p.Root.Workflow.Timeout
	if options.Timeout > 0 {
		timeout = options.Timeout
	}

	s := &state.strand
	*s = strand{run: &state.run, host: host, log: &r.log, tasks: &state.tasks}
	e, output := s.flow(p.Root, r.variables, timeout)
	s.conclude(r, e, output)
	return r
}

// conclude fills in the result of a run whose workflow has ended.
func (s *strand) conclude(r *Result, e End, output starlark.Value) {
	r.RunID = s.run.RunID
	r.Status = s.status(e)
	r.Output = output
	r.Reason = s.reason(e)
	r.Usage = s.Usage
	r.Undone = s.Undone
	r.History = s.run.history
	if e == halted {
		r.Halt = s.Halt
	}
	if r.Status == Waiting {
		r.Parked = s.Parked
		if s.run.First > 0 { // Even one that waits before its loop has paused must not go on by itself.
			r.Parked = &Failure{Kind: Parked, Message: r.Reason}
		}
	}
	if s.First == nil {
		return
	}
	for entry := range r.Log() {
		if entry.Original {
			r.Errors = append(r.Errors, Fault{entry.Path, entry.Failure})
		}
	}
}

// statusOf is how a step that came to this end is reported.
func (r *run) statusOf(e End) Status {
	switch {
	case e == halted:
		return Failed
	case e == cancelled || e == waiting && r.Abandoned:
		return Cancelled
	case e == waiting:
		return Waiting
	}
	return Completed
}

// status is like statusOf, for a workflow. One that went on past a failure has failed.
func (s *strand) status(e End) Status {
	status := s.run.statusOf(e)
	if status == Completed && s.First != nil {
		return Failed
	}
	return status
}

// reason says why a workflow did not reach its end, or is "".
func (s *strand) reason(e End) string {
	switch s.run.statusOf(e) {
	case Cancelled:
		return "the run was cancelled"
	case Waiting:
		if s.Parked != nil {
			return s.Parked.Message
		}
		return s.waitingFor()
	case Failed:
		if s.Halt.Path.Step.Parent == nil {
			return s.Halt.Failure.Message
		}
		return fmt.Sprintf("step %s failed: %s", s.Halt.Path, s.Halt.Failure.Message)
	}
	return ""
}

// reasonValue is the reason as scripts see it: None if there is none.
func (s *strand) reasonValue(e End) starlark.Value {
	if text := s.reason(e); text != "" {
		return starlark.String(text)
	}
	return starlark.None
}
