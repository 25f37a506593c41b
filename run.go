package starflow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/starflow-lang/starflow/builtins"
	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/stdlib/agent"
	"github.com/starflow-lang/starflow/lang/value"
)

// ErrRefused is wrapped by the error of a run that did not begin, because of its
// inputs or of a fault that was found in its graph.
var ErrRefused = errors.New("the run was refused")

// refusal has the text of its cause.
type refusal struct{ error }

func (r refusal) Unwrap() []error { return []error{r.error, ErrRefused} }

// Run runs a workflow of the program until it ends, or until ctx does.
//
// The result is never nil. The error is nil if the run completed. Otherwise it
// wraps each step's error, and ctx's if the run was cancelled.
func (p *Program) Run(ctx context.Context, options ...RunOption) (*Result, error) {
	c := p.configure(options)
	if p.isolated != nil {
		return p.readyIsolated(ctx, c)()
	}
	launch, err := p.newLaunch(c)
	if err != nil {
		return p.refuse(err)
	}
	return p.run(ctx, c, launch)
}

// A Handle is a run in progress.
type Handle struct {
	id     string
	named  chan struct{} // closed once id is set
	cancel context.CancelFunc
	done   chan struct{}
	result *Result
	err    error
}

// Start is [Program.Run] in the background.
func (p *Program) Start(ctx context.Context, options ...RunOption) *Handle {
	h := &Handle{named: make(chan struct{}), done: make(chan struct{})}
	ctx, h.cancel = context.WithCancel(ctx)
	run := p.ready(ctx, p.configure(options), func(id string) {
		h.id = id
		close(h.named)
	})
	go func() {
		defer close(h.done)
		defer h.cancel()
		h.result, h.err = run()
	}()
	return h
}

// ready takes a run's inputs, and returns the rest of [Program.Run]. Unless they
// are refused, named gets the run's id.
func (p *Program) ready(ctx context.Context, c *runConfig, named func(runID string)) func() (*Result, error) {
	if p.isolated != nil {
		c.onStart = slices.Insert(slices.Clip(c.onStart), 0, func(run RunInfo) error {
			named(run.RunID)
			return nil
		})
		return p.readyIsolated(ctx, c)
	}
	launch, err := p.newLaunch(c)
	if err != nil {
		return func() (*Result, error) { return p.refuse(err) }
	}
	named(launch.Options.RunID)
	return func() (*Result, error) { return p.run(ctx, c, launch) }
}

// RunID returns the run's id, or "" if its inputs were refused.
func (h *Handle) RunID() string {
	select {
	case <-h.named:
	case <-h.done:
	}
	return h.id
}

// Cancel asks the run to stop. Its cleanup still runs.
func (h *Handle) Cancel() { h.cancel() }

// Done is closed once the run has ended.
func (h *Handle) Done() <-chan struct{} { return h.done }

// Wait waits for the run to end, and returns what [Program.Run] would.
func (h *Handle) Wait() (*Result, error) {
	<-h.done
	return h.result, h.err
}

func (p *Program) configure(options []RunOption) *runConfig {
	c := p.defaults
	for _, o := range options {
		o(&c)
	}
	return &c
}

// newLaunch makes every check that can be made before the first step.
func (p *Program) newLaunch(c *runConfig) (*builtins.Launch, error) {
	if p.inspection != nil {
		return nil, errors.New("a program that was compiled with Inspect cannot run")
	}
	request, err := p.request(c)
	if err != nil {
		return nil, err
	}
	step, err := p.flow(request.Flow)
	if err != nil {
		return nil, err
	}
	launch, err := p.runtime.NewLaunch(step, request.Variables)
	if err != nil {
		return nil, p.runtime.World.Secrets.MaskError(err)
	}
	launch.Options.RunID = cmp.Or(request.RunID, launch.Options.RunID)
	if faults := launch.Plan.Check(request.Variables); faults != nil {
		return nil, p.runtime.Annotate(faults)
	}
	return launch, nil
}

func (p *Program) sealVariables(given []map[string]any) (variables []value.Entry, err error) {
	if len(given) == 0 {
		return nil, nil
	}
	merged := given[0]
	if len(given) > 1 {
		merged = map[string]any{}
		for _, more := range given {
			maps.Copy(merged, more)
		}
	}
	sealer := value.Sealer{MaxSize: p.runtime.Instance.Limits().ValueSize}
	variables = make([]value.Entry, 0, len(merged))
	for name, v := range merged {
		converted, err := value.FromGo(v)
		if err == nil {
			converted, err = sealer.SealCopy(converted)
		}
		if err != nil {
			return nil, fmt.Errorf("variable %s: %w", name, err)
		}
		variables = append(variables, value.Entry{Key: name, Value: converted})
	}
	slices.SortFunc(variables, func(a, b value.Entry) int { return strings.Compare(a.Key, b.Key) })
	return variables, nil
}

func (p *Program) refuse(err error) (*Result, error) {
	return &Result{Status: Failed, FailureReason: err.Error()}, refusal{err}
}

func (p *Program) run(ctx context.Context, c *runConfig, launch *builtins.Launch) (*Result, error) {
	result, err := p.launch(ctx, c, launch, false)
	if err != nil {
		return p.refuse(err)
	}
	return result, result.Err()
}

func (p *Program) startedByScript(ctx context.Context, launch *builtins.Launch) (*engine.Result, error) {
	result, err := p.launch(ctx, &p.defaults, launch, true)
	if err != nil {
		return nil, err
	}
	return result.raw, nil
}

// launch is how every run happens. Its error says why one did not begin.
func (p *Program) launch(ctx context.Context, c *runConfig, launch *builtins.Launch, byScript bool) (*Result, error) {
	launch.Options.Timeout, launch.MaxParallel = c.timeout, c.maxParallel
	if launch.Budget = p.runtime.Budget; !byScript {
		launch.Budget = agent.NewBudget(c.maxTokens)
	}
	launch.Observer = p.observer(launch.Options.RunID, c.observers)
	if err := c.admit(RunInfo{RunID: launch.Options.RunID, Workflow: launch.Plan.Root.Name, ByScript: byScript}); err != nil {
		return nil, err
	}
	if c.relay != nil {
		if err := c.relay(launch, byScript); err != nil {
			return nil, err
		}
	}
	if p.cluster != nil {
		return p.runOnCluster(ctx, c, launch)
	}
	ctx, cancel, err := p.record(ctx, c, launch, byScript)
	defer cancel()
	if err != nil {
		return nil, err
	}
	p.watch(launch, c.watchers)
	return p.finish(ctx, c, p.tracer.Run(ctx, launch)), nil
}

func (c *runConfig) admit(run RunInfo) error {
	for _, f := range c.onStart {
		if err := f(run); err != nil {
			return err
		}
	}
	return nil
}

func (p *Program) finish(ctx context.Context, c *runConfig, raw *engine.Result) *Result {
	result := p.newResult(raw, context.Cause(ctx))
	for _, f := range c.onResult {
		f(result)
	}
	return result
}
