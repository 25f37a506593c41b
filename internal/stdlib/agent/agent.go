// Package agent holds one conversation with a model: its instructions, its
// tool calls and the check of its answer. It never retries; its errors say
// whether a task's policy should.
package agent

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/stdlib/model"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/lang/value"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// An Agent is how a model is asked. It must not change once it is in use.
type Agent struct {
	Name, Instructions string
	Model, BaseURL     string
	// Key is a string, a secret, or nil.
	Key         starlark.Value
	Temperature *float64
	MaxTokens   int
	Tools       Tools
	// MaxTurns bounds the requests in one conversation.
	MaxTurns int
	// RateLimit and TaskLimit, unless nil, apply to each request.
	RateLimit, TaskLimit *engine.RateLimit
	// Admitted is when TaskLimit let the task begin, if that covers the first request.
	Admitted time.Time
	Budget   *Budget
}

func (a Agent) String() string { return strings.TrimSpace("the agent " + a.Name) }

// Ask holds a conversation that starts with prompt, and returns the answer:
// text, or data if there is a schema.
func (a Agent) Ask(t *script.Thread, prompt string, schema *model.Schema) (starlark.Value, error) {
	text, err := a.converse(t, prompt, schema)
	switch {
	case err != nil:
		return nil, err
	case schema != nil:
		return schema.Parse(text)
	}
	return starlark.String(text), nil
}

func (a Agent) converse(t *script.Thread, prompt string, schema *model.Schema) (string, error) {
	env := effect.Of(t)
	if env.Model == nil {
		return "", effect.Denied(a.String(), "a model")
	}
	if _, offline := env.Model.(model.Offline); offline { // no server is involved, of either kind
		a.Tools, a.RateLimit, a.TaskLimit = Tools{}, nil, nil
	}
	if err := env.Begin(effect.Model, a.String()); err != nil {
		return "", err
	}
	request, err := a.opening(env, prompt, schema)
	if err != nil {
		return "", err
	}
	tools, err := a.Tools.list(t)
	if err != nil {
		return "", err
	}
	for _, tool := range tools {
		request.Tools = append(request.Tools, tool.Tool)
	}
	for turn := 1; ; turn++ {
		reply, err := a.complete(t, request)
		if err != nil || len(reply.ToolCalls) == 0 {
			return reply.Content, err
		}
		if turn >= a.MaxTurns {
			return "", engine.Fail(engine.Permanent, fmt.Errorf("%s still calls tools after max_turns = %d", a, turn))
		}
		a.Admitted, reply.Role = time.Time{}, model.Assistant
		request.Messages = append(request.Messages, reply.Message)
		for _, call := range reply.ToolCalls {
			result, err := answer(t, tools, call)
			if err != nil {
				return "", err
			}
			request.Messages = append(request.Messages, model.Message{Role: model.ToolResult, ToolCallID: call.ID, Content: env.Secrets.Mask(result)})
		}
	}
}

// opening returns the first request of a conversation, without its tools.
func (a Agent) opening(env *effect.Env, prompt string, schema *model.Schema) (request *model.Request, err error) {
	request = &model.Request{Model: a.Model, BaseURL: a.BaseURL, Temperature: a.Temperature, MaxTokens: a.MaxTokens, Schema: schema}
	switch key := a.Key.(type) {
	case value.Secret:
		request.APIKey, err = env.Reveal(key)
	case starlark.String:
		request.APIKey = string(key)
	}
	instructions := a.Instructions
	if schema != nil {
		// Said in words: some providers ignore response_format, and some refuse it.
		instructions += "\n\nAnswer with one JSON value that fits this JSON Schema, and nothing else:\n" + schema.String()
	}
	if instructions = strings.TrimSpace(instructions); instructions != "" {
		request.Messages = []model.Message{{Role: model.System, Content: env.Secrets.Mask(instructions)}}
	}
	request.Messages = append(request.Messages, model.Message{Role: model.User, Content: env.Secrets.Mask(prompt)})
	request.APIKey = strings.TrimSpace(request.APIKey)
	return request, err
}

// complete makes one request, within the rate limits and the budget, and counts its tokens.
func (a Agent) complete(t *script.Thread, request *model.Request) (reply model.Reply, err error) {
	env := effect.Of(t)
	t.Blocking(func() {
		var done func()
		if err = a.Budget.admit(); err == nil {
			done, err = a.awaitTurn(t.Context(), env.Clock)
		}
		if err != nil {
			return
		}
		defer done()
		if err = a.Budget.admit(); err == nil {
			reply, err = env.Model.Complete(t.Context(), request)
		}
	})
	if reply.Usage.TotalTokens = model.TotalTokens(reply.Usage); reply.Usage.TotalTokens == 0 {
		return reply, err
	}
	if env.Attempt != nil {
		env.Attempt.Spend(reply.Usage)
	}
	return reply, cmp.Or(a.Budget.spend(reply.Usage.TotalTokens), err)
}

// awaitTurn blocks until the rate limits allow a request.
func (a Agent) awaitTurn(ctx context.Context, clock engine.Clock) (done func(), err error) {
	var admittedUntil time.Time // an admission goes stale, as while a tool's server starts
	if a.TaskLimit != nil {
		admittedUntil = a.Admitted.Add(a.TaskLimit.Margin() / 2)
	}
	switch hasOwn := a.RateLimit != nil && a.RateLimit != a.TaskLimit; {
	case hasOwn && a.TaskLimit != nil:
		return a.RateLimit.WaitWith(ctx, clock, a.TaskLimit, admittedUntil)
	case hasOwn:
		return a.RateLimit.Wait(ctx, clock)
	case a.TaskLimit != nil && !clock.Now().Before(admittedUntil):
		return a.TaskLimit.Wait(ctx, clock)
	}
	return func() {}, nil
}
