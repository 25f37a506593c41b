package model

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/stdlib/outbound"
)

const requestTimeout = 10 * time.Minute

// Chat is the [Model] that speaks the OpenAI chat-completions protocol.
type Chat struct {
	HTTP *outbound.Client
	// LookupEnv gives the providers' keys and base URLs, and STARFLOW_MODEL.
	LookupEnv func(name string) (string, bool)
	// ProvidersOnly refuses a request with a base URL of its own.
	ProvidersOnly bool
}

type chatRequest struct {
	Model               string        `json:"model"`
	Messages            []chatMessage `json:"messages"`
	Tools               []chatTool    `json:"tools,omitempty"`
	Temperature         *float64      `json:"temperature,omitempty"`
	MaxTokens           int           `json:"max_tokens,omitempty"`
	MaxCompletionTokens int           `json:"max_completion_tokens,omitempty"`
}

type chatTool struct {
	Type     string `json:"type"`
	Function Tool   `json:"function"`
}

type chatMessage struct {
	Role       Role       `json:"role"`
	Content    *chatText  `json:"content"`
	Refusal    string     `json:"refusal,omitempty"`
	ToolCalls  []chatCall `json:"tool_calls,omitempty"`
	ToolCallID string     `json:"tool_call_id,omitempty"`
	reasoning
}

// reasoning is what thinking models want back, unchanged, with their tools' results.
type reasoning struct {
	ReasoningDetails json.RawMessage `json:"reasoning_details,omitempty"`
	ReasoningContent string          `json:"reasoning_content,omitempty"`
	Reasoning        json.RawMessage `json:"reasoning,omitempty"`
}

type chatCall struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
	// Extra holds Gemini's thought signature, without which it refuses the next turn.
	Extra json.RawMessage `json:"extra_content,omitempty"`
}

// chatText is a message's content: a string, or a list of typed parts.
type chatText string

func (t *chatText) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, (*string)(t))
	}
	var parts []struct{ Type, Text string }
	err := json.Unmarshal(data, &parts)
	var text strings.Builder
	for _, part := range parts {
		if part.Type == "text" {
			text.WriteString(part.Text)
		}
	}
	*t = chatText(text.String())
	return err
}

type chatReply struct {
	Choices []struct {
		Message      chatMessage  `json:"message"`
		FinishReason string       `json:"finish_reason"`
		Error        *serverError `json:"error"`
	} `json:"choices"`
	Usage engine.Usage `json:"usage"`
	Error *serverError `json:"error"`
}

// Complete makes exactly one request.
func (c *Chat) Complete(ctx context.Context, r *Request) (Reply, error) {
	to, err := c.target(r)
	if err != nil {
		return Reply{}, engine.Fail(engine.Permanent, err)
	}
	body, err := json.Marshal(encodeRequest(r, to))
	if err != nil {
		return Reply{}, engine.Fail(engine.Permanent, err)
	}
	header := http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json"}}
	if to.key != "" {
		header.Set("Authorization", "Bearer "+to.key)
	}
	response, err := c.HTTP.Do(ctx, outbound.Request{
		Method: http.MethodPost, URL: to.base.JoinPath("chat/completions"), Header: header, Body: body,
		Timeout: requestTimeout, Trusted: to.trusted, KeepMethod: true,
	})
	var reply Reply
	if err == nil {
		reply, err = decodeReply(response)
	}
	if reply.Provider, reply.Model = to.provider, to.model; err != nil {
		err = fmt.Errorf("model %s: %w", to.model, err)
	}
	return reply, err
}

func encodeRequest(r *Request, to target) chatRequest {
	request := chatRequest{Model: to.model, Temperature: r.Temperature, MaxTokens: r.MaxTokens}
	// OpenAI's reasoning models refuse max_tokens; other servers ignore its successor.
	if host := to.base.Hostname(); strings.HasSuffix(host, ".openai.com") || strings.HasSuffix(host, ".openai.azure.com") {
		request.MaxTokens, request.MaxCompletionTokens = 0, r.MaxTokens
	}
	for _, tool := range r.Tools {
		if to.provider == "gemini" {
			tool.Parameters = forGemini(tool.Parameters)
		}
		request.Tools = append(request.Tools, chatTool{"function", tool})
	}
	for _, m := range r.Messages {
		message := chatMessage{Role: m.Role, ToolCallID: m.ToolCallID, reasoning: m.reasoning}
		if to.provider != "ollama" {
			message.Reasoning = nil // Groq sends it too, but takes it back for some models only
		}
		if m.Content != "" || len(m.ToolCalls) == 0 {
			message.Content = new(chatText(m.Content))
		}
		for _, c := range m.ToolCalls {
			call := chatCall{ID: c.ID, Type: "function", Extra: c.extra}
			call.Function.Name, call.Function.Arguments = c.Name, c.Arguments
			message.ToolCalls = append(message.ToolCalls, call)
		}
		request.Messages = append(request.Messages, message)
	}
	return request
}

func decodeReply(response *outbound.Response) (Reply, error) {
	if response.Status/100 != 2 {
		return Reply{}, errorIn(response.Body).failure(response.Status, response.Header)
	}
	var decoded chatReply
	if err := json.Unmarshal(response.Body, &decoded); err != nil {
		return Reply{}, engine.Fail(engine.Transient, fmt.Errorf("the reply is not a chat completion (%w): %s", err, Excerpt(string(response.Body))))
	}
	reply := Reply{Usage: decoded.Usage}
	reply.Usage.TotalTokens = TotalTokens(reply.Usage)
	fault := decoded.Error
	if len(decoded.Choices) > 0 {
		fault = cmp.Or(fault, decoded.Choices[0].Error)
	}
	if fault != nil { // a gateway that has sent its status reports errors in the body
		return reply, fault.failure(fault.status(), response.Header)
	}
	if len(decoded.Choices) == 0 {
		return reply, engine.Fail(engine.Transient, fmt.Errorf("the reply has no choices: %s", Excerpt(string(response.Body))))
	}
	message := decoded.Choices[0].Message
	reply.FinishReason = strings.ToLower(decoded.Choices[0].FinishReason)
	if err := checkEnding(&message, reply.FinishReason); err != nil {
		return reply, err
	}
	reply.Message = Message{Role: Assistant, reasoning: message.reasoning}
	if message.Content != nil {
		reply.Content = string(*message.Content)
	}
	for _, call := range message.ToolCalls {
		if call.ID == "" { // Gemini may give none, yet each result must name its call
			call.ID = "call_" + rand.Text()
		}
		reply.ToolCalls = append(reply.ToolCalls, ToolCall{call.ID, call.Function.Name, call.Function.Arguments, call.Extra})
	}
	return reply, nil
}

// checkEnding returns an error unless the model finished what it had to say.
func checkEnding(message *chatMessage, finish string) error {
	if message.Refusal != "" {
		return engine.Fail(engine.Permanent, fmt.Errorf("it refused: %s", Excerpt(message.Refusal)))
	}
	if err := CheckFinish(finish); err != nil {
		return err
	}
	if len(message.ToolCalls) == 0 && (message.Content == nil || finish == "tool_calls") {
		return engine.Fail(engine.Transient, errors.New("the reply holds neither an answer nor a tool call"))
	}
	return nil
}

// CheckFinish returns an error if a finish reason tells of a refused or unfinished reply.
func CheckFinish(finish string) error {
	switch finish = strings.ToLower(finish); {
	case finish == "refusal" || strings.HasPrefix(finish, "content_filter"):
		return engine.Fail(engine.Permanent, fmt.Errorf("it refused (%s)", finish))
	case finish == "length" || finish == "max_tokens" || finish == "model_length" || finish == "model_context_window_exceeded":
		return engine.Fail(engine.Permanent, errors.New("the reply was cut off at the token limit: raise max_tokens, or ask for less"))
	}
	switch finish {
	case "", "stop", "tool_calls", "eos", "eos_token", "end_turn", "stop_sequence", "tool_use":
		return nil
	}
	return engine.Fail(engine.Transient, fmt.Errorf("the reply ended early (finish_reason %q)", finish))
}

// TotalTokens returns the total of a usage that may state only its parts.
func TotalTokens(usage engine.Usage) int {
	return max(usage.TotalTokens, usage.PromptTokens+usage.CompletionTokens)
}
