package starflow

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/starflow-lang/starflow/builtins"
	"github.com/starflow-lang/starflow/engine"
)

// A Store records runs. Package engine/journal has one.
type Store = engine.Store

// storeConfig is how a run is recorded, resumed and approved.
type storeConfig struct {
	store      Store
	notes      map[string]string
	resume     *string // the run to go on with
	how        engine.Resumption
	onRecorded []func(runID string)
	ask        func(context.Context, Question) (*Answer, error)
}

// WithStore records the run, so that [Resume] can go on with it after a crash,
// a cancellation, a failure or an approval. A nil store records nothing.
func WithStore(store Store) RunOption { return func(c *runConfig) { c.store = store } }

// Note keeps a text of the host's own with a recorded run.
func Note(key, text string) RunOption {
	return func(c *runConfig) {
		notes := make(map[string]string, len(c.notes)+1)
		maps.Copy(notes, c.notes)
		notes[key], c.notes = text, notes
	}
}

// OnRecorded has f called once the store has the run, so that other processes
// can find it, and before its first step.
func OnRecorded(f func(runID string)) RunOption {
	return func(c *runConfig) { c.onRecorded = with(c.onRecorded, f) }
}

// Resume goes on with a run of the store, with the workflow and the variables
// that it had. Tasks that finished do not run again, and the task that halted
// the run gets fresh retries.
//
// The run is refused if another process holds it, if a source has changed or
// cleanup has run (see [Force]), or if a task that allows no retries was cut
// off (see [Rerun] and [Skip]).
func Resume(runID string) RunOption { return func(c *runConfig) { c.resume = &runID } }

// RetryFailed has [Resume] also run the failures that were continued past, and
// then each task that read a value which has changed as a result.
func RetryFailed() RunOption { return func(c *runConfig) { c.how.RetryFailed = true } }

// Force has [Resume] go on though the script, a module or a loop's file has
// changed, or cleanup has run. Tasks at the same path keep their results.
func Force() RunOption { return func(c *runConfig) { c.how.Force = true } }

// Rerun has [Resume] run the tasks at these paths again.
func Rerun(paths ...string) RunOption {
	return func(c *runConfig) { c.how.Rerun = slices.Concat(c.how.Rerun, paths) }
}

// Skip has [Resume] take the tasks at these paths as done by hand, with the output None.
func Skip(paths ...string) RunOption {
	return func(c *runConfig) { c.how.Skip = slices.Concat(c.how.Skip, paths) }
}

// A Question is an approval that a run has reached. Secrets are masked in it.
type Question struct {
	RunID, Path, Message string
}

// An Answer settles an approval.
type Answer = engine.Answer

// Ask has ask answer each approval that the run reaches. It may be called from
// many goroutines at once, and should return when ctx ends. With a nil answer,
// as without Ask, the run ends as [Waiting].
func Ask(ask func(ctx context.Context, question Question) (*Answer, error)) RunOption {
	return func(c *runConfig) { c.ask = ask }
}

func (c *storeConfig) asker(runID string) builtins.Asker {
	if c.ask == nil {
		return nil
	}
	ask := c.ask
	return func(ctx context.Context, path, message string) (*Answer, error) {
		given, err := ask(ctx, Question{runID, path, message})
		if given == nil {
			return nil, err
		}
		answer := *given
		if answer.At.IsZero() {
			answer.At = time.Now()
		}
		return &answer, err
	}
}

func (p *Program) secretSource() engine.SecretSource {
	return engine.SecretSource{Known: &p.runtime.World.Secrets, LookupEnv: p.runtime.World.LookupEnv}
}

// request returns what the run is to do: what c asks for, or on a resume what
// was asked at first. Its RunID is "" for a new run.
func (p *Program) request(c *runConfig) (engine.Request, error) {
	switch {
	case c.resume == nil && (c.how.RetryFailed || c.how.Force || len(c.how.Rerun)+len(c.how.Skip) > 0):
		return engine.Request{}, errors.New("RetryFailed, Force, Rerun and Skip need Resume, with the id of a run")
	case c.resume == nil:
		variables, err := p.sealVariables(c.variables)
		return engine.Request{Flow: c.flow, Variables: variables}, err
	case c.store == nil:
		return engine.Request{}, errors.New("Resume needs WithStore")
	case len(c.variables) > len(p.defaults.variables):
		return engine.Request{}, errors.New("a resumed run keeps its variables: leave out Input and Vars")
	}
	request, err := c.store.Recall(*c.resume, p.secretSource())
	if err != nil {
		return engine.Request{}, err
	}
	c.flow = request.Flow
	return *request, nil
}

// record has the store, if there is one, record the launch. The context that it
// returns also ends when another process cancels the run.
func (p *Program) record(ctx context.Context, c *runConfig, launch *builtins.Launch, byScript bool) (context.Context, context.CancelFunc, error) {
	if launch.Ask = c.asker(launch.Options.RunID); c.store == nil {
		return ctx, func() {}, nil
	}
	ctx, cancel := context.WithCancel(ctx)
	setup := &engine.Setup{
		Plan: launch.Plan, Options: &launch.Options, Flow: c.flow, ByScript: byScript,
		Notes: c.notes, Secrets: p.secretSource(), Cancel: cancel,
		Files: p.runtime.World.Files, Say: func(m string) { p.runtime.World.Logged("info", m) },
	}
	code := builtins.DigestCode(p.runtime.Instance, launch.Plan, "")
	setup.Code, setup.Syntax = code.Steps, code.Syntax
	for _, source := range p.runtime.Instance.Sources() {
		setup.Sources = append(setup.Sources, engine.Source{Name: source.Name, Text: source.Text})
	}
	var err error
	if c.resume == nil || byScript {
		launch.Recording, err = c.store.Begin(setup)
	} else {
		launch.Recording, err = c.store.Resume(setup, c.how)
	}
	if err != nil {
		return ctx, cancel, setup.Secrets.Known.MaskError(err)
	}
	launch.Budget.Charge(launch.Recording.Spent().TotalTokens)
	for _, f := range c.onRecorded {
		f(launch.Options.RunID)
	}
	return ctx, cancel, nil
}

// Keep has [Resume] keep the results of the tasks at these paths, though they
// were edited or are in doubt.
func Keep(paths ...string) RunOption {
	return func(c *runConfig) { c.how.Keep = slices.Concat(c.how.Keep, paths) }
}
