package starflow

import (
	"context"
	"errors"
	"reflect"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/builtins"
	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/isolate"
	"github.com/starflow-lang/starflow/internal/stdlib/model"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/lang/value"
)

// Isolation bounds the memory and the time of an isolated script. A zero field keeps its default.
type Isolation = isolate.Limits

// Isolated has the script parsed and run in child processes, one for each run in
// progress, so that nothing it does can exhaust or stall this one. A run that
// passes a limit is killed, and fails with an error that wraps [ErrLimit].
//
// The executable must call [ServeIsolated]. Functions, models, requests and
// observers still run in this process. [AllowCommands] is refused.
func Isolated(limits Isolation) Option { return option(func(c *config) { c.isolation = &limits }) }

// ServeIsolated belongs at the top of main, or of TestMain, in a program that
// uses [Isolated]. There it returns at once. In the child processes, which are
// the same executable, it runs scripts and never returns.
//
// To record isolated runs, pass what opens their store, such as journal.Reopen.
func ServeIsolated(stores ...func(address []byte) (engine.SharedStore, error)) {
	isolate.Serve(loadInChild, stores)
}

// errCannotIsolate is for what shares more with its host than can cross to a child.
var errCannotIsolate = errors.New("only Compile and Load can isolate a script: leave out Isolated")

// inProcess returns what is wrong with options for a script that runs in this process.
func (c *config) inProcess() error {
	if c.isolation != nil {
		return errors.Join(c.err, errCannotIsolate)
	}
	return c.err
}

// isolate is [Compile] for an isolated program, in the parent.
func (c *config) isolate(name string, src []byte) (*Program, error) {
	if c.grants.Commands {
		return nil, errors.New("an isolated script cannot be granted commands, as they would escape its limits: leave out AllowCommands, and run them from a Func")
	}
	if err := script.CheckSourceSize(name, len(src), c.limits.OrDefaults().SourceSize); err != nil {
		return nil, err
	}
	_, mocked := c.models.given.(model.Mock)
	s := isolate.Script{
		Name: name, Source: append([]byte(nil), src...), Limits: c.limits, Inspect: c.tolerance != nil,
		Mock: mocked && len(c.models.wrappers) == 0, TraceMessages: c.trace.messages,
	}
	host := &isolate.Host{Functions: map[string]*builtins.GoFunc{}, ReadModule: c.readModule, Spans: c.trace.provider}
	for name, f := range c.functions {
		host.Functions[name] = f.(*builtins.GoFunc)
	}
	c.trace.provider = nil // the child makes the spans, as it knows the secrets
	p := c.newProgram(name)
	host.World = p.runtime.World
	var err error
	if p.isolated, err = isolate.Load(c.ctx, *c.isolation, host, s, p.audience(c.ctx, &p.defaults)); p.isolated == nil {
		p.Close()
		return nil, err
	}
	return p, err
}

// readyIsolated takes a run's variables, and returns the rest of [Program.Run], in the parent.
func (p *Program) readyIsolated(ctx context.Context, c *runConfig) func() (*Result, error) {
	var variables []value.Entry
	var err error
	if c.resume == nil || len(c.variables) > len(p.defaults.variables) { // which the child refuses
		variables, err = p.sealVariables(c.variables)
	}
	return func() (result *Result, _ error) {
		if err == nil {
			c.onResult = with(c.onResult, func(r *Result) { result = r })
			err = p.isolated.Run(ctx, variables, p.audience(ctx, c))
		}
		if err != nil {
			return p.refuse(err)
		}
		return result, result.Err()
	}
}

// audience returns what has the runs of a child follow c.
func (p *Program) audience(ctx context.Context, c *runConfig) *isolate.Audience {
	a := &isolate.Audience{
		Settings: isolate.Settings{Flow: c.flow, Timeout: c.timeout, MaxParallel: c.maxParallel, MaxTokens: c.maxTokens, Notes: c.notes, Resumption: c.how},
		Store:    c.store, Observed: len(c.observers) > 0, Watched: len(c.watchers) > 0, Asks: c.ask != nil,
		End: func(raw *engine.Result) { p.finish(ctx, c, raw) },
	}
	if c.resume != nil {
		a.Settings.Resumes, a.Settings.RunID = true, *c.resume
	}
	a.Admit = func(runID, workflow string, byScript bool) error {
		return c.admit(RunInfo{RunID: runID, Workflow: workflow, ByScript: byScript})
	}
	a.Begin = func(runID string) *isolate.Follower {
		if c.store != nil {
			for _, f := range c.onRecorded {
				f(runID)
			}
		}
		launch := p.runtime.Bystander(runID)
		launch.Observer = p.observer(runID, c.observers)
		p.watch(launch, c.watchers)
		return &isolate.Follower{Observe: launch.Tell, Running: launch.HearRunning, Ask: c.asker(runID)}
	}
	return a
}

// inChild is an isolated program in its child, where it is an ordinary one.
type inChild struct{ *Program }

func loadInChild(ctx context.Context, guest *isolate.Guest, byScript *isolate.Run) (isolate.Program, error) {
	s := &guest.Script
	options := []Option{WithContext(ctx), WithLimits(s.Limits), asAsked(byScript), option(func(c *config) {
		c.functions, c.grants.Files, c.models.given, c.readModule = guest.Functions, guest.Files, guest.Model, guest.ReadModule
		c.trace, c.furnish = traceConfig{guest.Spans, s.TraceMessages}, guest.Furnish
	})}
	if s.Inspect {
		options = append(options, Inspect())
	}
	p, err := Compile(s.Name, s.Source, options...)
	if p == nil {
		return nil, err
	}
	return inChild{p}, err
}

// asAsked replaces a run's configuration with what the parent asks for.
func asAsked(run *isolate.Run) RunOption {
	return func(c *runConfig) {
		s := &run.Settings
		*c = runConfig{flow: s.Flow, timeout: s.Timeout, maxParallel: s.MaxParallel, maxTokens: s.MaxTokens, relay: run.Begin}
		c.store, c.notes, c.how, c.onRecorded = run.Store, s.Notes, s.Resumption, []func(string){run.Recorded}
		c.onResult = []func(*Result){func(r *Result) { run.End(r.raw) }}
		if s.Resumes {
			c.resume = &s.RunID
		}
		if run.Variables != nil {
			c.variables = []map[string]any{run.Variables}
		}
		if run.Ask != nil {
			c.ask = func(ctx context.Context, q Question) (*Answer, error) { return run.Ask(ctx, q.Path, q.Message) }
		}
	}
}

func (p inChild) Run(ctx context.Context, run *isolate.Run) error {
	_, err := p.Program.Run(ctx, asAsked(run))
	if refused, ok := err.(refusal); ok { //nolint:errorlint // not a refusal that a step wraps
		return refused.error
	}
	return nil
}

func (p inChild) Summary() isolate.Summary {
	summary := isolate.Summary{Flows: p.Flows(), HadEffects: p.HadEffects()}
	if at := p.Unfinished(); at != nil {
		summary.Unfinished = append(summary.Unfinished, at)
	}
	return summary
}

// What an isolated program asks its child, which alone has the script.
const (
	queryWorkflow uint8 = iota
	queryVar
	queryVars
	queryDrawing
	queryCheck
	queryDoubts
)

// query returns the child's answer as a T.
func query[T any](p *Program, q isolate.Query) (answer T, err error) {
	response, err := p.isolated.Ask(q)
	if err == nil {
		err = value.Into(response.Data, reflect.ValueOf(&answer).Elem())
	}
	return answer, err
}

func (p *Program) isolatedWorkflow(name string) (*Workflow, error) {
	w, err := query[*Workflow](p, isolate.Query{Kind: queryWorkflow, Flow: name})
	if err != nil {
		return nil, err
	}
	w.program, w.chosen = p, name
	for i := range w.Params {
		if len(w.Params[i].Choices) == 0 {
			w.Params[i].Choices = nil
		}
	}
	return w, nil
}

func (w *Workflow) isolatedVars(json string) (map[string]any, error) {
	parsed, err := query[map[string]starlark.Value](w.program, isolate.Query{Kind: queryVars, Flow: w.chosen, Text: json})
	if err != nil {
		return nil, err
	}
	variables := make(map[string]any, len(parsed))
	for name, v := range parsed {
		variables[name] = v
	}
	return variables, nil
}

func (p *Program) isolatedFaults(kind uint8, variables []value.Entry) ([]*Error, error) {
	data, err := isolate.Encode(value.Dict(variables...))
	if err != nil {
		return nil, err
	}
	response, err := p.isolated.Ask(isolate.Query{Kind: kind, Data: data})
	return response.Faults, err
}

func (p *Program) isolatedDoubts(variables map[string]any) []*Error {
	var names []value.Entry
	for name := range variables {
		names = append(names, value.Entry{Key: name, Value: starlark.None})
	}
	doubts, err := p.isolatedFaults(queryDoubts, names)
	if err != nil {
		return []*Error{{Message: err.Error(), Cause: err}}
	}
	return doubts
}

func (p inChild) Answer(q isolate.Query) (response isolate.Response, err error) {
	variables, err := isolate.DecodeVariables(q.Data)
	switch {
	case err != nil:
	case q.Kind == queryCheck:
		response.Faults, err = p.Check(variables)
	case q.Kind == queryDoubts:
		response.Faults = p.Doubts(variables)
	default:
		var answer any
		if answer, err = p.answerOfWorkflow(q); err == nil {
			response.Data, err = value.FromGo(answer)
		}
	}
	return response, err
}

func (p inChild) answerOfWorkflow(q isolate.Query) (any, error) {
	w, err := p.Workflow(q.Flow)
	switch {
	case err != nil:
		return nil, err
	case q.Kind == queryVar:
		return w.ParseVar(q.Name, q.Text)
	case q.Kind == queryVars:
		return w.ParseVars(q.Text)
	case q.Kind == queryDrawing:
		return w.Draw(q.Text, q.Width)
	}
	return w, nil
}
