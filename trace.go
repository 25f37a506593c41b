package starflow

import (
	"go.opentelemetry.io/otel/trace"

	"github.com/starflow-lang/starflow/builtins/tracing"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

type traceConfig struct {
	provider trace.TracerProvider
	messages bool
}

// Trace reports runs, loops, tasks and model calls to provider as OpenTelemetry
// spans, with secrets masked. A run's span lies under the span of its context,
// and the context that a [Func] or a [Model] gets holds that of its task or call.
func Trace(provider trace.TracerProvider) Option {
	return option(func(c *config) { c.trace.provider = provider })
}

// TraceMessages adds prompts and replies to the spans of model calls. See [Trace].
func TraceMessages() Option { return option(func(c *config) { c.trace.messages = true }) }

// newTracer returns nil unless spans are wanted. It must come before world gets its model.
func (c *config) newTracer(world *effect.World) *tracing.Tracer {
	if c.trace.provider == nil {
		return nil
	}
	tracer := tracing.New(c.trace.provider, &world.Secrets, c.trace.messages)
	c.models.wrappers = append([]func(Model) Model{tracer.Model}, c.models.wrappers...)
	return tracer
}
