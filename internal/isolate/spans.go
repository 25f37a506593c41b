package isolate

import (
	"context"
	"errors"
	"sync/atomic"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/starflow-lang/starflow/internal/tracing"
)

// A spanChange is a call on one of the child's spans, for the parent to make on the real one.
type spanChange struct {
	Action     spanAction
	ID, Parent uint64
	Text       string
	Number     int // a kind or a status
	Attributes []spanAttribute
}

type spanAction uint8

const (
	spanStart spanAction = iota
	spanName
	spanAttributes
	spanStatus
	spanEvent
	spanEnd
)

type spanAttribute struct {
	Key   string
	Value any
}

func packAttributes(attributes []attribute.KeyValue) (packed []spanAttribute) {
	for _, a := range attributes {
		packed = append(packed, spanAttribute{string(a.Key), a.Value.AsInterface()})
	}
	return packed
}

func unpackAttributes(packed []spanAttribute) (attributes []attribute.KeyValue) {
	for _, a := range packed {
		switch v := a.Value.(type) {
		case string:
			attributes = append(attributes, attribute.String(a.Key, v))
		case bool:
			attributes = append(attributes, attribute.Bool(a.Key, v))
		case int64:
			attributes = append(attributes, attribute.Int64(a.Key, v))
		case float64:
			attributes = append(attributes, attribute.Float64(a.Key, v))
		case []string:
			attributes = append(attributes, attribute.StringSlice(a.Key, v))
		}
	}
	return attributes
}

// spanProvider stands in for the host's, as far as package tracing uses one.
type spanProvider struct {
	noop.TracerProvider
	tracer *tracer
}

func (p spanProvider) Tracer(string, ...trace.TracerOption) trace.Tracer { return p.tracer }

type tracer struct {
	noop.Tracer
	conn *conn
	last atomic.Uint64
}

func (t *tracer) Start(ctx context.Context, name string, options ...trace.SpanStartOption) (context.Context, trace.Span) {
	s, config := &span{conn: t.conn, id: t.last.Add(1)}, trace.NewSpanStartConfig(options...)
	s.change(spanChange{Action: spanStart, Parent: spanID(ctx), Text: name, Number: int(config.SpanKind()), Attributes: packAttributes(config.Attributes())})
	return trace.ContextWithSpan(ctx, s), s
}

type span struct {
	noop.Span
	conn *conn
	id   uint64
}

// spanID returns zero unless ctx holds one of the child's spans.
func spanID(ctx context.Context) uint64 {
	if s, ok := trace.SpanFromContext(ctx).(*span); ok {
		return s.id
	}
	return 0
}

func (s *span) change(c spanChange) {
	c.ID = s.id
	changeSpan.notify(s.conn, c)
}

func (s *span) IsRecording() bool          { return true }
func (s *span) SetName(name string)        { s.change(spanChange{Action: spanName, Text: name}) }
func (s *span) End(...trace.SpanEndOption) { s.change(spanChange{Action: spanEnd}) }

func (s *span) SetAttributes(attributes ...attribute.KeyValue) {
	s.change(spanChange{Action: spanAttributes, Attributes: packAttributes(attributes)})
}

func (s *span) SetStatus(code codes.Code, description string) {
	s.change(spanChange{Action: spanStatus, Number: int(code), Text: description})
}

func (s *span) AddEvent(name string, options ...trace.EventOption) {
	config := trace.NewEventConfig(options...)
	s.change(spanChange{Action: spanEvent, Text: name, Attributes: packAttributes(config.Attributes())})
}

// An openSpan is a real one, in the parent.
type openSpan struct {
	trace.Span
	*lease
}

func (j *job) underSpan(ctx context.Context, id uint64) context.Context {
	if s := j.spans[id]; s != nil {
		return trace.ContextWithSpan(ctx, s.Span)
	}
	return ctx
}

func (j *job) changeSpan(r *request, c spanChange) (none, error) {
	s, attributes := j.spans[c.ID], unpackAttributes(c.Attributes)
	if c.Action == spanStart {
		s = &openSpan{lease: j.budget.lease()}
		_, s.Span = j.host.Spans.Tracer(tracing.Scope).Start(j.underSpan(j.ctx, c.Parent), c.Text,
			trace.WithSpanKind(trace.SpanKind(c.Number)), trace.WithAttributes(attributes...))
		j.spans[c.ID] = s
	} else if s == nil {
		return none{}, errors.New("a span that is not open")
	}
	switch c.Action {
	case spanName:
		s.SetName(c.Text)
	case spanAttributes:
		s.SetAttributes(attributes...)
	case spanStatus:
		s.SetStatus(codes.Code(c.Number), c.Text)
	case spanEvent:
		s.AddEvent(c.Text, trace.WithAttributes(attributes...))
	case spanEnd:
		s.End()
		s.release()
		delete(j.spans, c.ID)
		return none{}, nil
	}
	return none{}, s.spend(r.size) // the span keeps what it was given
}

// endSpans ends those that a child left open when it died.
func (j *job) endSpans(why error) {
	for _, s := range j.spans {
		s.SetStatus(codes.Error, why.Error())
		s.End()
	}
	clear(j.spans)
}
