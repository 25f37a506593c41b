package builtins

import (
	"context"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/stdlib/agent"
	"github.com/starflow-lang/starflow/lang/value"
)

// RateLimits lists those that a top level with a tape made, in order.
func (rt *Runtime) RateLimits() []*engine.RateLimit { return rt.rateLimits }

// Serve gives body a host for calls of a run whose walker is elsewhere.
func (rt *Runtime) Serve(ctx context.Context, step *Step, around *engine.Surroundings, body func(engine.Host)) {
	plan, _ := step.Plan()
	l := &Launch{
		Step: step, Plan: plan, Observer: around.Observe, Budget: agent.SharedBudget(around.MaxTokens, around.Spend),
		runtime: rt, sealer: value.Sealer{MaxSize: rt.Instance.Limits().ValueSize},
	}
	l.Wrappers = append(l.Wrappers, func(inner engine.Runner) engine.Runner {
		inner.(*runner).env.Say = around.Say
		return heardRunner{inner.(*runner)}
	})
	l.local().Serve(ctx, body)
}

// A heardRunner is one whose prints go to its run, and not to the host's console.
type heardRunner struct{ *runner }

func (r heardRunner) Close() {
	r.env.Say = nil
	r.runner.Close()
}

// Bystander returns a launch that runs nothing, for following a run elsewhere.
func (rt *Runtime) Bystander(runID string) *Launch {
	return &Launch{runtime: rt, Options: engine.Options{RunID: runID}}
}

// HearRunning notes the attempts that are under way in a run elsewhere.
func (l *Launch) HearRunning(attempts []engine.Attempt) {
	if l.activities != nil {
		l.activities.hear(attempts)
	}
}

// Follow is [Launch.Run] for a run that a cluster has begun.
func (l *Launch) Follow(ctx context.Context, cluster engine.Cluster) (*engine.Result, error) {
	world := l.runtime.World
	audience := &engine.Audience{Observe: l.observe, Ask: l.Ask, Running: l.HearRunning, Say: func(level, text string) {
		if level == "" {
			world.Printed(text)
		} else {
			world.Logged(level, text)
		}
	}}
	return cluster.Follow(ctx, l.Options.RunID, audience)
}
