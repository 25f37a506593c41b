package engine

import "go.starlark.net/starlark"

// A Note is one entry in the transcript of a call: a message to a model, a reply,
// a tool's result, or what a command wrote.
type Note struct {
	// Role is "system", "user", "assistant" or "tool", or for a command "stdout" or "stderr".
	Role string `json:"role"`
	// Name is the model that replied, the tool, or the command as it was written.
	Name string `json:"name,omitempty"`
	// Text is the message. That of a reply is raw, with any reasoning.
	Text string `json:"text"`
	// Attachments describe the message's images and PDFs, which are not shown.
	Attachments []string `json:"attachments,omitempty"`
	// ToolCalls are those that a reply asks for.
	ToolCalls []ToolCall `json:"tool_calls,omitempty"`
	// Error says why a request failed, or why its reply is no answer.
	Error string `json:"error,omitempty"`
	Usage Usage  `json:"usage,omitzero"`
	// From is "cache" or "earlier attempt" for what was reused, and otherwise "".
	From string `json:"from,omitempty"`

	// Key, unless it is "", lets a later attempt use the note again, with State,
	// in place of a request or a tool call.
	Key   string         `json:"-"`
	State starlark.Value `json:"-"`
	// Sample is a reply's key in the [ReplyCache], or "".
	Sample string `json:"-"`
}

// A ToolCall is a model's wish for one call of a tool.
type ToolCall struct {
	ID        string `json:"-"`
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}
