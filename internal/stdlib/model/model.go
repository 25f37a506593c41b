// Package model talks to language models: what a request and a reply are, the
// chat-completions client, the offline mock, and the schemas that replies must fit.
package model

import (
	"context"
	"encoding/json"

	"github.com/starflow-lang/starflow/engine"
)

// A Model answers requests. It is called concurrently, and never retries: the
// task's policy does that.
type Model interface {
	// Complete returns the next message of a conversation. The reply's Usage
	// counts even if there is an error.
	Complete(context.Context, *Request) (Reply, error)
}

// A Request is one turn of an agent's conversation.
type Request struct {
	// Model is the name that the script gave, with any provider prefix, or "".
	Model string
	// BaseURL and APIKey are the agent's api_base and api_key, or "".
	BaseURL, APIKey string
	Messages        []Message
	Tools           []Tool
	Temperature     *float64
	// MaxTokens bounds the reply, unless it is zero.
	MaxTokens int
	// Schema is what the answer must fit, or nil. The messages state it too.
	Schema *Schema
}

// Role says who a message is from.
type Role string

// The roles.
const (
	System     Role = "system"
	User       Role = "user"
	Assistant  Role = "assistant"
	ToolResult Role = "tool"
)

// A Message is one entry of a conversation.
type Message struct {
	Role    Role
	Content string
	// ToolCalls are the calls that the assistant asks for.
	ToolCalls []ToolCall
	// ToolCallID is the call that a ToolResult answers.
	ToolCallID string

	reasoning reasoning
}

// A ToolCall asks for one call of a [Tool].
type ToolCall struct {
	ID, Name string
	// Arguments should be a JSON object.
	Arguments string

	extra json.RawMessage
}

// A Tool is a function that the model may ask for.
type Tool struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	// Parameters is the JSON Schema of the arguments.
	Parameters json.RawMessage `json:"parameters"`
}

// A Reply is the assistant's message, and what it cost.
type Reply struct {
	Message
	Usage engine.Usage
	// Provider, such as "openai", and Model, less any prefix, say who was asked.
	// Like FinishReason, they are set as far as they are known, also with an error.
	Provider, Model string
	// FinishReason is why the model stopped, such as "stop" or "length", or "".
	FinishReason string
}

// Offline marks a model that reaches no server, so that its agents need start
// no tools and wait for no rate limit.
type Offline struct{ Model }
