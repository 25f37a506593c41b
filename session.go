package starflow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/builtins"
	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/draw"
	"github.com/starflow-lang/starflow/internal/help"
	"github.com/starflow-lang/starflow/internal/lang/layout"
	"github.com/starflow-lang/starflow/internal/show"
	"github.com/starflow-lang/starflow/lang/diag"
	"github.com/starflow-lang/starflow/lang/script"
)

// A Session runs a script entry by entry, as package repl does for a prompt. Its
// globals are never frozen, and a function sees their latest definitions. The
// text that it returns has its secrets masked, and is safe for a terminal.
//
// Apart from Hurry, its methods are for one goroutine at a time.
type Session struct {
	// Width is the columns of the terminal, to which text is fitted and large
	// values are cut. With zero, values are shown whole.
	Width int

	program *Program
	names   *script.Namespace
	recent  []*engine.Result // the last few runs, so that their results can be summed up
	stepper engine.Stepper   // nil outside Step
	hurry   atomic.Pointer[func()]
}

// NewSession returns a session in which nothing is defined yet. Close it when done.
func NewSession(options ...Option) (*Session, error) {
	c := newConfig(options)
	if err := c.inProcess(); err != nil {
		return nil, err
	}
	s := &Session{}
	if !c.functions.Has("help") {
		c.functions["help"] = help.Func(func() int { return s.Width })
	}
	s.program = c.newProgram("<repl>")
	s.program.runtime.Start = s.start
	s.names = s.program.runtime.Instance.NewNamespace()
	return s, nil
}

// Close releases what the session has opened and kept.
func (s *Session) Close() { s.program.Close() }

// Eval runs an entry, which starts at the given line of the input, or with 0
// after the entry before. If it ends in an expression that is not None, that
// becomes the global _, and is shown: a step as its tree, a result as a summary.
// If ctx cancels a run, its result is shown, along with the error.
func (s *Session) Eval(ctx context.Context, entry string, line int) (shown string, err error) {
	replaced := map[string]*starlark.Function{}
	if s.Width > 0 {
		s.names.Replaced = func(name string, old *starlark.Function) { replaced[name] = cmp.Or(replaced[name], old) }
		defer func() { s.names.Replaced = nil }()
	}
	shown, err = s.evaluate(ctx, func(t *script.Thread) (starlark.Value, error) { return s.names.Eval(t, entry, line) })
	for _, name := range slices.Sorted(maps.Keys(replaced)) {
		s.noteHolders(name, replaced[name])
	}
	return shown, err
}

// noteHolders says which steps go on running a function that has been defined anew.
func (s *Session) noteHolders(name string, old *starlark.Function) {
	var holders []string
	for global, v := range s.names.Globals() {
		if step, ok := v.(*builtins.Step); ok && global != "_" && name == old.Name() && step.Holds(old) {
			holders = append(holders, global)
		}
	}
	if slices.Sort(holders); holders != nil {
		s.program.runtime.World.Logged("info", fmt.Sprintf("the old %s stays in %s until you build that again", name, layout.Cut(strings.Join(holders, ", "), 60)))
	}
}

// Load runs the top level of a file as if it were typed. It returns the names
// of the workflows that the session then has.
func (s *Session) Load(ctx context.Context, name string) (workflows []string, err error) {
	err = s.enter(ctx, func(t *script.Thread) error { return s.names.Load(t, name) })
	flows := Program{globals: s.names.Globals()}
	return slices.DeleteFunc(flows.Flows(), func(name string) bool { return name == "_" }), err
}

// Draw draws the step that an expression gives, in a format of [Workflow.Draw].
func (s *Session) Draw(ctx context.Context, expression, format string) (drawing string, err error) {
	err = s.enter(ctx, func(t *script.Thread) error {
		v, err := s.names.Eval(t, expression, 0)
		if err != nil {
			return err
		}
		step, err := builtins.AsStep(t, v)
		if err == nil {
			drawing, err = s.draw(step, format)
		}
		return err
	})
	return drawing, err
}

// Names lists in order the fields and methods of a dotted name such as
// "flow.start", or for "" the globals. It runs no code.
func (s *Session) Names(of string) (names []string) {
	if of == "" {
		names = s.names.Names()
	} else if holder, ok := s.find(of).(starlark.HasAttrs); ok {
		names = holder.AttrNames()
	} else if s.names.Get(of) == nil {
		names = help.Members(of) // a parameter named after its type, such as ctx
	}
	return slices.Sorted(slices.Values(names))
}

// Keywords lists the parameters that the function with a dotted name takes by name.
func (s *Session) Keywords(of string) []string { return help.Keywords(s.find(of)) }

// Mask returns text with the session's secrets hidden.
func (s *Session) Mask(text string) string { return s.program.runtime.World.Secrets.Mask(text) }

// Hurry kills the cancelled commands of the current entry, without their time to exit.
func (s *Session) Hurry() {
	if hurry := s.hurry.Load(); hurry != nil {
		(*hurry)()
	}
}

// find returns the value of a dotted name, or nil.
func (s *Session) find(dotted string) (v starlark.Value) {
	var raised error
	defer script.CatchRaised(&raised) // a ctx that has been kept has no fields
	first, rest, more := strings.Cut(dotted, ".")
	found := s.names.Get(first)
	for more {
		holder, ok := found.(starlark.HasAttrs)
		if !ok {
			return nil
		}
		first, rest, more = strings.Cut(rest, ".")
		found, _ = holder.Attr(first)
	}
	return found
}

// enter runs work at the top level. Its error is fit to be shown.
func (s *Session) enter(ctx context.Context, work func(*script.Thread) error) (err error) {
	runtime, hurry := s.program.runtime, make(chan struct{})
	runtime.World.Hurry = hurry
	s.hurry.Store(new(sync.OnceFunc(func() { close(hurry) })))
	runtime.TopLevel(ctx, func(t *script.Thread) {
		defer func() {
			if p := recover(); p != nil {
				err = script.Recovered(p)
			}
		}()
		err = work(t)
	})
	if err == nil {
		return nil
	}
	faults, ok := errors.AsType[diag.List](err)
	if !ok {
		faults = diag.List{diag.Errorf(diag.Pos{}, "%w", err)}
	}
	for _, fault := range faults {
		for _, text := range []*string{&fault.Message, &fault.Source, &fault.Step} {
			*text = layout.Printable(s.Mask(*text))
		}
	}
	return faults
}

func (s *Session) evaluate(ctx context.Context, compute func(*script.Thread) (starlark.Value, error)) (shown string, err error) {
	before := s.latest()
	err = s.enter(ctx, func(t *script.Thread) error {
		v, err := compute(t)
		if run := s.latest(); err != nil && run != before && run.Status == engine.Cancelled {
			if dict, failed := s.program.runtime.ResultDict(run); failed == nil {
				v = dict
			}
		}
		if v != nil && v != starlark.None {
			s.names.Globals()["_"], shown = v, s.show(v)
		}
		return err
	})
	return shown, err
}

func (s *Session) latest() *engine.Result {
	if len(s.recent) == 0 {
		return nil
	}
	return s.recent[len(s.recent)-1]
}

func (s *Session) start(ctx context.Context, launch *builtins.Launch) (*engine.Result, error) {
	const mostRecent = 20
	launch.Options.Stepper = s.stepper
	result, err := s.program.startedByScript(ctx, launch)
	if err == nil {
		s.recent = append(slices.Delete(s.recent, 0, len(s.recent)/mostRecent), result)
	}
	return result, err
}

func (s *Session) view() show.View {
	return show.View{Width: s.Width, Secrets: &s.program.runtime.World.Secrets}
}

func (s *Session) show(v starlark.Value) string {
	if step, ok := v.(*builtins.Step); ok {
		tree, _ := s.draw(step, "tree")
		return tree
	}
	for _, result := range s.recent {
		if builtins.IsResultDict(v, result) {
			return s.view().Result(s.program.runtime, result)
		}
	}
	return s.view().Value(v)
}

func (s *Session) draw(step *builtins.Step, format string) (string, error) {
	return draw.Step(step.Planned(), draw.Options{Format: format, Width: s.Width, Mask: s.Mask})
}

// A StepAction is what to do with the task at which [Session.Step] has paused.
type StepAction int

const (
	// StepRun runs the task, and pauses at the next.
	StepRun StepAction = iota
	// StepSkip skips the task, as a false should_run does.
	StepSkip
	// StepContinue runs the task and all the rest.
	StepContinue
)

// A PausedTask is about to run. It is valid until the action is chosen.
type PausedTask struct {
	// Summary shows the task's path, its variables, and its command or prompt as rendered.
	Summary string
	// Variable shows one variable at length.
	Variable func(name string) (string, error)
}

// Step is [Session.Eval] with a call of choose before each task of any run that
// the expression starts. If it starts none, and gives a step, that is started.
// Tasks run one at a time until [StepContinue]; calls of choose never overlap,
// and end once ctx does. A workflow's timeout does not apply.
func (s *Session) Step(ctx context.Context, expression string, choose func(PausedTask) StepAction) (shown string, err error) {
	s.stepper = &stepper{session: s, ctx: ctx, choose: choose}
	defer func() { s.stepper = nil }()
	before := s.latest()
	return s.evaluate(ctx, func(t *script.Thread) (starlark.Value, error) {
		v, err := s.names.Eval(t, expression, 0)
		if err != nil || s.latest() != before {
			return v, err
		}
		step, err := builtins.AsStep(t, v)
		if err != nil {
			return nil, err
		}
		start, _ := step.Attr("start")
		if v, err = t.Call(start, nil, nil); err != nil {
			return nil, t.Explain(err)
		}
		return v, nil
	})
}

type stepper struct {
	session *Session
	ctx     context.Context
	choose  func(PausedTask) StepAction

	turn      sync.Mutex // held from a pause until its task has ended
	continued bool
}

func (p *stepper) Before(c *engine.Call, cancelled func() bool) (run bool, after func()) {
	p.turn.Lock()
	action := StepContinue
	if !p.continued && p.ctx.Err() == nil && !cancelled() {
		view := p.session.view()
		action = p.choose(PausedTask{view.Task(c), func(name string) (string, error) { return view.Variable(c, name) }})
		p.continued = action == StepContinue
	}
	if action == StepContinue {
		p.turn.Unlock()
		return true, func() {}
	}
	return action == StepRun, p.turn.Unlock
}
