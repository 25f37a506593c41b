package tracing

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/stdlib/model"
)

// Model returns inner with a span around each call, as the semantic conventions
// for generative AI describe it in version 1.41.
func (t *Tracer) Model(inner model.Model) model.Model { return tracedModel{t, inner} }

type tracedModel struct {
	*Tracer
	inner model.Model
}

func (m tracedModel) Complete(ctx context.Context, request *model.Request) (model.Reply, error) {
	ctx, span := m.spans.Start(ctx, "chat", trace.WithSpanKind(trace.SpanKindClient),
		trace.WithAttributes(attribute.String("gen_ai.operation.name", "chat")))
	defer span.End()
	reply, err := m.inner.Complete(ctx, request)
	if !span.IsRecording() {
		return reply, err
	}
	// Only the model knows which provider and which default a request comes to.
	if name := m.text(cmp.Or(reply.Model, request.Model)); name != "" {
		span.SetName("chat " + name)
		span.SetAttributes(attribute.String("gen_ai.request.model", name))
	}
	if reply.Provider == "gemini" {
		span.SetAttributes(attribute.String("gen_ai.provider.name", "gcp.gemini"))
	} else if reply.Provider != "" {
		span.SetAttributes(attribute.String("gen_ai.provider.name", m.text(reply.Provider)))
	}
	if request.Temperature != nil {
		span.SetAttributes(attribute.Float64("gen_ai.request.temperature", *request.Temperature))
	}
	if request.MaxTokens > 0 {
		span.SetAttributes(attribute.Int("gen_ai.request.max_tokens", request.MaxTokens))
	}
	if request.Schema != nil {
		span.SetAttributes(attribute.String("gen_ai.output.type", "json"))
	}
	if reply.FinishReason != "" {
		span.SetAttributes(attribute.StringSlice("gen_ai.response.finish_reasons", []string{m.text(reply.FinishReason)}))
	}
	if usage := reply.Usage; usage != (engine.Usage{}) {
		span.SetAttributes(
			attribute.Int("gen_ai.usage.input_tokens", usage.PromptTokens),
			attribute.Int("gen_ai.usage.output_tokens", usage.CompletionTokens),
		)
	}
	if m.content {
		span.SetAttributes(attribute.String("gen_ai.input.messages", m.messages(request.Messages, "")))
	}
	if err != nil {
		failure := engine.AsFailure(err)
		if ctx.Err() != nil {
			failure.Kind = engine.Interrupted
		}
		m.fail(span, failure)
	} else if m.content {
		answer := reply.Message
		answer.Role = model.Assistant
		finish := strings.Replace(cmp.Or(reply.FinishReason, "stop"), "tool_calls", "tool_call", 1)
		span.SetAttributes(attribute.String("gen_ai.output.messages", m.messages([]model.Message{answer}, finish)))
	}
	return reply, err
}

type message struct {
	Role         model.Role `json:"role"`
	Parts        []part     `json:"parts"`
	FinishReason string     `json:"finish_reason,omitempty"`
}

type part struct {
	Type      string  `json:"type"`
	Content   *string `json:"content,omitempty"`
	ID        string  `json:"id,omitempty"`
	Name      string  `json:"name,omitempty"`
	Arguments string  `json:"arguments,omitempty"`
	Response  *string `json:"response,omitempty"`
}

// messages returns a conversation as the conventions' JSON.
func (m tracedModel) messages(conversation []model.Message, finishReason string) string {
	messages := make([]message, len(conversation))
	for i, said := range conversation {
		var parts []part
		if content := m.text(said.Content); said.Role == model.ToolResult {
			parts = []part{{Type: "tool_call_response", ID: m.text(said.ToolCallID), Response: &content}}
		} else if content != "" || len(said.ToolCalls) == 0 {
			parts = []part{{Type: "text", Content: &content}}
		}
		for _, call := range said.ToolCalls {
			parts = append(parts, part{
				Type:      "tool_call",
				ID:        m.text(call.ID),
				Name:      m.text(call.Name),
				Arguments: m.text(call.Arguments),
			})
		}
		messages[i] = message{said.Role, parts, m.text(finishReason)}
	}
	encoded, _ := json.Marshal(messages) // it holds only strings
	return string(encoded)
}
