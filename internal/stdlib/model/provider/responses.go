package provider

import (
	"cmp"
	"encoding/json"
	"net/url"

	"github.com/starflow-lang/starflow/internal/stdlib/model"
)

// responsesProtocol is OpenAI's Responses. Each request holds the whole
// conversation, and asks the server to store nothing.
type responsesProtocol struct{}

type responsesRequest struct {
	Model           string            `json:"model"`
	Instructions    string            `json:"instructions,omitempty"`
	Input           []json.RawMessage `json:"input"`
	Tools           []responsesTool   `json:"tools,omitempty"`
	Temperature     *float64          `json:"temperature,omitempty"`
	MaxOutputTokens int               `json:"max_output_tokens,omitempty"`
	Reasoning       struct {
		Effort string `json:"effort"`
	} `json:"reasoning,omitzero"`
	Text struct {
		Format responsesFormat `json:"format"`
	} `json:"text,omitzero"`
	Include []string `json:"include,omitempty"`
	Store   bool     `json:"store"`
	Stream  bool     `json:"stream,omitempty"`
}

type responsesFormat struct {
	Type string `json:"type"`
	namedSchema
}

type responsesTool struct {
	Type string `json:"type"`
	model.Tool
	// Strict is always sent, since without it the server makes every parameter required.
	Strict bool `json:"strict"`
}

// A responsesItem is a message, a function's call, or that call's output.
type responsesItem struct {
	Type      string          `json:"type"`
	Role      model.Role      `json:"role,omitempty"`
	Content   json.RawMessage `json:"content,omitempty"`
	CallID    string          `json:"call_id,omitempty"`
	Name      string          `json:"name,omitempty"`
	Arguments string          `json:"arguments,omitempty"`
	Output    json.RawMessage `json:"output,omitempty"`
}

type responsesPart struct {
	Type     string `json:"type"`
	Text     string `json:"text,omitempty"`
	Refusal  string `json:"refusal,omitempty"`
	ImageURL string `json:"image_url,omitempty"`
	Detail   string `json:"detail,omitempty"`
	FileName string `json:"filename,omitempty"`
	FileData string `json:"file_data,omitempty"`
}

type responsesReply struct {
	Status     string
	Output     []json.RawMessage
	Incomplete struct{ Reason string } `json:"incomplete_details"`
	Error      *serverError
	Usage      struct {
		InputTokens  int          `json:"input_tokens"`
		OutputTokens int          `json:"output_tokens"`
		Details      cacheDetails `json:"input_tokens_details"`
		Cost         *float64     // OpenRouter's
	}
}

func (responsesProtocol) endpoint(base *url.URL) *url.URL { return base.JoinPath("responses") }

func (responsesProtocol) encode(c *call) any {
	request := responsesRequest{
		Model: c.to.model, Temperature: c.Temperature, MaxOutputTokens: c.MaxTokens, Stream: c.OnText != nil,
	}
	request.Reasoning.Effort = c.ReasoningEffort
	if c.Schema != nil && c.Schema.IsObject() && c.use(nativeSchema) {
		request.Text.Format = responsesFormat{Type: "json_schema", namedSchema: nameSchema(c.Schema)}
	}
	for _, tool := range c.Tools {
		request.Tools = append(request.Tools, responsesTool{Type: "function", Tool: tool})
	}
	if len(c.Tools) > 0 && c.use(returnedReasoning) {
		request.Include = []string{"reasoning.encrypted_content"}
	}
	for _, m := range c.Messages {
		switch m.Role {
		case model.System:
			request.Instructions = joinParagraphs(request.Instructions, c.systemText(m))
		case model.Assistant:
			request.Input = append(request.Input, responsesAssistant(c, m)...)
		case model.ToolResult:
			output := responsesContent(c.toolResult(m))
			item := responsesItem{Type: "function_call_output", CallID: m.ToolCallID, Output: output}
			request.Input = append(request.Input, toJSON(item))
		default:
			item := responsesItem{Type: "message", Role: m.Role, Content: responsesContent(m.Content, m.Attachments)}
			request.Input = append(request.Input, toJSON(item))
		}
	}
	return request
}

func joinParagraphs(first, second string) string {
	if first == "" || second == "" {
		return first + second
	}
	return first + "\n\n" + second
}

func responsesContent(text string, attachments []model.Attachment) json.RawMessage {
	if len(attachments) == 0 {
		return toJSON(text)
	}
	var parts []responsesPart
	if text != "" {
		parts = append(parts, responsesPart{Type: "input_text", Text: text})
	}
	for i, a := range attachments {
		if a.IsPDF() {
			parts = append(parts, responsesPart{Type: "input_file", FileName: pdfName(i), FileData: dataURL(a)})
		} else {
			parts = append(parts, responsesPart{Type: "input_image", ImageURL: dataURL(a), Detail: "auto"})
		}
	}
	return toJSON(parts)
}

func responsesAssistant(c *call, m model.Message) []json.RawMessage {
	var items []json.RawMessage
	if json.Unmarshal(c.native(m), &items) == nil && c.use(returnedReasoning) {
		return items
	}
	items = nil
	if m.Content != "" {
		items = append(items, toJSON(responsesItem{Type: "message", Role: m.Role, Content: toJSON(m.Content)}))
	}
	for _, call := range m.ToolCalls {
		item := responsesItem{Type: "function_call", CallID: call.ID, Name: call.Name, Arguments: objectArguments(call)}
		items = append(items, toJSON(item))
	}
	return items
}

func (responsesProtocol) decode(c *call, body []byte, reply *model.Reply) error {
	var decoded responsesReply
	if err := parseBody(body, &decoded, "a response"); err != nil {
		return err
	}
	reply.Usage.PromptTokens = decoded.Usage.InputTokens
	reply.Usage.CompletionTokens = decoded.Usage.OutputTokens
	reply.CachedTokens = decoded.Usage.Details.Read
	reply.CacheWriteTokens = decoded.Usage.Details.Written
	reply.Cost = statedCost(decoded.Usage.Cost)
	if decoded.Error != nil {
		return decoded.Error
	}
	if decoded.Output == nil && decoded.Status == "" {
		return unreadable("has no output", body)
	}
	var refusal string
	for i, raw := range decoded.Output {
		var item struct {
			responsesItem
			Phase string
		}
		_ = json.Unmarshal(raw, &item) // Items of other kinds may have other shapes.
		switch {
		case item.Type == "function_call":
			call := model.ToolCall{ID: item.CallID, Name: item.Name, Arguments: item.Arguments}
			reply.ToolCalls = append(reply.ToolCalls, call)
			decoded.Output[i] = merged(raw, toJSON(map[string]string{"arguments": objectArguments(call)}))
		case item.Type == "message" && item.Phase != "commentary":
			var parts []responsesPart
			_ = json.Unmarshal(item.Content, &parts) // Content of another shape is an empty answer.
			for _, part := range parts {
				reply.Content += part.Text
				refusal += part.Refusal
			}
		}
	}
	if len(reply.ToolCalls) > 0 {
		reply.Native = c.newNative(decoded.Output)
	}
	reply.FinishReason = responsesEnding(c, &decoded, reply)
	if refusal != "" {
		return refusedToAnswer(refusal)
	}
	return nil
}

// responsesEnding returns why a response ended, in the words of chat completions.
func responsesEnding(c *call, decoded *responsesReply, reply *model.Reply) string {
	// llama.cpp says "completed" of a reply that it has cut off.
	atLimit := c.MaxTokens > 0 && reply.Usage.CompletionTokens >= c.MaxTokens && !c.to.atOpenAI()
	switch {
	case decoded.Incomplete.Reason == "max_output_tokens" || atLimit:
		return "length"
	case decoded.Status != "completed" && decoded.Status != "":
		return cmp.Or(decoded.Incomplete.Reason, decoded.Status)
	case len(reply.ToolCalls) > 0:
		return "tool_calls"
	}
	return "stop"
}

// A responsesStream waits for the last event, which holds the whole response.
type responsesStream struct{ response json.RawMessage }

func (responsesProtocol) newStream() stream { return &responsesStream{} }

func (s *responsesStream) add(data []byte) (string, error) {
	var event struct {
		Type            string
		Delta, Response json.RawMessage
	}
	if err := parseBody(data, &event, "a stream of a response's events"); err != nil {
		return "", err
	}
	switch event.Type {
	case "response.output_text.delta":
		return chatText(event.Delta), nil
	case "response.completed", "response.incomplete", "response.failed":
		s.response = event.Response
	case "error":
		return "", errorIn(data)
	}
	return "", nil
}

func (s *responsesStream) whole() []byte { return s.response }
