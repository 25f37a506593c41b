package run

import (
	"context"
	"sync"
	"time"

	"github.com/starflow-lang/starflow/builtins"
	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/tracing"
)

// A Feed gives the events of one run to the console, the observers, the watchers
// and the tracer, wherever the run takes place. It is safe for concurrent use.
type Feed struct {
	runtime  *builtins.Runtime
	hooks    *Hooks
	runID    string
	spans    *tracing.Run // nil unless the run is traced
	progress *Progress    // nil unless the run is watched
	watchers []func(*Event)
	result   Result // set by End

	mu    sync.Mutex // held while an event is told
	event *Event     // the latest, or nil
}

// NewFeed returns the feed of a run that is about to begin in another process.
// If it is traced, its span lies under that of ctx.
func (in *Instance) NewFeed(ctx context.Context, hooks *Hooks, start Start) *Feed {
	f := &Feed{}
	f.open(ctx, in, hooks, start)
	return f
}

func (f *Feed) open(ctx context.Context, in *Instance, hooks *Hooks, start Start) {
	f.runtime = in.Runtime
	f.hooks = hooks
	f.runID = start.RunID
	if len(hooks.Watchers) > 0 {
		f.progress = &Progress{RunID: start.RunID}
	}
	for _, begin := range hooks.Watchers {
		f.watchers = append(f.watchers, begin(f.progress))
	}
	if in.tracer != nil {
		f.spans = in.tracer.Begin(ctx, start.RunID, start.Plan.Root.Name)
	}
}

// attach connects the feed to a run in this process.
func (f *Feed) attach(launch *builtins.Launch) {
	launch.Emit = f.Tell
	launch.Ask = f.hooks.Asker(f.runID)
	if f.progress != nil {
		launch.Wrappers = append(launch.Wrappers, f.progress.newLane)
	}
	onCall := f.hooks.OnCall
	if f.spans != nil {
		onCall = f.spans.OnCall
	}
	if onCall != nil {
		launch.Wrappers = append(launch.Wrappers, func(inner engine.Runner) engine.Runner {
			return &contextRunner{inner, onCall}
		})
	}
}

// A contextRunner gives each call the context that onCall returns.
type contextRunner struct {
	engine.Runner
	onCall func(context.Context, *engine.Call) context.Context
}

func (r *contextRunner) Run(ctx context.Context, c *engine.Call) *engine.Outcome {
	return r.Runner.Run(r.onCall(ctx, c), c)
}

// wantsAll reports whether anyone needs more than the outline.
func (f *Feed) wantsAll() bool { return len(f.hooks.Observers) > 0 || f.spans != nil }

// Spans returns the run's spans, or nil if it is not traced.
func (f *Feed) Spans() *tracing.Run { return f.spans }

// Tell passes on something that is happening now. A hook's failure is also logged.
func (f *Feed) Tell(e *engine.Event) {
	if e.Kind == engine.HookFailed {
		fault := f.runtime.Describe(engine.Fault{Path: e.Path, Failure: e.Failure})
		text := "the hook " + e.Text + " failed: " + fault.Error()
		f.TellAt(time.Time{}, &engine.Event{Kind: engine.Logged, Path: e.Path, Level: "warn", Text: text})
	}
	f.TellAt(time.Time{}, e)
}

// TellAt passes on what happened at a given time, or with the zero time now.
func (f *Feed) TellAt(at time.Time, e *engine.Event) {
	if f.spans != nil {
		f.spans.Observe(e)
	}
	isLine := e.Kind == engine.Printed || e.Kind == engine.Logged
	watched := len(f.watchers) > 0 && e.InOutline()
	if !isLine && !watched && len(f.hooks.Observers) == 0 {
		return
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	if at.IsZero() {
		at = time.Now()
	}
	if f.event == nil {
		f.event = &Event{RunID: f.runID, Runtime: f.runtime}
	}
	f.event.Event = *e
	f.event.Sequence++
	f.event.Time = at
	if isLine {
		f.say(f.event)
	}
	for _, observe := range f.hooks.Observers {
		observe(f.event)
	}
	if watched {
		for _, watch := range f.watchers {
			watch(f.event)
		}
	}
}

func (f *Feed) say(line *Event) {
	switch {
	case f.hooks.Console != nil:
		f.hooks.Console(line)
	case line.Kind == engine.Printed:
		f.runtime.World.Printed(line.Text)
	default:
		f.runtime.World.Logged(line.Level, line.Text)
	}
}

// SetRunning notes the attempts that are under way in another process.
func (f *Feed) SetRunning(attempts []engine.Attempt) {
	if f.progress != nil {
		f.progress.setDistant(attempts)
	}
}

// End closes the feed with the result of the run, whose context is ctx.
func (f *Feed) End(ctx context.Context, result *engine.Result) *Result {
	f.SetRunning(nil)
	if f.spans != nil {
		f.spans.End(result)
	}
	f.result = Result{Result: result, Runtime: f.runtime, Cause: context.Cause(ctx)}
	return &f.result
}
