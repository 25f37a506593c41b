package session

import (
	"context"
	"sync"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/builtins"
	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/lang/script"
)

// An Action is what to do with the task at which a run has paused.
type Action int

const (
	// Run runs the task, and pauses at the next.
	Run Action = iota
	// Skip skips the task.
	Skip
	// Continue runs the task and all the rest.
	Continue
)

// A Paused task is about to run.
type Paused struct {
	Summary  string
	Variable func(name string) (string, error)
}

// Step is [Session.Eval] with a call of choose before each task.
func (s *Session) Step(ctx context.Context, expression string, choose func(Paused) Action) (shown string, err error) {
	s.settings.ByScript.Stepper = &stepper{session: s, ctx: ctx, choose: choose}
	defer func() { s.settings.ByScript.Stepper = nil }()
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
		start, _ := step.Attr("start") // Every step has it.
		result, err := t.Call(start, nil, nil)
		if err != nil {
			return nil, t.Explain(err)
		}
		return result, nil
	})
}

type stepper struct {
	session *Session
	ctx     context.Context
	choose  func(Paused) Action

	turn      sync.Mutex // held from a pause until its task has ended
	continued bool
}

func (p *stepper) Before(c *engine.Call, cancelled func() bool) (run bool, after func()) {
	p.turn.Lock()
	action := Continue
	if !p.continued && p.ctx.Err() == nil && !cancelled() {
		view := p.session.view()
		action = p.choose(Paused{
			Summary:  view.Task(c),
			Variable: func(name string) (string, error) { return view.Variable(c, name) },
		})
		p.continued = action == Continue
	}
	if action == Continue {
		p.turn.Unlock()
		return true, func() {}
	}
	return action == Run, p.turn.Unlock
}
