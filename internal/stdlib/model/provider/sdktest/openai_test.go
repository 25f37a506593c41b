package sdktest

import (
	"errors"
	"net/http"
	"slices"
	"testing"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"
	"github.com/openai/openai-go/v3/shared"

	"github.com/starflow-lang/starflow/internal/stdlib/model"
)

func (s *server) openAI() *openai.Client {
	return new(openai.NewClient(option.WithBaseURL(s.url+"/v1"), option.WithAPIKey(key),
		option.WithOrganization("org"), option.WithProject("project"), option.WithMaxRetries(0)))
}

const chatUsage = `"usage":{"prompt_tokens":9,"completion_tokens":4,"total_tokens":13,"prompt_tokens_details":{"cached_tokens":2}}`

func TestChat(t *testing.T) {
	s := newServer(t, `{"id":"c","object":"chat.completion","choices":[{"index":0,"finish_reason":"tool_calls","message":
{"role":"assistant","content":"One moment","tool_calls":[{"id":"call_1","type":"function",
"function":{"name":"look","arguments":"{\"n\":1}"}}]}}],`+chatUsage+`}`)
	picture := openai.ImageContentPart(openai.ChatCompletionContentPartImageImageURLParam{URL: dataURL(image)})
	params := openai.ChatCompletionNewParams{
		Model: "m", Temperature: openai.Float(0.5), MaxTokens: openai.Int(100), ReasoningEffort: shared.ReasoningEffortLow,
		Tools: []openai.ChatCompletionToolUnionParam{openai.ChatCompletionFunctionTool(shared.FunctionDefinitionParam{
			Name: "look", Description: openai.String("Looks."), Parameters: schemaMap(),
		})},
		Messages: []openai.ChatCompletionMessageParamUnion{
			openai.SystemMessage("Help."), openai.UserMessage("Hi"), openai.AssistantMessage("Hello"),
			openai.UserMessage([]openai.ChatCompletionContentPartUnionParam{
				openai.TextContentPart("See"), picture,
				openai.FileContentPart(openai.ChatCompletionContentPartFileFileParam{
					Filename: openai.String("attachment-2.pdf"), FileData: openai.String(dataURL(pdf)),
				}),
			}),
		},
	}
	read := func(c *openai.ChatCompletion) reading {
		message := c.Choices[0].Message
		call := message.ToolCalls[0]
		return reading{message.Content, call.ID, call.Function.Name, call.Function.Arguments,
			c.Usage.PromptTokens, c.Usage.PromptTokensDetails.CachedTokens, c.Usage.CompletionTokens}
	}
	request := firstRequest(t, "m", model.Chat)
	completion, err := s.openAI().Chat.Completions.New(t.Context(), params)
	reply := s.sendSame(request, err)
	s.wantSame(reply, read(completion))

	answer(request, reply)
	request.Tools = nil
	params.Tools = nil
	params.ResponseFormat.OfJSONSchema = &shared.ResponseFormatJSONSchemaParam{
		JSONSchema: shared.ResponseFormatJSONSchemaJSONSchemaParam{Name: "answer", Schema: schemaMap(), Strict: openai.Bool(true)},
	}
	params.Messages = append(params.Messages, completion.Choices[0].Message.ToParam(), openai.ToolMessage("Found", "call_1"),
		openai.UserMessage([]openai.ChatCompletionContentPartUnionParam{
			openai.TextContentPart("The tools' results came with these attachments."), picture,
		}))
	delta := func(fields string) string { return `{"id":"c","choices":[{"index":0,"delta":{` + fields + `}}]}` }
	s.body = events(delta(`"role":"assistant","content":"One "`), delta(`"content":"more"`),
		delta(`"tool_calls":[{"index":0,"id":"call_2","type":"function","function":{"name":"look","arguments":"{\"n\""}}]`),
		delta(`"tool_calls":[{"index":0,"function":{"arguments":":2}"}}]`),
		`{"id":"c","choices":[{"index":0,"delta":{},"finish_reason":"tool_calls"}]}`,
		`{"id":"c","choices":[],`+chatUsage+`}`, "[DONE]")
	params.StreamOptions.IncludeUsage = openai.Bool(true)
	stream := s.openAI().Chat.Completions.NewStreaming(t.Context(), params)
	var whole openai.ChatCompletionAccumulator
	for stream.Next() {
		whole.AddChunk(stream.Current())
	}
	shown := ""
	request.OnText = func(text string) { shown += text }
	s.wantSame(s.sendSame(request, stream.Err()), read(&whole.ChatCompletion))
	if shown != "One more" {
		t.Errorf("we showed %q", shown)
	}
}

const response = `{"id":"resp_1","object":"response","status":"completed","error":null,"incomplete_details":null,"output":[
{"type":"reasoning","id":"rs_1","summary":[],"encrypted_content":"sealed"},
{"type":"message","id":"msg_1","role":"assistant","status":"completed",
"content":[{"type":"output_text","text":"One moment","annotations":[]}]},
{"type":"function_call","id":"fc_1","call_id":"call_1","name":"look","arguments":"{\"n\":1}","status":"completed"}],
"usage":{"input_tokens":9,"input_tokens_details":{"cached_tokens":2},"output_tokens":4,"total_tokens":13}}`

func TestResponses(t *testing.T) {
	s := newServer(t, response)
	message := func(role responses.EasyInputMessageRole, content responses.EasyInputMessageContentUnionParam) responses.ResponseInputItemUnionParam {
		return responses.ResponseInputItemUnionParam{OfMessage: &responses.EasyInputMessageParam{
			Type: responses.EasyInputMessageTypeMessage, Role: role, Content: content,
		}}
	}
	type content = responses.EasyInputMessageContentUnionParam
	params := responses.ResponseNewParams{
		Model: "m", Instructions: openai.String("Help."), Temperature: openai.Float(0.5), MaxOutputTokens: openai.Int(100),
		Store: openai.Bool(false), Reasoning: shared.ReasoningParam{Effort: shared.ReasoningEffortLow},
		Include: []responses.ResponseIncludable{responses.ResponseIncludableReasoningEncryptedContent},
		Tools: []responses.ToolUnionParam{{OfFunction: &responses.FunctionToolParam{
			Name: "look", Description: openai.String("Looks."), Parameters: schemaMap(), Strict: openai.Bool(false),
		}}},
	}
	params.Text.Format.OfJSONSchema = &responses.ResponseFormatTextJSONSchemaConfigParam{
		Name: "answer", Schema: schemaMap(), Strict: openai.Bool(true),
	}
	params.Input.OfInputItemList = responses.ResponseInputParam{
		message("user", content{OfString: openai.String("Hi")}),
		message("assistant", content{OfString: openai.String("Hello")}),
		message("user", content{OfInputItemContentList: responses.ResponseInputMessageContentListParam{
			{OfInputText: &responses.ResponseInputTextParam{Text: "See"}},
			{OfInputImage: &responses.ResponseInputImageParam{ImageURL: openai.String(dataURL(image)), Detail: "auto"}},
			{OfInputFile: &responses.ResponseInputFileParam{
				Filename: openai.String("attachment-2.pdf"), FileData: openai.String(dataURL(pdf)),
			}},
		}}),
	}
	read := func(r *responses.Response) reading {
		call := r.Output[2].AsFunctionCall()
		return reading{r.OutputText(), call.CallID, call.Name, call.Arguments,
			r.Usage.InputTokens, r.Usage.InputTokensDetails.CachedTokens, r.Usage.OutputTokens}
	}
	request := firstRequest(t, "m", model.Responses)
	first, err := s.openAI().Responses.New(t.Context(), params)
	reply := s.sendSame(request, err)
	s.wantSame(reply, read(first))

	answer(request, reply)
	result := &responses.ResponseInputItemFunctionCallOutputParam{CallID: openai.String("call_1")}
	result.Output.OfResponseFunctionCallOutputItemArray = responses.ResponseFunctionCallOutputItemListParam{
		{OfInputText: &responses.ResponseInputTextContentParam{Text: "Found"}},
		{OfInputImage: &responses.ResponseInputImageContentParam{ImageURL: openai.String(dataURL(image)), Detail: "auto"}},
	}
	params.Input.OfInputItemList = append(params.Input.OfInputItemList, responses.ResponseInputParam{
		{OfReasoning: new(first.Output[0].AsReasoning().ToParam())},
		{OfOutputMessage: new(first.Output[1].AsMessage().ToParam())},
		{OfFunctionCall: new(first.Output[2].AsFunctionCall().ToParam())},
		{OfFunctionCallOutput: result},
	}...)
	s.body = events(`{"type":"response.reasoning_summary_text.delta","delta":"Hm"}`,
		`{"type":"response.output_text.delta","delta":"One "}`, `{"type":"response.output_text.delta","delta":"moment"}`,
		`{"type":"response.completed","response":`+response+`}`)
	stream := s.openAI().Responses.NewStreaming(t.Context(), params)
	var whole responses.Response
	var theirText, ourText string
	for stream.Next() {
		switch event := stream.Current().AsAny().(type) {
		case responses.ResponseTextDeltaEvent:
			theirText += event.Delta
		case responses.ResponseCompletedEvent:
			whole = event.Response
		}
	}
	request.OnText = func(text string) { ourText += text }
	s.wantSame(s.sendSame(request, stream.Err()), read(&whole))
	if ourText != theirText || ourText == "" {
		t.Errorf("we showed %q, and the SDK %q", ourText, theirText)
	}
}

func TestEmbeddings(t *testing.T) {
	s := newServer(t, `{"object":"list","data":[{"object":"embedding","index":0,"embedding":[0.5,-1]}],
"usage":{"prompt_tokens":2,"total_tokens":2}}`)
	params := openai.EmbeddingNewParams{Model: openai.EmbeddingModelTextEmbedding3Small}
	params.Input.OfArrayOfStrings = []string{"tide"}
	theirs, err := s.openAI().Embeddings.New(t.Context(), params)
	ours := s.sendSame(&model.Request{Embed: []string{"tide"}}, err)
	if !slices.Equal(ours.Vectors[0], theirs.Data[0].Embedding) || int64(ours.Usage.TotalTokens) != theirs.Usage.TotalTokens {
		t.Errorf("we read %+v, and the SDK %+v", ours, theirs)
	}
}

func TestOpenAIsErrors(t *testing.T) {
	for code, want := range map[string]model.Fault{
		"insufficient_quota": model.QuotaExhausted,
		string(responses.ResponseErrorCodeRateLimitExceeded): model.RateLimited,
	} {
		s := newServer(t, `{"error":{"message":"the reason","type":"requests","param":null,"code":"`+code+`"}}`)
		s.status = http.StatusTooManyRequests
		_, err := s.openAI().Responses.New(t.Context(), responses.ResponseNewParams{})
		if theirs, ok := errors.AsType[*openai.Error](err); !ok || theirs.Code != code {
			t.Errorf("the SDK read %v", err)
		}
		s.wantFault(&model.Request{API: model.Responses}, err, want)
	}
	for code, want := range map[responses.ResponseErrorCode]model.Fault{
		responses.ResponseErrorCodeServerError:       model.Unavailable,
		responses.ResponseErrorCodeRateLimitExceeded: model.RateLimited,
		responses.ResponseErrorCodeInvalidPrompt:     "",
		responses.ResponseErrorCodeImageTooLarge:     "",
	} {
		s := newServer(t, events(`{"type":"response.failed","response":{"status":"failed",
"error":{"code":"`+string(code)+`","message":"the reason"}}}`))
		stream := s.openAI().Responses.NewStreaming(t.Context(), responses.ResponseNewParams{})
		var theirs error
		for stream.Next() {
			if failure := stream.Current().AsResponseFailed().Response.Error; failure.Code == code {
				theirs = errors.New(failure.Message)
			}
		}
		s.wantFault(&model.Request{API: model.Responses, OnText: func(string) {}}, theirs, want)
	}
}
