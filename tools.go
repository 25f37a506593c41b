package starflow

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/starflow-lang/starflow/builtins"
	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/lang/format"
	"github.com/starflow-lang/starflow/internal/lang/yamlflow"
	"github.com/starflow-lang/starflow/internal/run"
	"github.com/starflow-lang/starflow/internal/session"
	"github.com/starflow-lang/starflow/internal/stdlib/outbound"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// IsTestFile reports whether name is that of a file of tests.
func IsTestFile(name string) bool { return run.IsTestFile(name) }

// A Test is a test_* function of a script.
type Test struct {
	Name string

	source  run.Source
	options []Option
}

// Tests lists the test_* functions of a script, in source order.
//
// Under test, a script has the assert module, and its waits take no real time.
// Its changes to files stay in memory. A command, a request or a model call that
// start(mocks = …) has not replaced fails the test. Functions of the host's run as ever.
func Tests[Text string | []byte](name string, src Text, options ...Option) ([]Test, error) {
	c, err := newConfig(forTests, options)
	if err != nil {
		return nil, err
	}
	source := run.Source{Name: name, Text: []byte(src)}
	names, err := run.ListTests(c.ctx, c.Settings, source)
	var tests []Test
	for _, name := range names {
		tests = append(tests, Test{Name: name, source: source, options: options})
	}
	return tests, err
}

// Run runs the test, and returns why it failed. It runs the script's top level
// afresh, so that no test sees what another has changed. options add to those
// that were given to [Tests].
func (test Test) Run(options ...Option) error {
	c, err := newConfig(forTests, slices.Concat(test.options, options))
	if err != nil {
		return err
	}
	return run.Test(c.ctx, c.Settings, test.source, test.Name)
}

// Format returns a Starlark script in the standard layout. It returns an error
// rather than anything with another meaning or other comments.
func Format(name string, src []byte) ([]byte, error) { return format.Source(name, src) }

// FormatFile applies [Format] to a file, which it replaces atomically if that
// changes anything.
func FormatFile(path string) (changed bool, err error) {
	files := effect.AllFiles()
	src, err := files.ReadFile(path, Limits{}.OrDefaults().SourceSize)
	if err != nil {
		return false, err
	}
	formatted, err := Format(path, src)
	if err != nil || bytes.Equal(src, formatted) {
		return false, err
	}
	return true, files.Write(path, formatted)
}

// ConvertYAML returns the Starlark that [Compile] runs for a YAML workflow. It runs
// nothing. Its error is as Compile's. Of the options, [Func] names the tools that
// there are, [WithLimits] bounds src, and a grant of files lets it find out
// which extension an include has left off.
func ConvertYAML[Text string | []byte](name string, src Text, options ...Option) (string, error) {
	c, err := newConfig(forConvert, options)
	if err != nil {
		return "", err
	}
	if err := script.CheckSourceSize(name, len(src), c.Limits.OrDefaults().SourceSize); err != nil {
		return "", err
	}
	dialect := script.Config{Limits: c.Limits, Predeclared: c.Predeclared(), ReadFile: c.Grants.Files.ReadFile}
	translation, err := dialect.Translate(name, []byte(src))
	if err != nil {
		return "", err
	}
	return translation.Starlark, nil
}

// A Webhook is an address that JSON is posted to, through the outbound guard.
type Webhook struct {
	url     *url.URL
	network outbound.Config
}

// NewWebhook returns the webhook at address, unless the guard would refuse it,
// so that a run can learn of that before it begins. Of the options,
// [AllowPrivateHosts], [WithHTTPClient] and [WithContext] apply.
func NewWebhook(address string, options ...Option) (*Webhook, error) {
	c, err := newConfig(forWebhook, options)
	if err != nil {
		return nil, err
	}
	parsed, err := outbound.ParseURL(address)
	if err != nil {
		return nil, err
	}
	client := outbound.New(c.Network.Config)
	defer client.Close()
	if err := client.Refusal(c.ctx, parsed); err != nil {
		return nil, err
	}
	return &Webhook{parsed, c.Network.Config}, nil
}

// ErrUnavailable is wrapped by the error of a [Webhook.Post] that may succeed later.
var ErrUnavailable = errors.New("the webhook is unavailable")

// unavailable has the text of its cause.
type unavailable struct{ error }

func (u unavailable) Unwrap() []error { return []error{u.error, ErrUnavailable} }

// Post sends body once, within 30 seconds. Any status but 2xx is an error.
func (w *Webhook) Post(ctx context.Context, body []byte) error {
	client := outbound.New(w.network)
	defer client.Close()
	reply, err := client.Do(ctx, outbound.Request{
		Method:     http.MethodPost,
		URL:        w.url,
		Header:     http.Header{"Content-Type": {"application/json"}},
		Body:       body,
		Timeout:    30 * time.Second,
		KeepMethod: true,
		SecretPath: true,
	})
	if err == nil && reply.Status/100 != 2 {
		err = fmt.Errorf("POST %s://%s: HTTP %d %s", w.url.Scheme, w.url.Host, reply.Status, http.StatusText(reply.Status))
		if outbound.MayPass(reply.Status) {
			return unavailable{err}
		}
	}
	if failure, ok := errors.AsType[*engine.Failure](err); ok && failure.Kind == engine.Transient {
		return unavailable{err}
	}
	return err
}

// YAMLSchema returns the JSON Schema of a YAML workflow, for an editor.
func YAMLSchema() ([]byte, error) { return yamlflow.Schema(builtins.Globals()) }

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
