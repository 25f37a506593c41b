package run

import (
	"context"
	"errors"
	"slices"

	"github.com/starflow-lang/starflow/builtins"
	"github.com/starflow-lang/starflow/internal/transport"
	"github.com/starflow-lang/starflow/lang/diag"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// A Cluster is the [Executor] for runs on workers elsewhere. The top level has
// run here, and each worker builds the same graph again from the bundle.
type Cluster struct {
	*Instance
	bundle transport.Bundle
}

func loadForCluster(ctx context.Context, given *Settings, source Source) (Executor, error) {
	settings := *given
	settings.mode = effect.Inspecting
	source.Tape = &effect.Tape{}
	in, err := Load(ctx, &settings, source)
	if err != nil {
		return nil, explainEffect(err)
	}
	bundle := transport.Bundle{
		Sources:   in.Sources(),
		Readings:  source.Tape.Readings,
		Confined:  settings.Confined,
		MockModel: settings.Models.Mocked(),
		Steps:     settings.Limits.Steps,
		CallDepth: settings.Limits.CallDepth,
		ValueSize: settings.Limits.ValueSize,
	}
	for i := range bundle.Sources {
		bundle.Sources[i].Text = slices.Clone(bundle.Sources[i].Text) // The host may reuse its buffer.
	}
	return &Cluster{in, bundle}, nil
}

// explainEffect rewords the error of a top level that had an effect, which a cluster does not allow.
func explainEffect(err error) error {
	faults, ok := errors.AsType[diag.List](err)
	if !ok || !errors.Is(err, effect.ErrInspecting) {
		return err
	}
	fault := faults[0]
	if _, started := errors.AsType[*builtins.Started](err); started {
		fault.Message = "only a declared workflow can run on many workers, and this script starts its own"
		fault.Hint = "name it main, and remove the call of start()"
	} else {
		fault.Message = "the top level has an effect here, and every worker would repeat it to build the graph"
		fault.Hint = "move it into a task"
	}
	return err
}

// Execute implements [Executor].
func (c *Cluster) Execute(ctx context.Context, options *Options) (*Result, error) {
	start, err := c.Submit(ctx, options)
	if err != nil {
		return nil, err
	}
	return c.follow(ctx, c.settings.Cluster, &options.Hooks, start)
}

// Submit begins a run, and does not wait for it.
func (c *Cluster) Submit(ctx context.Context, options *Options) (Start, error) {
	if options.Store != nil {
		return Start{}, errors.New("a cluster keeps its own record of a run: leave out WithStore")
	}
	if options.First > 0 {
		return Start{}, errors.New("a run on a cluster cannot be paused for a resume: leave out First")
	}
	j, err := c.prepare(options)
	if err != nil {
		return Start{}, err
	}
	if j.launch.Plan.Root.Workflow.Lock != nil || options.Key != "" {
		return Start{}, errors.New("a workflow's lock and a run's key belong to one machine's store, and a cluster has none")
	}
	if err := options.Admit(j.start()); err != nil {
		return Start{}, err
	}
	sent := &transport.Job{
		Bundle:      c.bundle,
		Plan:        j.launch.Plan,
		Options:     j.walk,
		MaxParallel: options.MaxParallel,
		MaxTokens:   options.MaxTokens,
		MaxCost:     options.MaxCost,
		CacheAge:    options.CacheAge,
		Secrets:     &c.Runtime.World.Secrets,
	}
	sent.Bundle.Flow = options.Flow
	sent.Bundle.Fingerprint = j.launch.Plan.Fingerprint()
	sent.Options.Observed = len(options.Observers) > 0
	return j.start(), c.settings.Cluster.Start(ctx, sent)
}

// Follow waits for a run that was begun on a cluster, by this process or another.
func Follow(
	ctx context.Context, settings *Settings, cluster transport.Cluster, runID string, hooks *Hooks,
) (*Result, error) {
	sources, err := cluster.Sources(runID)
	if err != nil {
		return nil, err
	}
	in := NewInstance(settings, Source{})
	defer in.Close()
	for _, source := range sources {
		_, _ = in.Runtime.Instance.Parse(source.Name, source.Text) // Errors show its lines.
	}
	return in.follow(ctx, cluster, hooks, Start{RunID: runID})
}

func (in *Instance) follow(ctx context.Context, cluster transport.Cluster, hooks *Hooks, start Start) (*Result, error) {
	feed := in.NewFeed(ctx, hooks, start)
	result, err := cluster.Follow(ctx, start.RunID, &transport.Audience{
		Observe: feed.Tell,
		Running: feed.SetRunning,
		Ask:     hooks.Asker(start.RunID),
		Say: func(level, text string) {
			if level == "" {
				in.Runtime.World.Printed(text)
			} else {
				in.Runtime.World.Logged(level, text)
			}
		},
	})
	if err != nil {
		return nil, err
	}
	return feed.End(ctx, result), nil
}
