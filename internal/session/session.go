// Package session runs a script entry by entry, for a prompt. The root package's
// Session documents each method.
package session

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
	"github.com/starflow-lang/starflow/internal/run"
	"github.com/starflow-lang/starflow/internal/show"
	"github.com/starflow-lang/starflow/lang/diag"
	"github.com/starflow-lang/starflow/lang/script"
)

// maxRecent is how many runs a session remembers, so that their results can be summed up.
const maxRecent = 20

// A Session is an instance whose globals are never frozen.
type Session struct {
	width    func() int
	settings run.Settings
	instance *run.Instance
	runtime  *builtins.Runtime
	names    *script.Namespace
	recent   []*engine.Result
	hurry    atomic.Pointer[func()]
}

// New returns a session in which nothing is defined yet. width gives the columns of the terminal, or zero.
func New(settings run.Settings, width func() int) *Session {
	s := &Session{width: width, settings: settings}
	if !settings.Functions.Has("help") {
		s.settings.Define("help", help.Func(width))
	}
	s.settings.OnScriptResult = func(result *run.Result) {
		if len(s.recent) == maxRecent {
			s.recent = slices.Delete(s.recent, 0, 1)
		}
		s.recent = append(s.recent, result.Result)
		settings.OnScriptResult(result)
	}
	s.instance = run.NewInstance(&s.settings, run.Source{Name: "<repl>"})
	s.runtime = s.instance.Runtime
	s.names = s.runtime.Instance.NewNamespace()
	return s
}

// Close releases what the session has opened and kept.
func (s *Session) Close() { s.instance.Close() }

// Eval runs an entry, and returns what to show of it.
func (s *Session) Eval(ctx context.Context, entry string, line int) (shown string, err error) {
	replaced := map[string]*starlark.Function{}
	if s.width() > 0 {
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
	if holders == nil {
		return
	}
	slices.Sort(holders)
	listed := layout.Cut(strings.Join(holders, ", "), 60)
	s.runtime.World.Logged("info", fmt.Sprintf("the old %s stays in %s until you build that again", name, listed))
}

// Load runs the top level of a file as if it were typed. It returns the names
// of the workflows that the session then has.
func (s *Session) Load(ctx context.Context, name string) (workflows []string, err error) {
	err = s.enter(ctx, func(t *script.Thread) error { return s.names.Load(t, name) })
	return slices.DeleteFunc(run.Flows(s.names.Globals()), func(name string) bool { return name == "_" }), err
}

// Draw draws the step that an expression gives, in a format of package draw.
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
func (s *Session) Mask(text string) string { return s.runtime.World.Secrets.Mask(text) }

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
	hurry := make(chan struct{})
	s.runtime.World.Hurry = hurry
	s.hurry.Store(new(sync.OnceFunc(func() { close(hurry) })))
	s.runtime.TopLevel(ctx, func(t *script.Thread) {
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

// A computation gives the value of an entry, or nil.
type computation func(*script.Thread) (starlark.Value, error)

// evaluate shows what compute gives, or the result of a run that was cancelled in it.
func (s *Session) evaluate(ctx context.Context, compute computation) (shown string, err error) {
	before := s.latest()
	err = s.enter(ctx, func(t *script.Thread) error {
		v, err := compute(t)
		latest := s.latest()
		if err != nil && latest != before && latest.Status == engine.Cancelled {
			if dict, failed := s.runtime.ResultDict(latest); failed == nil {
				v = dict
			}
		}
		if v != nil && v != starlark.None {
			s.names.Globals()["_"] = v
			shown = s.show(v)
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

func (s *Session) view() show.View {
	return show.View{Width: s.width(), Secrets: &s.runtime.World.Secrets}
}

func (s *Session) show(v starlark.Value) string {
	if step, ok := v.(*builtins.Step); ok {
		tree, _ := s.draw(step, "tree")
		return tree
	}
	for _, result := range s.recent {
		if builtins.IsResultDict(v, result) {
			return s.view().Result(s.runtime, result)
		}
	}
	return s.view().Value(v)
}

func (s *Session) draw(step *builtins.Step, format string) (string, error) {
	return draw.Step(step.Planned(), draw.Options{Format: format, Width: s.width(), Mask: s.Mask})
}
