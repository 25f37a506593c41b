// Package tracing reports runs, loops, tasks and model calls as OpenTelemetry
// spans. It uses the API alone: the host brings the provider.
package tracing

import (
	"context"
	"strings"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/starflow-lang/starflow/builtins"
	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/lang/value"
)

// Scope names the maker of the spans.
const Scope = "github.com/starflow-lang/starflow"

// A Tracer makes the spans of one program.
type Tracer struct {
	spans   trace.Tracer
	secrets *value.Secrets
	content bool
}

// New returns a tracer that masks secrets. With content, the spans of model
// calls hold their messages.
func New(provider trace.TracerProvider, secrets *value.Secrets, content bool) *Tracer {
	return &Tracer{provider.Tracer(Scope), secrets, content}
}

// text makes users' text fit for a span: masked, then bounded, and valid UTF-8.
func (t *Tracer) text(text string) string {
	const longest = 64 << 10
	if text = t.secrets.Mask(text); len(text) > longest {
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

// A run holds the spans of one run that are open.
type run struct {
	*Tracer
	id   attribute.KeyValue
	root trace.Span

	mu   sync.Mutex
	open map[engine.Path]trace.Span
}

// Run runs a launch in a span under that of ctx. A nil tracer only runs it.
func (t *Tracer) Run(ctx context.Context, launch *builtins.Launch) *engine.Result {
	if t == nil {
		return launch.Run(ctx)
	}
	name := t.text(launch.Plan.Root.Name)
	r := &run{Tracer: t, id: attribute.String("starflow.run.id", launch.Options.RunID), open: map[engine.Path]trace.Span{}}
	ctx, r.root = t.spans.Start(ctx, "invoke_workflow "+name, trace.WithAttributes(
		r.id, attribute.String("gen_ai.operation.name", "invoke_workflow"), attribute.String("gen_ai.workflow.name", name)))

	others := launch.Observer
	launch.Observer = func(e *engine.Event) {
		if r.observe(e); others != nil {
			others(e)
		}
	}
	launch.Wrappers = append(launch.Wrappers, func(inner engine.Runner) engine.Runner { return runner{inner, r} })
	result := launch.Run(ctx)

	var failure *engine.Failure
	if result.Halt != nil {
		failure = result.Halt.Failure
	} else if result.Status == engine.Failed && len(result.Errors) > 0 {
		failure = result.Errors[0].Failure
	}
	r.end(r.root, result.Status, failure, result.Usage)
	return result
}

func (r *run) observe(e *engine.Event) {
	switch e.Kind {
	case engine.LoopStarted:
		r.spanAt(e.Path)
	case engine.LoopEnded:
		span := r.take(e.Path)
		span.SetAttributes(attribute.Int("starflow.loop.iterations", e.Count), attribute.Int64("starflow.loop.failures", e.Loop.Failed.Load()))
		span.End()
	case engine.TaskRetrying:
		if span := r.find(e.Path); span != nil {
			span.AddEvent("retry", trace.WithAttributes(attribute.Int("starflow.attempt", e.Attempt),
				attribute.String("starflow.error", r.text(e.Failure.Message)), attribute.Float64("starflow.wait_seconds", e.Wait.Seconds())))
		}
	case engine.TaskEnded:
		if span := r.take(e.Path); span != nil {
			span.SetAttributes(attribute.Int("starflow.attempts", e.Attempt))
			r.end(span, e.Status, e.Failure, e.Usage)
		}
	}
}

func (r *run) find(at engine.Path) trace.Span {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.open[at]
}

func (r *run) take(at engine.Path) trace.Span {
	r.mu.Lock()
	defer r.mu.Unlock()
	defer delete(r.open, at)
	return r.open[at]
}

// enclosing returns the span of the nearest loop around a step, or else the run's.
func (r *run) enclosing(at engine.Path) trace.Span {
	for at.Step = at.Step.Parent; at.Step != nil; at.Step = at.Step.Parent {
		if kind := at.Step.Kind; kind == engine.KindLoop || kind == engine.KindRepeat {
			at.Indexes = *at.Outer
			if span := r.find(at); span != nil {
				return span
			}
		}
	}
	return r.root
}

// spanAt returns the span of a loop or a task, which it starts if need be.
func (r *run) spanAt(at engine.Path) trace.Span {
	span := r.find(at)
	if span != nil {
		return span
	}
	kind := at.Step.Kind.String()
	if task := at.Step.Task; task != nil {
		kind = string(task.Body.Traits().Kind)
	}
	_, span = r.spans.Start(trace.ContextWithSpan(context.Background(), r.enclosing(at)), r.text(at.Step.Name), trace.WithAttributes(
		r.id, attribute.String("starflow.step.path", r.text(at.String())), attribute.String("starflow.step.kind", kind)))
	r.mu.Lock()
	defer r.mu.Unlock()
	r.open[at] = span
	return span
}

// A runner puts a span in the context of each call. A task's span starts only
// here, so a task that a resumed run has on record gets none.
type runner struct {
	engine.Runner
	run *run
}

func (r runner) Run(ctx context.Context, c *engine.Call) *engine.Outcome {
	var span trace.Span
	// A gate that passes does not report its end.
	if (c.Role == engine.RoleBody || c.Role == engine.RoleGuardrail || c.Role == engine.RoleOutputFile) && !c.Step.Task.Gate {
		span = r.run.spanAt(c.Path)
	} else {
		span = r.run.enclosing(c.Path)
	}
	return r.Runner.Run(trace.ContextWithSpan(ctx, span), c)
}
