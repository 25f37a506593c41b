package model

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/stdlib/outbound"
	"github.com/starflow-lang/starflow/lang/value"
)

// environment reads settings written as "A=1 B=2".
func environment(settings string) func(string) (string, bool) {
	return func(name string) (string, bool) {
		for setting := range strings.FieldsSeq(settings) {
			if text, ok := strings.CutPrefix(setting, name+"="); ok {
				return text, true
			}
		}
		return "", false
	}
}

func TestTargets(t *testing.T) {
	for _, c := range []struct{ env, model, base, key, want string }{
		{"OPENAI_API_KEY=k", "", "", "", "https://api.openai.com/v1 gpt-4o-mini k trusted"},
		{"OPENAI_BASE_URL=http://own.test STARFLOW_MODEL=org/m", "", "", "", "http://own.test org/m  trusted"},
		{"OPENAI_API_BASE=http://own.test/v1 OPENAI_API_KEY=k", "openai/m", "", "", "http://own.test/v1 m k trusted"},
		{"OPENAI_API_KEY=k OPENAI_BASE_URL=http://own.test ANTHROPIC_API_KEY=a", "anthropic/m", "", "", "https://api.anthropic.com/v1 m a trusted"},
		{"ANTHROPIC_BASE_URL=http://own.test/", "anthropic/m", "", "", "http://own.test/v1 m  trusted"},
		{"GEMINI_API_KEY=g", "gemini/m", "", "", "https://generativelanguage.googleapis.com/v1beta/openai m g trusted"},
		{"GROQ_API_KEY=g", "groq/openai/m", "", "", "https://api.groq.com/openai/v1 openai/m g trusted"},
		{"OPENROUTER_API_KEY=r", "openrouter/anthropic/m", "", "", "https://openrouter.ai/api/v1 anthropic/m r trusted"},
		{"OPENAI_API_KEY=k", "ollama/m", "", "", "http://localhost:11434/v1 m  trusted"},
		{"OLLAMA_HOST=own.test", "ollama/m", "", "", "http://own.test:11434/v1 m  trusted"},
		{`OLLAMA_HOST=own.test/`, "ollama/m", "", "", "http://own.test:11434/v1 m  trusted"},
		{`OLLAMA_HOST="own.test:80"`, "ollama/m", "", "", "http://own.test:80/v1 m  trusted"},
		{`OLLAMA_HOST=:8080`, "ollama/m", "", "", "http://127.0.0.1:8080/v1 m  trusted"},
		{`OLLAMA_HOST=::1`, "ollama/m", "", "", "http://[::1]:11434/v1 m  trusted"},
		{`OLLAMA_HOST=[::1]`, "ollama/m", "", "", "http://[::1]:11434/v1 m  trusted"},
		{`OLLAMA_HOST=[::1]:8080`, "ollama/m", "", "", "http://[::1]:8080/v1 m  trusted"},
		{`OLLAMA_HOST=https://own.test`, "ollama/m", "", "", "https://own.test/v1 m  trusted"},
		{"OPENAI_API_KEY=k", "m", "https://other.test/v1", "", "https://other.test/v1 m  screened"},
		{"OPENAI_API_KEY=k", "m", "https://other.test/v1", "mine", "https://other.test/v1 m mine screened"},
		{"OPENAI_API_KEY=k", "m", "https://api.openai.com/other", "", "https://api.openai.com/other m  screened"},
		{"OPENAI_API_KEY=k", "m", "https://API.openai.com/v1/", "", "https://api.openai.com/v1 m k trusted"},
		{"OPENAI_API_KEY=k", "groq/m", "", "", "set GROQ_API_KEY, or GROQ_BASE_URL"},
		{"OPENAI_BASE_URL=own.test", "m", "", "", `OPENAI_BASE_URL: "own.test" is not a URL`},
	} {
		var got string
		to, err := (&Chat{LookupEnv: environment(c.env)}).target(&Request{Model: c.model, BaseURL: c.base, APIKey: c.key})
		if err != nil {
			got = err.Error()
		} else {
			got = strings.Join([]string{to.base.String(), to.model, to.key, map[bool]string{true: "trusted", false: "screened"}[to.trusted]}, " ")
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestKeysAreHiddenButPlaceholdersAreNot(t *testing.T) {
	var secrets value.Secrets
	(&Chat{LookupEnv: environment("GROQ_API_KEY=dummy-1234 OPENAI_API_KEY=ollama")}).HideKeys(&secrets)
	if got := secrets.Mask("ollama dummy-1234"); got != "ollama ***" {
		t.Errorf("got %q", got)
	}
}

func TestConversationOnTheWire(t *testing.T) {
	const calls = `"tool_calls":[{"id":"1","type":"function","function":{"name":"f","arguments":"{}"},"extra_content":{"google":{"thought_signature":"s"}}}],"reasoning_details":[1]`
	seen := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		seen <- r.URL.String() + " " + r.Header.Get("Authorization") + " " + string(body)
		_, _ = io.WriteString(w, `{"choices":[{"finish_reason":"tool_calls","message":{"role":"assistant","content":null,`+calls+`}}]}`)
	}))
	defer server.Close()
	pool := outbound.New(outbound.Config{})
	defer pool.Close()
	chat := &Chat{HTTP: pool, LookupEnv: environment("OPENAI_API_KEY=k OPENAI_BASE_URL=" + server.URL + "/v1/?v=2")}
	request := &Request{Model: "m", Temperature: new(0.0), MaxTokens: 5, Messages: []Message{{Role: User, Content: "hi"}}, Tools: []Tool{{"f", "", []byte("{}")}}}
	reply, err := chat.Complete(t.Context(), request)
	if err != nil {
		t.Fatal(err)
	}
	<-seen
	request.Messages = append(request.Messages, reply.Message, Message{Role: ToolResult, ToolCallID: "1"})
	if _, err = chat.Complete(t.Context(), request); err != nil {
		t.Fatal(err)
	}
	want := `/v1/chat/completions?v=2 Bearer k {"model":"m","messages":[{"role":"user","content":"hi"},{"role":"assistant","content":null,` + calls +
		`},{"role":"tool","content":"","tool_call_id":"1"}],"tools":[{"type":"function","function":{"name":"f","parameters":{}}}],"temperature":0,"max_tokens":5}`
	if got := <-seen; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	request.BaseURL = server.URL + "/other"
	if _, err = chat.Complete(t.Context(), request); err == nil || !strings.Contains(err.Error(), "--allow-host") {
		t.Errorf("api_base on loopback: got %v", err)
	}
}

func TestOpenAIGetsItsOwnNameForTheTokenLimit(t *testing.T) {
	request := &Request{MaxTokens: 5, APIKey: "k"}
	to, _ := (&Chat{LookupEnv: environment("")}).target(request)
	if got := encodeRequest(request, to); got.MaxTokens != 0 || got.MaxCompletionTokens != 5 {
		t.Errorf("got %+v", got)
	}
}

func choice(finish, message string) string {
	return `{"choices":[{"finish_reason":"` + finish + `","message":{` + message + `}}],"usage":{"prompt_tokens":7,"completion_tokens":3}}`
}

func TestAnswers(t *testing.T) {
	for body, want := range map[string]string{
		choice("stop", `"content":"hi","refusal":null`): "hi",
		choice("", `"content":""`):                      "",
		choice("stop", `"content":[{"type":"thinking","text":"hm"},{"type":"text","text":"hi"}]`): "hi",
	} {
		reply, err := decodeReply(&outbound.Response{Status: http.StatusOK, Body: []byte(body)})
		if err != nil || reply.Content != want || reply.Usage.TotalTokens != 10 {
			t.Errorf("%s: got %+v, %v", body, reply, err)
		}
	}
}

func TestFailures(t *testing.T) {
	const again, never = engine.Transient, engine.Permanent
	for _, c := range []struct {
		status int
		header http.Header
		body   string
		kind   engine.FailureKind
		wait   time.Duration
		text   string
	}{
		{400, nil, `{"error":"no such model"}`, never, 0, "HTTP 400 Bad Request: no such model"},
		{401, nil, `{"error":{"message":"wrong key","code":null}}`, never, 0, "401 Unauthorized: wrong key"},
		{404, nil, "<html>\n gone", never, 0, "<html> gone"},
		{408, nil, ``, again, 0, "408"},
		{409, nil, `{}`, again, 0, "409"},
		{529, nil, `{"error":{"message":"busy","details":"none"}}`, again, 0, "HTTP 529: busy"},
		{429, http.Header{"Retry-After": {"2"}}, ``, again, 2 * time.Second, "429"},
		{429, http.Header{"Retry-After": {"2"}, "Retry-After-Ms": {"1500"}}, ``, again, 1500 * time.Millisecond, "429"},
		{503, http.Header{"Retry-After": {"Wed, 01 Jan 2020 00:00:09 GMT"}, "Date": {"Wed, 01 Jan 2020 00:00:00 GMT"}}, ``, again, 9 * time.Second, "503"},
		{429, http.Header{"Retry-After": {"soon"}}, ``, again, 0, "429"},
		{429, http.Header{"Retry-After": {"86400"}}, ``, never, 0, "wait 24h"},
		{429, nil, `{"error":{"message":"pay","code":"insufficient_quota"}}`, never, 0, "quota is exhausted"},
		{429, nil, `[{"error":{"code":429,"message":"slow","details":[{"retryDelay":"7s"}]}}]`, again, 7 * time.Second, "Requests: slow"},
		{429, nil, `[{"error":{"details":[{"violations":[{"quotaId":"RequestsPerDayPerProject"}]}]}}]`, never, 0, "quota is exhausted"},
		{429, nil, `{"error":{"code":"credit_balance_exhausted"}}`, never, 0, "quota is exhausted"},
		{429, nil, `{"error":{"code":"project_spend_limit_exceeded"}}`, never, 0, "quota is exhausted"},
		{429, nil, `{"error":{"code":"organization_usage_limit_exceeded"}}`, never, 0, "quota is exhausted"},
		{429, nil, `{"error":{"type":"rate_limit_error","details":{"error_code":"enforced_spend_limit_reached"}}}`, never, 0, "quota is exhausted"},
		{429, nil, `{"error":{"type":"tokens","code":"rate_limit_exceeded"}}`, again, 0, "429"},
		{200, nil, `{"error":{"code":403,"message":"flagged"}}`, never, 0, "flagged"},
		{400, nil, `{"error":{"message":"Provider returned error","metadata":{"raw":"{\"error\":{\"message\":\"bad tool\"}}"}}}`, never, 0, "returned error: bad tool"},
		{400, nil, `{"error":{"message":"Provider returned error","metadata":{"raw":{"error":{"message":"bad tool"}}}}}`, never, 0, "returned error: bad tool"},
		{200, nil, `{"error":{"code":429,"message":"Provider returned error","metadata":{"raw":"busy upstream"}}}`, again, 0, "returned error: busy upstream"},
		{200, nil, `{"choices":[{"message":{"content":"half"},"error":{"message":"lost"}}]}`, again, 0, "lost"},
		{200, nil, `{"choices":[`, again, 0, "not a chat completion"},
		{200, nil, `{"choices":[]}`, again, 0, "no choices"},
		{200, nil, choice("stop", `"content":null`), again, 0, "neither an answer"},
		{200, nil, choice("error", `"content":"half"`), again, 0, "ended early"},
		{200, nil, choice("length", `"content":"half"`), never, 0, "cut off"},
		{200, nil, choice("model_context_window_exceeded", `"content":"half"`), never, 0, "cut off"},
		{200, nil, choice("content_filter", `"content":"half"`), never, 0, "refused"},
		{200, nil, choice("stop", `"refusal":"no"`), never, 0, "refused: no"},
	} {
		reply, err := decodeReply(&outbound.Response{Status: c.status, Header: c.header, Body: []byte(c.body)})
		if err == nil {
			t.Errorf("%+v: no error", c)
		} else if f := engine.AsFailure(err); f.Kind != c.kind || f.RetryAfter != c.wait || !strings.Contains(f.Message, c.text) {
			t.Errorf("%+v: got %+v", c, *f)
		}
		if strings.Contains(c.body, `"usage"`) && reply.Usage.TotalTokens != 10 {
			t.Errorf("%+v: the tokens were lost", c)
		}
	}
}

func TestGeminiGetsToolsThatItAccepts(t *testing.T) {
	const schema = `{"additionalProperties":false,"properties":{"additionalProperties":{"items":{"additionalProperties":true}}}}`
	for provider, want := range map[string]string{"openai": schema, "gemini": `{"properties":{"additionalProperties":{"items":{}}}}`} {
		request := encodeRequest(&Request{Tools: []Tool{{Parameters: []byte(schema)}}}, target{base: new(url.URL), provider: provider})
		if got := string(request.Tools[0].Function.Parameters); got != want {
			t.Errorf("%s: got %s, want %s", provider, got, want)
		}
	}
}

func TestEveryToolCallHasAnID(t *testing.T) {
	body := choice("tool_calls", `"tool_calls":[{"id":"given"},{"id":""},{}]`)
	seen := map[string]bool{}
	for range 2 {
		reply, err := decodeReply(&outbound.Response{Status: http.StatusOK, Body: []byte(body)})
		if err != nil {
			t.Fatal(err)
		}
		for _, call := range reply.ToolCalls {
			seen[call.ID] = true
		}
	}
	if len(seen) != 5 || !seen["given"] || seen[""] {
		t.Errorf("got %v, want the given id and four new ones", seen)
	}
}

func TestOllamaGetsItsReasoningBack(t *testing.T) {
	body := choice("tool_calls", `"reasoning":"hm","tool_calls":[{"id":"1"}]`)
	reply, err := decodeReply(&outbound.Response{Status: http.StatusOK, Body: []byte(body)})
	if err != nil {
		t.Fatal(err)
	}
	for provider, want := range map[string]bool{"ollama": true, "groq": false} {
		sent, _ := json.Marshal(encodeRequest(&Request{Messages: []Message{reply.Message}}, target{base: new(url.URL), provider: provider}))
		if strings.Contains(string(sent), `"reasoning":"hm"`) != want {
			t.Errorf("%s: got %s", provider, sent)
		}
	}
}

func TestGeminiGetsNoListOfTypes(t *testing.T) {
	for schema, want := range map[string]string{
		`{"items":{"type":["null","string"]},"type":["array"]}`: `{"items":{"nullable":true,"type":"string"},"type":"array"}`,
		`{"items":{"type":"string"},"type":["string","array"]}`: `{"anyOf":[{"type":"string"},{"items":{"type":"string"},"type":"array"}]}`,
		`{"properties":{"type":{"type":["null"]}}}`:             `{"properties":{"type":{"type":"null"}}}`,
	} {
		request := encodeRequest(&Request{Tools: []Tool{{Parameters: []byte(schema)}}}, target{base: new(url.URL), provider: "gemini"})
		if got := string(request.Tools[0].Function.Parameters); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
