package sdktest

import (
	"errors"
	"net/http"
	"testing"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/anthropics/anthropic-sdk-go/option"
	"github.com/anthropics/anthropic-sdk-go/shared"

	"github.com/starflow-lang/starflow/internal/stdlib/model"
)

// anthropic returns the SDK's service alone, since its whole client looks for the user's own settings.
func (s *server) anthropic() *anthropic.MessageService {
	return new(anthropic.NewMessageService(option.WithBaseURL(s.url), option.WithAPIKey(key), option.WithMaxRetries(0)))
}

const messageUsage = `"usage":{"input_tokens":6,"cache_read_input_tokens":2,"cache_creation_input_tokens":1,"output_tokens":1}`

func readMessage(m *anthropic.Message) reading {
	call := m.Content[2]
	input := m.Usage.InputTokens + m.Usage.CacheReadInputTokens + m.Usage.CacheCreationInputTokens
	return reading{m.Content[1].Text, call.ID, call.Name, string(call.Input), input, m.Usage.CacheReadInputTokens, m.Usage.OutputTokens}
}

func TestMessages(t *testing.T) {
	s := newServer(t, `{"id":"msg_1","type":"message","role":"assistant","stop_reason":"tool_use","content":[
{"type":"thinking","thinking":"Hm","signature":"signed"},{"type":"text","text":"One moment"},
{"type":"tool_use","id":"toolu_1","name":"look","input":{"n":1}}],`+messageUsage+`}`)
	picture := anthropic.NewImageBlockBase64(image.MediaType, encoded(image))
	tool := anthropic.ToolParam{Name: "look", Description: anthropic.String("Looks."), InputSchema: anthropic.ToolInputSchemaParam{
		Properties: schemaMap()["properties"], Required: []string{"n"}, ExtraFields: map[string]any{"additionalProperties": false},
	}}
	params := anthropic.MessageNewParams{
		Model: "m", MaxTokens: 100, Temperature: anthropic.Float(0.5), System: []anthropic.TextBlockParam{{Text: "Help."}},
		Tools: []anthropic.ToolUnionParam{{OfTool: &tool}},
		OutputConfig: anthropic.OutputConfigParam{
			Effort: anthropic.OutputConfigEffortLow, Format: anthropic.JSONOutputFormatParam{Schema: schemaMap()},
		},
		Messages: []anthropic.MessageParam{
			anthropic.NewUserMessage(anthropic.NewTextBlock("Hi")),
			anthropic.NewAssistantMessage(anthropic.NewTextBlock("Hello")),
			anthropic.NewUserMessage(picture, anthropic.NewDocumentBlock(anthropic.Base64PDFSourceParam{Data: encoded(pdf)}),
				anthropic.NewTextBlock("See")),
		},
	}
	request := firstRequest(t, "anthropic/m", "")
	first, err := s.anthropic().New(t.Context(), params)
	reply := s.sendSame(request, err)
	s.wantSame(reply, readMessage(first))

	goOn := func(theirs *anthropic.Message, ours model.Reply) {
		answer(request, ours)
		result := anthropic.ToolResultBlockParam{ToolUseID: theirs.Content[2].ID, Content: []anthropic.ToolResultBlockParamContentUnion{
			{OfImage: picture.OfImage}, {OfText: &anthropic.TextBlockParam{Text: "Found"}},
		}}
		results := anthropic.NewUserMessage(anthropic.ContentBlockParamUnion{OfToolResult: &result})
		params.Messages = append(params.Messages, theirs.ToParam(), results)
	}
	delta := func(index, fields string) string {
		return `{"type":"content_block_delta","index":` + index + `,"delta":{` + fields + `}}`
	}
	s.body = events(`{"type":"message_start","message":{"id":"msg_2","type":"message","role":"assistant","content":[],`+messageUsage+`}}`,
		`{"type":"content_block_start","index":0,"content_block":{"type":"thinking","thinking":"","signature":""}}`,
		delta("0", `"type":"thinking_delta","thinking":"Again"`), delta("0", `"type":"signature_delta","signature":"sealed"`),
		`{"type":"content_block_stop","index":0}`, `{"type":"ping"}`,
		`{"type":"content_block_start","index":1,"content_block":{"type":"text","text":""}}`,
		delta("1", `"type":"text_delta","text":"One "`), delta("1", `"type":"text_delta","text":"more"`),
		`{"type":"content_block_stop","index":1}`,
		`{"type":"content_block_start","index":2,"content_block":{"type":"tool_use","id":"toolu_2","name":"look","input":{}}}`,
		delta("2", `"type":"input_json_delta","partial_json":"{\"n\""`), delta("2", `"type":"input_json_delta","partial_json":":2}"`),
		`{"type":"content_block_stop","index":2}`,
		`{"type":"message_delta","delta":{"stop_reason":"tool_use"},"usage":{"output_tokens":7}}`, `{"type":"message_stop"}`)
	shown := ""
	request.OnText = func(text string) { shown += text }
	// The second round sends back what the first put together from the stream.
	for range 2 {
		goOn(first, reply)
		stream := s.anthropic().NewStreaming(t.Context(), params)
		first = &anthropic.Message{}
		for stream.Next() {
			if err := first.Accumulate(stream.Current()); err != nil {
				t.Fatal(err)
			}
		}
		reply = s.sendSame(request, stream.Err())
		s.wantSame(reply, readMessage(first))
	}
	if shown != "One moreOne more" {
		t.Errorf("we showed %q", shown)
	}
}

func TestAnthropicsErrors(t *testing.T) {
	for _, c := range []struct {
		status int
		kind   shared.ErrorType
		want   model.Fault
	}{
		{400, shared.ErrorTypeInvalidRequestError, ""},
		{401, shared.ErrorTypeAuthenticationError, model.KeyRefused},
		{402, shared.ErrorTypeBillingError, model.QuotaExhausted},
		{404, shared.ErrorTypeNotFoundError, model.ModelUnusable},
		{429, shared.ErrorTypeRateLimitError, model.RateLimited},
		{529, shared.ErrorTypeOverloadedError, model.Unavailable},
		{200, shared.ErrorTypeOverloadedError, model.Unavailable},
	} {
		s := newServer(t, `{"type":"error","error":{"type":"`+string(c.kind)+`","message":"the reason"}}`)
		s.status = c.status
		if c.status == http.StatusOK {
			s.body = events(s.body)
		}
		stream := s.anthropic().NewStreaming(t.Context(), anthropic.MessageNewParams{})
		stream.Next()
		if theirs, ok := errors.AsType[*anthropic.Error](stream.Err()); !ok || theirs.Type() != c.kind {
			t.Errorf("the SDK read %v", stream.Err())
		}
		s.wantFault(&model.Request{Model: "anthropic/m", OnText: func(string) {}}, stream.Err(), c.want)
	}
}
