package starflow

import (
	"context"

	"github.com/starflow-lang/starflow/internal/session"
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

	inner *session.Session
}

// NewSession returns a session in which nothing is defined yet. Close it when done.
func NewSession(options ...Option) (*Session, error) {
	c, err := newConfig(forSession, options)
	if err != nil {
		return nil, err
	}
	s := &Session{}
	s.inner = session.New(c.Settings, func() int { return s.Width })
	return s, nil
}

// Close releases what the session has opened and kept.
func (s *Session) Close() { s.inner.Close() }

// Eval runs an entry, which starts at the given line of the input, or with 0
// after the entry before. If it ends in an expression that is not None, that
// becomes the global _, and is shown: a step as its tree, a result as a summary.
// If ctx cancels a run, its result is shown, along with the error.
func (s *Session) Eval(ctx context.Context, entry string, line int) (shown string, err error) {
	return s.inner.Eval(ctx, entry, line)
}

// Load runs the top level of a file as if it were typed. It returns the names
// of the workflows that the session then has.
func (s *Session) Load(ctx context.Context, name string) (workflows []string, err error) {
	return s.inner.Load(ctx, name)
}

// Draw draws the step that an expression gives, in a format of [Workflow.Draw].
func (s *Session) Draw(ctx context.Context, expression, format string) (drawing string, err error) {
	return s.inner.Draw(ctx, expression, format)
}

// Names lists in order the fields and methods of a dotted name such as
// "flow.start", or for "" the globals. It runs no code.
func (s *Session) Names(of string) []string { return s.inner.Names(of) }

// Keywords lists the parameters that the function with a dotted name takes by name.
func (s *Session) Keywords(of string) []string { return s.inner.Keywords(of) }

// Mask returns text with the session's secrets hidden.
func (s *Session) Mask(text string) string { return s.inner.Mask(text) }

// Hurry kills the cancelled commands of the current entry, without their time to exit.
func (s *Session) Hurry() { s.inner.Hurry() }

// A StepAction is what to do with the task at which [Session.Step] has paused.
type StepAction int

const (
	// StepRun runs the task, and pauses at the next.
	StepRun = StepAction(session.Run)
	// StepSkip skips the task, as a false should_run does.
	StepSkip = StepAction(session.Skip)
	// StepContinue runs the task and all the rest.
	StepContinue = StepAction(session.Continue)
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
func (s *Session) Step(ctx context.Context, expression string, choose func(PausedTask) StepAction) (string, error) {
	return s.inner.Step(ctx, expression, func(task session.Paused) session.Action {
		return session.Action(choose(PausedTask(task)))
	})
}
