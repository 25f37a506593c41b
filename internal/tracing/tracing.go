// Package tracing reports runs, loops, tasks and model calls as OpenTelemetry
// spans. It uses the API alone: the host brings the provider.
package tracing

import (
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/lang/value"
)

// scope names the maker of the spans.
const scope = "github.com/starflow-lang/starflow"

// A Tracer makes the spans of one program.
type Tracer struct {
	spans   trace.Tracer
	secrets *value.Secrets
	content bool
}

// New returns a tracer that masks secrets. With content, the spans of model
// calls hold their messages.
func New(provider trace.TracerProvider, secrets *value.Secrets, content bool) *Tracer {
	return &Tracer{provider.Tracer(scope), secrets, content}
}

// text makes users' text fit for a span: masked, then bounded, and valid UTF-8.
func (t *Tracer) text(text string) string {
	const longest = 64 << 10
	text = t.secrets.Mask(text)
	if len(text) > longest {
		text = text[:longest] + "…"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

func (t *Tracer) fail(span trace.Span, failure *engine.Failure) {
	span.SetStatus(codes.Error, t.text(failure.Message))
	span.SetAttributes(attribute.String("error.type",
		[...]string{"mistake", "transient", "permanent", "rejected", "limit", "cancelled", "pending"}[failure.Kind]))
}

// end closes the span of a run or a task. Its tokens do not go under
// gen_ai.usage, which backends add up over all the spans of a trace.
func (t *Tracer) end(span trace.Span, status engine.Status, failure *engine.Failure, usage engine.Usage) {
	span.SetAttributes(attribute.String("starflow.status", status.String()))
	if usage.TotalTokens > 0 {
		span.SetAttributes(attribute.Int("starflow.total_tokens", usage.TotalTokens))
	}
	if failure != nil {
		t.fail(span, failure)
	}
	span.End()
}
