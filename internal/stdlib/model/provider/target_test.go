package provider

import (
	"strings"
	"testing"

	"github.com/starflow-lang/starflow/internal/stdlib/model"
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
		{"OPENAI_API_KEY=k", "", "", "", "https://api.openai.com/v1 gpt-5.4-mini k trusted"},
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
		to, err := (&Client{LookupEnv: environment(c.env)}).target(&model.Request{Model: c.model, BaseURL: c.base, APIKey: c.key})
		if err != nil {
			got = err.Error()
		} else {
			trust := map[bool]string{true: "trusted", false: "screened"}[to.trusted]
			got = strings.Join([]string{to.base.String(), to.model, to.key, trust}, " ")
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestKeysAreHiddenButPlaceholdersAreNot(t *testing.T) {
	var secrets value.Secrets
	model.HideKeys(&secrets, environment("GROQ_API_KEY=dummy-1234 OPENAI_API_KEY=ollama"))
	if got := secrets.Mask("ollama dummy-1234"); got != "ollama ***" {
		t.Errorf("got %q", got)
	}
}

func TestWhichProtocol(t *testing.T) {
	for _, c := range []struct {
		env, model string
		api        model.API
		want       string
	}{
		{"", "m", "", "https://api.openai.com/v1/responses"},
		{"", "m", model.Chat, "https://api.openai.com/v1/chat/completions"},
		{"OPENAI_BASE_URL=https://eu.api.openai.com/v1", "m", "", "https://eu.api.openai.com/v1/responses"},
		{"OPENAI_BASE_URL=http://own.test/v1/?v=2", "m", "", "http://own.test/v1/chat/completions?v=2"},
		{"OPENAI_BASE_URL=http://own.test/v1", "m", model.Messages, "http://own.test/v1/messages"},
		{"", "anthropic/m", "", "https://api.anthropic.com/v1/messages"},
		{"ANTHROPIC_BASE_URL=http://own.test/claude", "anthropic/m", "", "http://own.test/claude/v1/messages"},
		{"", "groq/m", "", "https://api.groq.com/openai/v1/chat/completions"},
	} {
		s := newStub(c.env, "{}")
		_, _ = s.Complete(t.Context(), &model.Request{Model: c.model, API: c.api})
		if got := s.last().URL.String(); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestHeaders(t *testing.T) {
	const env = "OPENAI_ORG_ID=org OPENAI_PROJECT_ID=proj"
	for _, c := range []struct {
		request model.Request
		want    string
	}{
		{model.Request{}, "Bearer k||org|proj|"},
		{model.Request{BaseURL: "https://other.test"}, "||||"},
		{model.Request{Model: "groq/m"}, "Bearer k||||"},
		{model.Request{Model: "anthropic/m"}, "|k|||2023-06-01"},
		{model.Request{Headers: map[string]string{"authorization": "Own", "host": "other.test"}}, "Own||org|proj|"},
	} {
		s := newStub(env, "{}")
		_, _ = s.Complete(t.Context(), &c.request)
		var got []string
		for name := range strings.FieldsSeq("Authorization X-Api-Key OpenAI-Organization OpenAI-Project Anthropic-Version") {
			got = append(got, s.last().Header.Get(name))
		}
		if strings.Join(got, "|") != c.want || s.last().Header.Get("Host") != "" {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
