package provider

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/stdlib/model"
	"github.com/starflow-lang/starflow/internal/stdlib/outbound"
)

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
		{200, nil, choice("tool_calls", `"content":null`), again, 0, "neither an answer"},
		{400, nil, `{"error":{"code":"tool_use_failed","message":"Failed to call a function"}}`, again, 0, "Failed to call"},
		{429, nil, `{"error":{"message":"Request too large for m on tokens per min"}}`, never, 0, "too large"},
		{400, nil, `{"error":{"message":"temperature is deprecated for this model."}}`, never, 0, "leave it out"},
		{400, nil, `{"error":{"message":"'tools' : maximum number of items is 128"}}`, never, 0, "pick some"},
		{200, nil, choice("error", `"content":"half"`), again, 0, "ended early"},
		{200, nil, choice("length", `"content":"half"`), never, 0, "cut off"},
		{200, nil, choice("model_context_window_exceeded", `"content":"half"`), never, 0, "cut off"},
		{200, nil, choice("content_filter", `"content":"half"`), never, 0, "refused"},
		{200, nil, choice("stop", `"refusal":"no"`), never, 0, "refused: no"},
	} {
		s := newStub("", "")
		s.response = outbound.Response{Status: c.status, Header: c.header, Body: []byte(c.body)}
		reply, err := s.Complete(t.Context(), &model.Request{API: model.Chat})
		if err == nil {
			t.Fatalf("%+v: no error", c)
		}
		f := engine.AsFailure(err)
		if f.Kind != c.kind || f.RetryAfter != c.wait || !strings.Contains(f.Message, c.text) {
			t.Errorf("%+v: got %+v", c, *f)
		}
		if strings.Contains(c.body, `"usage"`) && reply.Usage.TotalTokens != 10 {
			t.Errorf("%+v: the tokens were lost", c)
		}
	}
}

func TestFaults(t *testing.T) {
	for _, c := range []struct {
		status int
		error  string
		want   model.Fault
	}{
		{401, `"no"`, model.KeyRefused},
		{400, `{"details":[{"reason":"API_KEY_INVALID"}]}`, model.KeyRefused},
		{402, `"pay"`, model.QuotaExhausted},
		{400, `"Your credit balance is too low"`, model.QuotaExhausted},
		{429, `{"code":"insufficient_quota"}`, model.QuotaExhausted},
		{404, `"no"`, model.ModelUnusable},
		{403, `"no access to this model"`, model.ModelUnusable},
		{400, `{"code":"model_decommissioned"}`, model.ModelUnusable},
		{403, `"Your input was flagged"`, ""},
		{400, `"too long"`, ""},
		{400, `{"code":"tool_use_failed"}`, ""},
		{429, `"slow"`, model.RateLimited},
		{200, `{"type":"rate_limit_error"}`, model.RateLimited},
		{200, `{"type":"overloaded_error"}`, model.Unavailable},
		{503, `"down"`, model.Unavailable},
	} {
		for _, api := range protocols {
			s := newStub("", `{"error":`+c.error+`}`)
			s.response.Status = c.status
			reply, err := s.Complete(t.Context(), &model.Request{API: api})
			if err == nil || reply.Fault != c.want {
				t.Errorf("%s, %+v: got %q and %v", api, c, reply.Fault, err)
			}
		}
	}
}

func TestLimitsInHeaders(t *testing.T) {
	want := model.Allowance{Limit: 50, Remaining: 3, Reset: 90 * time.Second}
	for _, header := range []http.Header{
		{"X-Ratelimit-Limit-Tokens": {"50"}, "X-Ratelimit-Remaining-Tokens": {"3"}, "X-Ratelimit-Reset-Tokens": {"1m30s"}},
		{"X-Ratelimit-Limit-Tokens": {"50"}, "X-Ratelimit-Remaining-Tokens": {"3"}, "X-Ratelimit-Reset-Tokens": {"90"}},
		{
			"Anthropic-Ratelimit-Tokens-Limit": {"50"}, "Anthropic-Ratelimit-Tokens-Remaining": {"3"},
			"Anthropic-Ratelimit-Tokens-Reset": {"2020-01-01T00:01:30Z"}, "Date": {"Wed, 01 Jan 2020 00:00:00 GMT"},
		},
	} {
		s := newStub("", "{}")
		s.response.Header = header
		reply, _ := s.Complete(t.Context(), &model.Request{})
		if reply.TokensLeft != want || reply.RequestsLeft != (model.Allowance{}) {
			t.Errorf("%v: got %+v and %+v", header, reply.TokensLeft, reply.RequestsLeft)
		}
	}
}
