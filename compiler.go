package starflow

import (
	"context"
	"errors"
	"slices"

	"github.com/starflow-lang/starflow/builtins"
	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/lang/value"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// NewCompiler returns what gives a cluster's worker its scripts. The options are
// the grants, functions and limits of every script that is sent to that worker.
// What scripts print and log goes to whoever follows their run.
func NewCompiler(options ...Option) (engine.Compiler, error) {
	c := newConfig(options)
	if err := c.inProcess(); err != nil {
		return nil, err
	}
	if c.isolation != nil {
		return nil, errIsolatedCluster
	}
	blank := c.newProgram("")
	defer blank.Close()
	return &compiler{slices.Clone(options), blank.runtime.World}, nil
}

type compiler struct {
	options []Option
	world   *effect.World // as a script finds it
}

// LookupEnv gives only what a script on this worker could have come by.
func (w *compiler) LookupEnv(name string) (string, bool) {
	if w.world.LookupEnv != nil {
		if text, set := w.world.LookupEnv(name); set {
			return text, true
		}
	}
	return w.world.Secrets.Lookup(name)
}

func (w *compiler) Compile(ctx context.Context, bundle *engine.Bundle) (engine.Compiled, error) {
	c := newConfig(w.options)
	if bundle.Confined {
		c.grants, c.network, c.models = effect.Grants{}, networkConfig{}, modelConfig{}
	}
	if bundle.MockModel {
		MockModel().apply(c)
	}
	c.limits = c.limits.OrDefaults()
	lower(&c.limits.Steps, bundle.Steps)
	lower(&c.limits.CallDepth, bundle.CallDepth)
	lower(&c.limits.ValueSize, bundle.ValueSize)
	c.grants.Print, c.grants.Log = nil, nil // the top level has said its lines where the run began
	c.readModule = effect.Pinned(bundle.Sources)
	main := bundle.Sources[0]
	p := c.newProgram(main.Name)
	world := p.runtime.World
	p.runtime.Start = func(context.Context, *builtins.Launch) (*engine.Result, error) {
		return nil, errors.New("a worker runs only declared workflows")
	}
	world.Tape = &effect.Tape{Readings: bundle.Readings, Replay: true}
	err := p.exec(ctx, main.Text)
	world.Tape = nil

	var step *builtins.Step
	if err == nil {
		p.runtime.Instance.Freeze()
		err = p.planMain()
	}
	if err == nil {
		step, err = p.flow(bundle.Flow)
	}
	if err != nil {
		p.Close()
		return nil, p.mask(err)
	}
	return compiled{p, step}, nil
}

func lower[T int | uint64](limit *T, asked T) {
	if asked > 0 {
		*limit = min(*limit, asked)
	}
}

type compiled struct {
	*Program
	step *builtins.Step
}

func (c compiled) Plan() *engine.Plan {
	plan, _ := c.step.Plan()
	return plan
}

func (c compiled) Limits() (tasks, valueSize int) {
	limits := c.runtime.Instance.Limits()
	return limits.Tasks, limits.ValueSize
}

func (c compiled) Secrets() *value.Secrets         { return &c.runtime.World.Secrets }
func (c compiled) RateLimits() []*engine.RateLimit { return c.runtime.RateLimits() }

func (c compiled) Serve(ctx context.Context, around *engine.Surroundings, body func(engine.Host)) {
	c.runtime.Serve(ctx, c.step, around, body)
}
