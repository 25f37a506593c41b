package provider

import (
	"encoding/json"
	"net/url"
	"strings"

	"github.com/starflow-lang/starflow/internal/stdlib/model"
)

// chatProtocol is OpenAI's chat completions, which most servers speak.
type chatProtocol struct{}

type chatRequest struct {
	Model               string          `json:"model"`
	Messages            []chatMessage   `json:"messages"`
	Tools               []chatTool      `json:"tools,omitempty"`
	Temperature         *float64        `json:"temperature,omitempty"`
	MaxTokens           int             `json:"max_tokens,omitempty"`
	MaxCompletionTokens int             `json:"max_completion_tokens,omitempty"`
	ReasoningEffort     string          `json:"reasoning_effort,omitempty"`
	ResponseFormat      chatFormat      `json:"response_format,omitzero"`
	Stream              bool            `json:"stream,omitempty"`
	StreamOptions       json.RawMessage `json:"stream_options,omitempty"`
}

type chatFormat struct {
	Type       string      `json:"type"`
	JSONSchema namedSchema `json:"json_schema"`
}

// A namedSchema is a schema as both of OpenAI's protocols take it.
type namedSchema struct {
	Name   string        `json:"name"`
	Schema *model.Schema `json:"schema"`
	Strict bool          `json:"strict"`
}

func nameSchema(schema *model.Schema) namedSchema {
	return namedSchema{Name: "answer", Schema: schema, Strict: schema.IsStrict()}
}

type chatTool struct {
	Type     string     `json:"type"`
	Function model.Tool `json:"function"`
}

type chatMessage struct {
	Role       model.Role      `json:"role"`
	Content    json.RawMessage `json:"content"` // text, a list of parts, or null
	Refusal    string          `json:"refusal,omitempty"`
	ToolCalls  []chatCall      `json:"tool_calls,omitempty"`
	ToolCallID string          `json:"tool_call_id,omitempty"`
	chatReasoning
}

// chatReasoning is what thinking models want back, unchanged, with their tools' results.
type chatReasoning struct {
	ReasoningDetails []json.RawMessage `json:"reasoning_details,omitempty"`
	ReasoningContent string            `json:"reasoning_content,omitempty"`
	Reasoning        string            `json:"reasoning,omitempty"`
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

type chatPart struct {
	Type     string `json:"type"`
	Text     string `json:"text,omitempty"`
	ImageURL struct {
		URL string `json:"url"`
	} `json:"image_url,omitzero"`
	File struct {
		Name string `json:"filename"`
		Data string `json:"file_data"`
	} `json:"file,omitzero"`
}

type chatReply struct {
	Choices     []chatChoice `json:"choices"`
	Usage       chatUsage    `json:"usage"`
	Fingerprint string       `json:"system_fingerprint"`
	Error       *serverError `json:"error"`
}

type chatChoice struct {
	Message      chatMessage  `json:"message"`
	FinishReason string       `json:"finish_reason"`
	Error        *serverError `json:"error"`
}

type chatUsage struct {
	PromptTokens     int          `json:"prompt_tokens"`
	CompletionTokens int          `json:"completion_tokens"`
	TotalTokens      int          `json:"total_tokens"`
	Details          cacheDetails `json:"prompt_tokens_details"`
	Cost             *float64     `json:"cost"` // OpenRouter's
}

type cacheDetails struct {
	Read    int `json:"cached_tokens"`
	Written int `json:"cache_write_tokens"`
}

func (u chatUsage) fill(reply *model.Reply) {
	reply.Usage.PromptTokens = u.PromptTokens
	reply.Usage.CompletionTokens = u.CompletionTokens
	reply.Usage.TotalTokens = u.TotalTokens
	reply.CachedTokens = u.Details.Read
	reply.CacheWriteTokens = u.Details.Written
	reply.Cost = statedCost(u.Cost)
}

func (chatProtocol) endpoint(base *url.URL) *url.URL { return base.JoinPath("chat/completions") }

func (chatProtocol) encode(c *call) any {
	request := chatRequest{
		Model: c.to.model, Temperature: c.Temperature, ReasoningEffort: c.ReasoningEffort, Stream: c.OnText != nil,
	}
	if c.MaxTokens > 0 && !c.to.atOpenAI() && c.use(oldTokenLimit) {
		request.MaxTokens = c.MaxTokens
	} else {
		request.MaxCompletionTokens = c.MaxTokens
	}
	if request.Stream && c.use(streamUsage) {
		request.StreamOptions = json.RawMessage(`{"include_usage":true}`)
	}
	// A server that holds all output to the schema leaves the model no way to call a tool.
	blocksTools := len(c.Tools) > 0 && !c.to.atOpenAI()
	if c.Schema != nil && c.Schema.IsObject() && !blocksTools && c.use(nativeSchema) {
		request.ResponseFormat = chatFormat{Type: "json_schema", JSONSchema: nameSchema(c.Schema)}
	}
	for _, tool := range c.Tools {
		if c.to.provider == "gemini" {
			tool.Parameters = model.ForGemini(tool.Parameters)
		}
		request.Tools = append(request.Tools, chatTool{Type: "function", Function: tool})
	}
	request.Messages = chatMessages(c)
	return request
}

func chatMessages(c *call) []chatMessage {
	var messages []chatMessage
	var shown []model.Attachment // by the tools of the current turn
	for i, m := range c.Messages {
		switch m.Role {
		case model.System:
			if text := c.systemText(m); text != "" {
				messages = append(messages, chatMessage{Role: m.Role, Content: toJSON(text)})
			}
		case model.Assistant:
			messages = append(messages, chatAssistant(c, m))
		case model.ToolResult:
			text, attachments := c.toolResult(m)
			shown = append(shown, attachments...)
			messages = append(messages, chatMessage{Role: m.Role, Content: toJSON(text), ToolCallID: m.ToolCallID})
		default:
			messages = append(messages, chatUser(m.Content, m.Attachments))
		}
		// A tool's message holds only text, so its images follow the turn's last result.
		moreResults := i+1 < len(c.Messages) && c.Messages[i+1].Role == model.ToolResult
		if len(shown) > 0 && !moreResults {
			messages = append(messages, chatUser("The tools' results came with these attachments.", shown))
			shown = nil
		}
	}
	return messages
}

func chatUser(text string, attachments []model.Attachment) chatMessage {
	if len(attachments) == 0 {
		return chatMessage{Role: model.User, Content: toJSON(text)}
	}
	var parts []chatPart
	if text != "" {
		parts = append(parts, chatPart{Type: "text", Text: text})
	}
	for i, attachment := range attachments {
		var part chatPart
		if attachment.IsPDF() {
			part.Type = "file"
			part.File.Name = pdfName(i)
			part.File.Data = dataURL(attachment)
		} else {
			part.Type = "image_url"
			part.ImageURL.URL = dataURL(attachment)
		}
		parts = append(parts, part)
	}
	return chatMessage{Role: model.User, Content: toJSON(parts)}
}

func chatAssistant(c *call, m model.Message) chatMessage {
	var original chatMessage
	_ = json.Unmarshal(c.native(m), &original) // There is none if another server sent the message.
	message := chatMessage{Role: model.Assistant}
	if m.Content != "" || len(m.ToolCalls) == 0 {
		message.Content = toJSON(m.Content)
	}
	reasoned := original.Reasoning != "" || original.ReasoningContent != "" || len(original.ReasoningDetails) > 0
	if reasoned && c.use(returnedReasoning) {
		message.chatReasoning = original.chatReasoning
	}
	for i, asked := range m.ToolCalls {
		call := chatCall{ID: asked.ID, Type: "function"}
		call.Function.Name = asked.Name
		call.Function.Arguments = objectArguments(asked)
		if i < len(original.ToolCalls) {
			call.Extra = original.ToolCalls[i].Extra
		}
		message.ToolCalls = append(message.ToolCalls, call)
	}
	return message
}

func (chatProtocol) decode(c *call, body []byte, reply *model.Reply) error {
	var decoded chatReply
	if err := parseBody(body, &decoded, "a chat completion"); err != nil {
		return err
	}
	decoded.Usage.fill(reply)
	if decoded.Error != nil {
		return decoded.Error
	}
	if len(decoded.Choices) == 0 {
		return unreadable("has no choices", body)
	}
	choice := decoded.Choices[0]
	reply.FinishReason = strings.ToLower(choice.FinishReason)
	reply.Content = chatText(choice.Message.Content)
	for _, call := range choice.Message.ToolCalls {
		asked := model.ToolCall{ID: call.ID, Name: call.Function.Name, Arguments: call.Function.Arguments}
		reply.ToolCalls = append(reply.ToolCalls, asked)
		reply.Native = c.newNative(choice.Message)
	}
	switch {
	case choice.Error != nil:
		return choice.Error
	case choice.Message.Refusal != "":
		return refusedToAnswer(choice.Message.Refusal)
	case c.to.provider == "ollama" || decoded.Fingerprint == "fp_ollama":
		return checkWholePromptRead(c.Messages, reply.Usage.PromptTokens)
	}
	return nil
}

// chatText returns the text of a message's content.
func chatText(content json.RawMessage) string {
	var text string
	if json.Unmarshal(content, &text) == nil {
		return text
	}
	var parts []struct{ Type, Text string }
	_ = json.Unmarshal(content, &parts) // Content of another shape is an empty answer.
	for _, part := range parts {
		if part.Type == "text" {
			text += part.Text
		}
	}
	return text
}
