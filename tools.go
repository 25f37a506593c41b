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
