package starflow

import (
	"context"
	"errors"
	"time"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/builtins"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// An Option configures a program.
type Option interface{ apply(*config) }

type option func(*config)

func (o option) apply(c *config) { o(c) }

type config struct {
	ctx       context.Context
	limits    Limits
	grants    effect.Grants
	functions starlark.StringDict
	tolerance *script.Tolerance // set by Inspect
	network   networkConfig
	models    modelConfig
	trace     traceConfig
	remote    clusterConfig
	isolation *Isolation
	run       runConfig
	err       error

	// readModule is how load reads, if not in the granted files.
	readModule func(name string, limit int) ([]byte, error)
	// furnish, in an isolated program's child, adds the host's grants to a new runtime.
	furnish func(*builtins.Runtime)
}

func newConfig(options []Option) *config {
	c := &config{ctx: context.Background(), functions: starlark.StringDict{}}
	for _, o := range options {
		o.apply(c)
	}
	return c
}

// Func lets scripts call fn by name. fn is any Go function. It may take a
// [context.Context] first, which carries the run's values and cancellation, and
// may return an error last. Other arguments and results are converted, structs
// by their json tags; keyword arguments fill a last parameter that is a struct
// or a map. fn may be called from many goroutines at once.
//
// A panic is the calling step's error. A returned error is retried under the
// task's policy, unless it wraps one whose Retryable method says false; see [Permanent].
func Func(name string, fn any) Option {
	return option(func(c *config) {
		f, err := builtins.NewGoFunc(name, fn)
		c.functions[name], c.err = f, errors.Join(c.err, err)
	})
}

// RunID returns the id of the run whose task called a [Func], given that
// function's context. It is "" at a script's top level.
func RunID(ctx context.Context) string { return builtins.CallerIn(ctx).RunID }

// IdempotencyKey is like [RunID], for the task's ctx.idempotency_key: a text that
// is the same for every attempt at the task, also after a resume.
func IdempotencyKey(ctx context.Context) string { return builtins.CallerIn(ctx).IdempotencyKey }

// Permanent returns err marked as not worth retrying, or nil if err is nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanent{err}
}

type permanent struct{ error }

func (p permanent) Unwrap() error { return p.error }
func (permanent) Retryable() bool { return false }

// Limits bound what a script may use. A zero field keeps its default.
type Limits = script.Limits

// WithLimits changes the limits.
func WithLimits(limits Limits) Option { return option(func(c *config) { c.limits = limits }) }

// WithContext lets ctx cancel the script's top level, and any run that it starts.
func WithContext(ctx context.Context) Option { return option(func(c *config) { c.ctx = ctx }) }

// Print receives each line that the script prints. Without it, they are dropped.
// Its calls, and those of [Log], never overlap.
func Print(print func(line string)) Option { return option(func(c *config) { c.grants.Print = print }) }

// Log receives warnings, and the script's log lines. level is "debug", "info",
// "warn" or "error".
func Log(log func(level, message string)) Option {
	return option(func(c *config) { c.grants.Log = log })
}

// A RunOption configures one run. Given to [Compile], it is a default for every
// run, also for those that the script starts, which choose their own [Flow],
// [Input] and [Vars].
type RunOption func(*runConfig)

func (o RunOption) apply(c *config) { o(&c.run) }

type runConfig struct {
	flow        string
	variables   []map[string]any // later ones win
	timeout     time.Duration
	maxParallel int
	maxTokens   int
	observers   []func(Event)
	watchers    []func(*Progress) func(Event)
	onStart     []func(RunInfo) error
	onResult    []func(*Result)
	storeConfig

	// relay, in an isolated program's child, lets the parent refuse and follow a run.
	relay func(launch *builtins.Launch, byScript bool) error
}

// with appends to a list that other runs may share.
func with[T any](list []T, more T) []T { return append(list[:len(list):len(list)], more) }

// Flow chooses the workflow to run. The default is main, or else the only one.
func Flow(name string) RunOption { return func(c *runConfig) { c.flow = name } }

// Input gives the workflow its input.
func Input(input any) RunOption { return Vars(map[string]any{"input": input}) }

// Vars gives values to the workflow's variables.
func Vars(variables map[string]any) RunOption {
	return func(c *runConfig) { c.variables = with(c.variables, variables) }
}

// Timeout replaces the workflow's own timeout. Passing it halts the run as failed.
func Timeout(limit time.Duration) RunOption { return func(c *runConfig) { c.timeout = limit } }

// MaxParallel bounds how many tasks of a run, over all depths, run at once.
func MaxParallel(tasks int) RunOption { return func(c *runConfig) { c.maxParallel = tasks } }

// Observe has observer receive the run's events, one at a time. The run waits
// for it, so it should be quick.
func Observe(observer func(Event)) RunOption {
	return func(c *runConfig) { c.observers = with(c.observers, observer) }
}

// RunInfo describes a run that is about to begin.
type RunInfo struct {
	RunID string
	// Workflow is the name that the workflow was given, or "workflow".
	Workflow string
	// ByScript says that the script called start().
	ByScript bool
}

// OnStart has f called before the run's first step. If f returns an error, the
// run is refused with it.
func OnStart(f func(RunInfo) error) RunOption {
	return func(c *runConfig) { c.onStart = with(c.onStart, f) }
}

// OnResult has f called with the run's result. It is how a host learns of the
// runs that a script starts.
func OnResult(f func(*Result)) RunOption {
	return func(c *runConfig) { c.onResult = with(c.onResult, f) }
}
