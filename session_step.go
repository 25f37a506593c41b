package starflow

import (
	"context"
	"sync"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/builtins"
	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/lang/script"
)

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
