// Package model says what a request to a language model and its reply are. It
// also holds the offline mock, and the schemas that replies must fit.
package model

import (
	"context"
	"encoding/json"

	"github.com/starflow-lang/starflow/engine"
)

// A Model answers requests. It is called concurrently, and never retries: the
// agent and the task's policy do that.
type Model interface {
	// Complete returns the next message of a conversation. The reply's Usage
	// counts even if there is an error.
	Complete(context.Context, *Request) (Reply, error)
}

// Offline marks a model that reaches no server, so that its agents need start
// no tools and wait for no rate limit.
type Offline struct{ Model }

// A Request is one turn of an agent's conversation, or a call of embed.
type Request struct {
	// Model is the name that the script gave, with any provider prefix, or "".
	Model string
	// BaseURL and APIKey are the agent's api_base and api_key, or "".
	BaseURL, APIKey string
	// API is the protocol that the script chose, or "".
	API API
	// Headers are added to the HTTP request. They may hold secrets.
	Headers map[string]string

	Messages    []Message
	Tools       []Tool
	Temperature *float64
	// MaxTokens bounds the reply, unless it is zero.
	MaxTokens int
	// ReasoningEffort is a word such as "low", or "".
	ReasoningEffort string
	// Options is a JSON object of further fields for the request, or nil.
	Options json.RawMessage
	// Schema is what the answer must fit, or nil. The system message states it too.
	Schema *Schema

	// Embed, unless it is empty, asks for a vector for each of its texts. There
	// are no Messages then.
	Embed []string
	// Price is the agent's price, or nil.
	Price *Price
	// OnText, unless it is nil, may be given the reply's text piece by piece
	// before Complete returns.
	OnText func(text string)
}

// A Target is where a request goes, once the defaults are filled in.
type Target struct {
	// Server is the address and the protocol.
	Server string
	Model  string
	// Priced says that the model is in the list of prices.
	Priced bool
}

// API names a protocol.
type API string

// The protocols.
const (
	Chat      API = "chat"      // OpenAI's chat completions
	Responses API = "responses" // OpenAI's Responses
	Messages  API = "messages"  // Anthropic's Messages
)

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
	// Attachments are the images and PDFs of a user's message or a tool's result.
	Attachments []Attachment
	// ToolCalls are the calls that the assistant asks for.
	ToolCalls []ToolCall
	// ToolCallID is the call that a ToolResult answers.
	ToolCallID string
	// Native is what a server wants back with an assistant's message.
	Native Native
}

// Native holds a reply's reasoning and signatures in a protocol's own form. They
// go back only to the server and model that sent them.
type Native struct {
	Sender string
	JSON   json.RawMessage
}

// A ToolCall asks for one call of a [Tool].
type ToolCall struct {
	ID, Name string
	// Arguments should be a JSON object.
	Arguments string
}

// A Tool is a function that the model may ask for.
type Tool struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	// Parameters is the JSON Schema of the arguments.
	Parameters json.RawMessage `json:"parameters"`
}

// A Reply is the assistant's message, and what it cost. Each field is set as far
// as it is known, also beside an error.
type Reply struct {
	Message
	// Vectors answers a request's Embed, in its order.
	Vectors [][]float64

	Usage engine.Usage
	// CachedTokens is how many of the prompt's tokens the server read from its
	// cache, and CacheWriteTokens how many it charged for putting there.
	CachedTokens, CacheWriteTokens int
	Cost                           Cost

	// Provider, such as "openai", and Model, less any prefix, say who was asked.
	Provider, Model string
	// FinishReason is why the model stopped, such as "stop" or "length", or "".
	FinishReason string

	// Status is the HTTP status of a request that failed, or zero.
	Status int
	// Fault says what an error means for other requests.
	Fault Fault
	// RequestsLeft and TokensLeft are what the server said of its rate limits.
	RequestsLeft, TokensLeft Allowance
}
