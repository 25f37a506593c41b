package run

import (
	"context"
	"errors"

	"github.com/starflow-lang/starflow/builtins"
	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/stdlib/agent"
	"github.com/starflow-lang/starflow/internal/stdlib/model"
	"github.com/starflow-lang/starflow/internal/transport"
	"github.com/starflow-lang/starflow/lang/value"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// A compiler gives a cluster's worker its scripts.
type compiler struct {
	settings Settings
	world    *effect.World // as a script finds it
}

// NewCompiler returns what loads, with these settings, every script that is sent to a worker.
func NewCompiler(settings Settings) transport.Compiler {
	// The top level has said its lines where the run began.
	settings.Grants.Print = nil
	settings.Grants.Log = nil
	settings.ByScript.OnStart = []func(Start) error{
		func(Start) error { return errors.New("a worker runs only declared workflows") },
	}
	world, _ := settings.newWorld()
	world.CloseResources()
	return &compiler{settings, world}
}

// LookupEnv gives only what a script on this worker could have come by.
func (c *compiler) LookupEnv(name string) (string, bool) {
	if c.world.LookupEnv != nil {
		if text, set := c.world.LookupEnv(name); set {
			return text, true
		}
	}
	return c.world.Secrets.Lookup(name)
}

func (c *compiler) Compile(ctx context.Context, bundle *transport.Bundle) (transport.Compiled, error) {
	tape := &effect.Tape{Readings: bundle.Readings, Replay: true}
	in, err := Load(ctx, c.narrowed(bundle), PinnedSource(bundle.Sources, tape))
	if err != nil {
		return nil, err
	}
	step, err := in.flow(bundle.Flow)
	if err != nil {
		in.Close()
		return nil, err
	}
	return compiled{in, step}, nil
}

// narrowed returns the worker's settings, less what the bundle gives up.
func (c *compiler) narrowed(bundle *transport.Bundle) *Settings {
	settings := c.settings
	if bundle.Confined {
		settings.Grants = effect.Grants{}
		settings.Network = Network{}
		settings.Models = Models{}
	}
	if bundle.MockModel {
		settings.Models.Given = model.Mock{}
	}
	settings.Limits = settings.Limits.OrDefaults()
	lower(&settings.Limits.Steps, bundle.Steps)
	lower(&settings.Limits.CallDepth, bundle.CallDepth)
	lower(&settings.Limits.ValueSize, bundle.ValueSize)
	return &settings
}

func lower[T int | uint64](limit *T, asked T) {
	if asked > 0 {
		*limit = min(*limit, asked)
	}
}

// compiled is a workflow whose walker is elsewhere, and whose calls run here.
type compiled struct {
	*Instance
	step *builtins.Step
}

func (c compiled) Plan() *engine.Plan {
	plan, _ := c.step.Plan()
	return plan
}

func (c compiled) Limits() (tasks, valueSize int) {
	limits := c.Runtime.Instance.Limits()
	return limits.Tasks, limits.ValueSize
}

func (c compiled) Secrets() *value.Secrets         { return &c.Runtime.World.Secrets }
func (c compiled) RateLimits() []*engine.RateLimit { return c.Runtime.RateLimits() }

// sharedByAgents is what the calls of one run on one worker know together.
type sharedByAgents struct {
	run   agent.Run
	cache agent.Cache
}

func (c compiled) Serve(ctx context.Context, around *transport.Surroundings, body func(engine.Host)) {
	launch := c.Runtime.UncheckedLaunch(c.step)
	launch.Budget = agent.SharedBudget(around.MaxTokens, around.MaxCost, around.Spend, around.Pay)
	shared, _ := around.Shared.LoadOrStore("agents", &sharedByAgents{
		cache: agent.Cache{Store: around.Replies, Age: around.CacheAge, Count: around.CountRequest},
	})
	launch.Agents = &shared.(*sharedByAgents).run
	launch.Cache = &shared.(*sharedByAgents).cache
	launch.Emit = func(e *engine.Event) {
		switch {
		case e.Kind == engine.Printed || e.Kind == engine.Logged:
			e.Text = c.Secrets().Mask(e.Text)
			around.Say(e)
		case around.Observe != nil:
			around.Observe(e)
		}
	}
	host := c.localHost(launch, 0)
	host.Serve(ctx, body)
}
