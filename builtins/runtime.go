package builtins

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"sync"
	"time"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/stdlib/agent"
	"github.com/starflow-lang/starflow/internal/stdlib/model"
	"github.com/starflow-lang/starflow/lang/diag"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/lang/value"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// A Runtime runs the workflows of one script instance.
type Runtime struct {
	Instance *script.Instance
	World    *effect.World
	// Start runs what a script's start() asks for. It is the host's chance to
	// add its own settings to the launch before it calls Run.
	Start func(context.Context, *Launch) (*engine.Result, error)
	// Budget bounds the tokens of the top level, unless it is nil.
	Budget *agent.Budget

	runners    sync.Pool
	rateLimits []*engine.RateLimit
}

// A Launch is one run of a step.
type Launch struct {
	Step *Step
	// Plan is Step's plan, which has admitted Options.Variables.
	Plan        *engine.Plan
	Options     engine.Options
	MaxParallel int
	Budget      *agent.Budget // or nil
	// Observer, which may be nil, receives events from many goroutines.
	Observer func(*engine.Event)
	// Outliner is like Observer, for the events of the outline alone, which cost far less.
	Outliner func(*engine.Event)
	// Wrappers enclose each strand's runner, the last one outermost.
	Wrappers []func(engine.Runner) engine.Runner
	// Recording, unless it is nil, records the run, which ends it.
	Recording engine.Recording
	// Ask answers approvals. It may be nil.
	Ask Asker

	runtime    *Runtime
	sealer     value.Sealer
	activities *Activities     // nil unless it is tracked
	mocks      map[string]code // by the name of a task
}

// NewLaunch readies a run of step with sealed variables. Its error says what is
// wrong with the graph or the variables.
func (rt *Runtime) NewLaunch(step *Step, variables []value.Entry) (*Launch, error) {
	plan, faults := step.Plan()
	if faults != nil {
		return nil, rt.Annotate(faults)
	}
	if err := plan.Admit(variables); err != nil {
		return nil, err
	}
	limits := rt.Instance.Limits()
	return &Launch{Step: step, Plan: plan, runtime: rt, sealer: value.Sealer{MaxSize: limits.ValueSize}, Options: engine.Options{
		RunID: newRunID(), Variables: variables, MaxTasks: limits.Tasks, MaxValueSize: limits.ValueSize,
	}}, nil
}

// Annotate returns a copy of faults with their source lines.
func (rt *Runtime) Annotate(faults diag.List) diag.List {
	annotated := make(diag.List, len(faults))
	for i, fault := range faults {
		annotated[i] = rt.Instance.Annotate(new(*fault))
	}
	return annotated
}

// newRunID returns an id that sorts by the second in which it was made.
func newRunID() string {
	var id [10]byte
	binary.BigEndian.PutUint64(id[2:], rand.Uint64())
	binary.BigEndian.PutUint32(id[:], uint32(time.Now().Unix()))
	return hex.EncodeToString(id[:])
}

// Run runs the launch in this process.
func (l *Launch) Run(ctx context.Context) (result *engine.Result) {
	l.Options.Observed, l.Options.Outlined = l.Observer != nil, l.Outliner != nil
	l.local().Serve(ctx, func(host engine.Host) { result = l.walk(host) })
	if l.Plan.Root.Workflow.History {
		l.Step.history.Store(&result.History)
	}
	return result
}

func (l *Launch) local() *engine.Local {
	local := &engine.Local{Clock: l.runtime.World.Clock, NewRunner: l.NewRunner, Observer: l.observe, MaxParallel: l.MaxParallel}
	if _, offline := l.runtime.World.Model.(model.Offline); offline {
		local.Exempt = hasAgentsLimit
	}
	return local
}

func (l *Launch) observe(e *engine.Event) {
	if e.Kind == engine.HookFailed {
		fault := l.runtime.Describe(engine.Fault{Path: e.Path, Failure: e.Failure})
		l.runtime.World.Logged("warn", "the hook "+e.Text+" failed: "+fault.Error())
	}
	l.Tell(e)
}

// Tell gives an event to the launch's observers.
func (l *Launch) Tell(e *engine.Event) {
	if l.Observer != nil {
		l.Observer(e)
	}
	if l.Outliner != nil && e.InOutline() {
		l.Outliner(e)
	}
}

// Describe returns a run's fault as a masked diagnostic.
func (rt *Runtime) Describe(fault engine.Fault) *diag.Error {
	failure := fault.Failure
	described := &diag.Error{
		Pos: failure.Pos, Message: rt.World.Secrets.Mask(failure.Message), Hint: failure.Hint, Source: failure.Source,
		Step: fault.Path.String(), Callers: failure.Callers, Cause: failure.Cause,
	}
	if !described.Pos.Known() {
		described.Pos = fault.Path.Step.Pos
	}
	return rt.Instance.Annotate(described)
}

// TopLevel runs work on a thread that ctx cancels, as the top level of a file
// runs: outside any task, and free to start runs.
func (rt *Runtime) TopLevel(ctx context.Context, work func(*script.Thread)) {
	r := rt.newRunner()
	defer r.Close()
	r.thread.Bind(ctx)
	r.thread.Enter()
	defer r.thread.Leave()
	work(r.thread)
}

// sealCopy returns how a builtin admits an argument that its caller keeps.
func sealCopy(t *script.Thread) func(starlark.Value) (starlark.Value, error) {
	return (&value.Sealer{MaxSize: t.Instance().Limits().ValueSize}).SealCopy
}
