package provider

import (
	"cmp"
	"encoding/json"
	"net/url"
	"path"
	"strings"

	"github.com/starflow-lang/starflow/internal/stdlib/model"
)

// messagesProtocol is Anthropic's Messages.
type messagesProtocol struct{}

// defaultMaxTokens stands in for an agent's max_tokens, which this protocol demands.
const defaultMaxTokens = 16384

type messagesRequest struct {
	Model        string            `json:"model"`
	MaxTokens    int               `json:"max_tokens"`
	System       []json.RawMessage `json:"system,omitempty"`
	Messages     []messagesTurn    `json:"messages"`
	Tools        []messagesTool    `json:"tools,omitempty"`
	Temperature  *float64          `json:"temperature,omitempty"`
	OutputConfig struct {
		Effort string          `json:"effort,omitempty"`
		Format *messagesFormat `json:"format,omitempty"`
	} `json:"output_config,omitzero"`
	Stream bool `json:"stream,omitempty"`
}

type messagesFormat struct {
	Type   string          `json:"type"`
	Schema json.RawMessage `json:"schema"`
}

type messagesTool struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	InputSchema json.RawMessage `json:"input_schema"`
}

type messagesTurn struct {
	Role    model.Role        `json:"role"`
	Content []json.RawMessage `json:"content"`
}

// A messagesBlock is text, an image, a document, a tool's use or a tool's result.
type messagesBlock struct {
	Type      string            `json:"type"`
	Text      string            `json:"text,omitempty"`
	Source    *messagesSource   `json:"source,omitempty"`
	ID        string            `json:"id,omitempty"`
	Name      string            `json:"name,omitempty"`
	Input     json.RawMessage   `json:"input,omitempty"`
	ToolUseID string            `json:"tool_use_id,omitempty"`
	Content   []json.RawMessage `json:"content,omitempty"`
}

type messagesSource struct {
	Type      string `json:"type"`
	MediaType string `json:"media_type"`
	Data      []byte `json:"data"`
}

type messagesReply struct {
	Content    []json.RawMessage `json:"content"`
	StopReason string            `json:"stop_reason"`
	Usage      messagesUsage     `json:"usage"`
	Error      *serverError      `json:"error"`
}

type messagesUsage struct {
	InputTokens  int      `json:"input_tokens"` // without those of the cache
	OutputTokens int      `json:"output_tokens"`
	CacheRead    int      `json:"cache_read_input_tokens"`
	CacheWritten int      `json:"cache_creation_input_tokens"`
	Cost         *float64 `json:"cost"` // OpenRouter's
}

// endpoint adds the version if the base lacks it, as it does for Anthropic's own clients.
func (messagesProtocol) endpoint(base *url.URL) *url.URL {
	if path.Base(base.Path) == "v1" {
		return base.JoinPath("messages")
	}
	return base.JoinPath("v1/messages")
}

func (messagesProtocol) encode(c *call) any {
	request := messagesRequest{
		Model: c.to.model, MaxTokens: cmp.Or(c.MaxTokens, defaultMaxTokens),
		Temperature: c.Temperature, Stream: c.OnText != nil,
	}
	request.OutputConfig.Effort = c.ReasoningEffort
	if c.Schema != nil {
		schema := c.Schema.ForAnthropic()
		if schema != nil && c.use(nativeSchema) {
			request.OutputConfig.Format = &messagesFormat{Type: "json_schema", Schema: schema}
		}
	}
	for _, tool := range c.Tools {
		described := messagesTool{Name: tool.Name, Description: tool.Description, InputSchema: tool.Parameters}
		request.Tools = append(request.Tools, described)
	}
	for _, m := range c.Messages {
		switch m.Role {
		case model.System:
			request.System = append(request.System, messagesContent(c.systemText(m), nil)...)
		case model.Assistant:
			request.add(model.Assistant, messagesAssistant(c, m)...)
		case model.ToolResult:
			content := messagesContent(c.toolResult(m))
			request.add(model.User, toJSON(messagesBlock{Type: "tool_result", ToolUseID: m.ToolCallID, Content: content}))
		default:
			request.add(model.User, messagesContent(m.Content, m.Attachments)...)
		}
	}
	return request
}

// add adds blocks to the conversation. All the results of one turn's tools must be in one message.
func (r *messagesRequest) add(role model.Role, blocks ...json.RawMessage) {
	last := len(r.Messages) - 1
	if last >= 0 && r.Messages[last].Role == role {
		r.Messages[last].Content = append(r.Messages[last].Content, blocks...)
	} else if len(blocks) > 0 {
		r.Messages = append(r.Messages, messagesTurn{Role: role, Content: blocks})
	}
}

func messagesContent(text string, attachments []model.Attachment) []json.RawMessage {
	var blocks []json.RawMessage
	for _, a := range attachments {
		block := messagesBlock{Type: "image", Source: &messagesSource{Type: "base64", MediaType: a.MediaType, Data: a.Data}}
		if a.IsPDF() {
			block.Type = "document"
		}
		blocks = append(blocks, toJSON(block))
	}
	if strings.TrimSpace(text) != "" { // The server refuses a blank block.
		blocks = append(blocks, toJSON(messagesBlock{Type: "text", Text: text}))
	}
	return blocks
}

func messagesAssistant(c *call, m model.Message) []json.RawMessage {
	var blocks []json.RawMessage
	if json.Unmarshal(c.native(m), &blocks) == nil {
		return blocks
	}
	blocks = messagesContent(m.Content, nil)
	for _, call := range m.ToolCalls {
		input := json.RawMessage(objectArguments(call))
		blocks = append(blocks, toJSON(messagesBlock{Type: "tool_use", ID: call.ID, Name: call.Name, Input: input}))
	}
	return blocks
}

func (messagesProtocol) decode(c *call, body []byte, reply *model.Reply) error {
	var decoded messagesReply
	if err := parseBody(body, &decoded, "a message"); err != nil {
		return err
	}
	usage := decoded.Usage
	reply.Usage.PromptTokens = usage.InputTokens + usage.CacheRead + usage.CacheWritten
	reply.Usage.CompletionTokens = usage.OutputTokens
	reply.CachedTokens = usage.CacheRead
	reply.CacheWriteTokens = usage.CacheWritten
	reply.Cost = statedCost(usage.Cost)
	reply.FinishReason = decoded.StopReason
	if decoded.Error != nil {
		return decoded.Error
	}
	if decoded.Content == nil && decoded.StopReason == "" {
		return unreadable("has no content", body)
	}
	var kept []json.RawMessage
	for _, raw := range decoded.Content {
		var block messagesBlock
		_ = json.Unmarshal(raw, &block) // Blocks of other kinds may have other shapes.
		switch block.Type {
		case "text":
			reply.Content += block.Text
		case "tool_use":
			call := model.ToolCall{ID: block.ID, Name: block.Name, Arguments: string(block.Input)}
			reply.ToolCalls = append(reply.ToolCalls, call)
		}
		if block.Type != "text" || strings.TrimSpace(block.Text) != "" {
			kept = append(kept, raw)
		}
	}
	if len(reply.ToolCalls) > 0 {
		reply.Native = c.newNative(kept)
	}
	return nil
}

// A messagesStream adds up the deltas of each block of a message.
type messagesStream struct {
	reply   messagesReply
	blocks  []streamedBlock
	stopped bool
}

type streamedBlock struct {
	start                            json.RawMessage
	text, thinking, signature, input []byte
}

type messagesEvent struct {
	Type    string
	Index   int
	Message struct{ Usage json.RawMessage }
	Block   json.RawMessage `json:"content_block"`
	Delta   struct {
		Text, Thinking, Signature string
		PartialJSON               string `json:"partial_json"`
		StopReason                string `json:"stop_reason"`
	}
	Usage json.RawMessage
}

func (messagesProtocol) newStream() stream { return &messagesStream{} }

func (s *messagesStream) add(data []byte) (string, error) {
	var event messagesEvent
	if err := parseBody(data, &event, "a stream of a message's events"); err != nil {
		return "", err
	}
	switch event.Type {
	case "message_start":
		_ = json.Unmarshal(event.Message.Usage, &s.reply.Usage) // A server may count nothing.
	case "content_block_start":
		s.blocks = append(s.blocks, streamedBlock{start: event.Block})
	case "content_block_delta":
		if event.Index < 0 || event.Index >= len(s.blocks) {
			return "", unreadable("adds to a block that it has not begun", data)
		}
		block := &s.blocks[event.Index]
		block.text = append(block.text, event.Delta.Text...)
		block.thinking = append(block.thinking, event.Delta.Thinking...)
		block.signature = append(block.signature, event.Delta.Signature...)
		block.input = append(block.input, event.Delta.PartialJSON...)
		return event.Delta.Text, nil
	case "message_delta":
		s.reply.StopReason = event.Delta.StopReason
		_ = json.Unmarshal(event.Usage, &s.reply.Usage) // Its counts replace the earlier ones.
	case "message_stop":
		s.stopped = true
	case "error":
		return "", errorIn(data)
	}
	return "", nil
}

func (s *messagesStream) whole() []byte {
	if !s.stopped {
		return nil
	}
	for _, block := range s.blocks {
		added := struct {
			Text      string          `json:"text,omitempty"`
			Thinking  string          `json:"thinking,omitempty"`
			Signature string          `json:"signature,omitempty"`
			Input     json.RawMessage `json:"input,omitempty"`
		}{Text: string(block.text), Thinking: string(block.thinking), Signature: string(block.signature)}
		if json.Valid(block.input) {
			added.Input = block.input
		} else if len(block.input) > 0 && s.reply.StopReason == "tool_use" {
			return nil // The call would be made without its arguments.
		}
		s.reply.Content = append(s.reply.Content, merged(block.start, toJSON(added)))
	}
	return toJSON(s.reply)
}
