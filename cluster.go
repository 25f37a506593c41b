package starflow

import (
	"context"
	"errors"
	"slices"

	"github.com/starflow-lang/starflow/builtins"
	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/stdlib/model"
	"github.com/starflow-lang/starflow/lang/diag"
	"github.com/starflow-lang/starflow/lang/value"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// A Cluster runs workflows on workers elsewhere. Package engine/temporal has one.
type Cluster = engine.Cluster

var errIsolatedCluster = errors.New("a cluster runs scripts in its workers' own processes: leave out Isolated")

type clusterConfig struct {
	cluster  Cluster
	confined bool
}

// OnCluster has the program's runs take place on the workers of a cluster.
//
// The script's top level runs here, and again on each worker, so it may have no
// effects and start no run. What it reads of files, the environment and the clock
// is read here, under this program's grants, and goes to the workers with its
// sources. Tasks get only what the workers grant; [MockModel] applies there too,
// and of each limit the lower one.
//
// A run that can go on only after an approval returns as [Waiting], and stays
// open on the cluster: see [Follow].
func OnCluster(cluster Cluster) Option { return option(func(c *config) { c.remote.cluster = cluster }) }

// Confined, with [OnCluster], gives up all that the workers grant, apart from their functions.
func Confined() Option { return option(func(c *config) { c.remote.confined = true }) }

// Submit begins a run on the program's cluster, and returns its id without
// waiting. Its error wraps [ErrRefused].
func (p *Program) Submit(ctx context.Context, options ...RunOption) (runID string, err error) {
	c := p.configure(options)
	launch, err := p.newLaunch(c)
	if err == nil && p.cluster == nil {
		err = errors.New("Submit needs a program that was compiled with OnCluster")
	}
	if err == nil {
		err = p.submit(ctx, c, launch)
	}
	if err != nil {
		return "", refusal{err}
	}
	return launch.Options.RunID, nil
}

// Follow waits for a run that was begun on a cluster, as [Program.Run] does, and
// cancels it if ctx ends. Of the options, those that print, observe and ask apply.
func Follow(ctx context.Context, cluster Cluster, runID string, options ...Option) (*Result, error) {
	c := newConfig(options)
	p := c.newProgram("")
	defer p.Close()
	sources, err := cluster.Sources(runID)
	if err = errors.Join(c.err, err); err != nil {
		return p.refuse(err)
	}
	for _, source := range sources {
		_, _ = p.runtime.Instance.Parse(source.Name, source.Text) // for the lines that errors show
	}
	launch := p.runtime.Bystander(runID)
	launch.Observer = p.observer(runID, c.run.observers)
	p.watch(launch, c.run.watchers)
	result, err := p.follow(ctx, cluster, &c.run, launch)
	if err != nil {
		return p.refuse(err)
	}
	return result, result.Err()
}

// A pinned program is one whose graph can be built again on a cluster.
type pinned struct {
	Cluster
	bundle engine.Bundle
}

// pin runs a top level that is also to run on a cluster.
func (p *Program) pin(c *config, src []byte) error {
	world, tape := p.runtime.World, &effect.Tape{}
	world.Mode, world.Tape = effect.Inspecting, tape
	err := p.exec(c.ctx, src)
	if faults, ok := errors.AsType[diag.List](err); ok && errors.Is(err, effect.ErrInspecting) {
		faults[0].Message, faults[0].Hint = "the top level has an effect here, and every worker would repeat it to build the graph", "move it into a task"
		if _, started := errors.AsType[*builtins.Started](err); started {
			faults[0].Message, faults[0].Hint = "only a declared workflow can run on many workers, and this script starts its own", "name it main, and remove the call of start()"
		}
	}
	_, mocked := c.models.given.(model.Mock)
	p.cluster = &pinned{c.remote.cluster, engine.Bundle{
		Readings: tape.Readings, Confined: c.remote.confined, MockModel: mocked,
		Steps: c.limits.Steps, CallDepth: c.limits.CallDepth, ValueSize: c.limits.ValueSize,
	}}
	for _, source := range p.runtime.Instance.Sources() {
		p.cluster.bundle.Sources = append(p.cluster.bundle.Sources, engine.Source{Name: source.Name, Text: slices.Clone(source.Text)})
	}
	return err
}

func (p *Program) submit(ctx context.Context, c *runConfig, launch *builtins.Launch) error {
	if c.store != nil {
		return errors.New("a cluster keeps its own record of a run: leave out WithStore")
	}
	job := &engine.Job{
		Bundle: p.cluster.bundle, Plan: launch.Plan, Options: launch.Options,
		MaxParallel: c.maxParallel, MaxTokens: c.maxTokens, Secrets: &p.runtime.World.Secrets,
	}
	job.Bundle.Flow, job.Bundle.Fingerprint = c.flow, launch.Plan.Fingerprint()
	job.Options.Timeout, job.Options.Observed = c.timeout, len(c.observers) > 0
	return p.cluster.Start(ctx, job)
}

// runOnCluster is the rest of [Program.launch] for a pinned program.
func (p *Program) runOnCluster(ctx context.Context, c *runConfig, launch *builtins.Launch) (*Result, error) {
	if err := p.submit(ctx, c, launch); err != nil {
		return nil, err
	}
	p.watch(launch, c.watchers)
	return p.follow(ctx, p.cluster, c, launch)
}

func (p *Program) follow(ctx context.Context, cluster Cluster, c *runConfig, launch *builtins.Launch) (*Result, error) {
	launch.Ask = c.asker(launch.Options.RunID)
	raw, err := launch.Follow(ctx, cluster)
	if err != nil {
		return nil, err
	}
	return p.finish(ctx, c, raw), nil
}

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
