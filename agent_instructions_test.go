package starflow_test

import "testing"

func TestInstructionsFillInVariables(t *testing.T) {
	for settings, want := range map[string]string{
		`"Write of {{topic | upper}} for {{item}}"`:     "Write of TIDES for {{topic}}",
		`role = "Expert on {{ topic }}"`:                "Your role: Expert on tides",
		`"Keep {{name}} and {{if x}} in {{topic}}"`:     "Keep {{name}} and {{if x}} in tides",
		`'Be {{tone | default("plain")}}: {{"{{"}}x}}'`: "Be plain: {{x}}",
	} {
		src := `main = workflow(loop(agent("b", ` + settings + `), over = ["{{topic}}"]), input = "IN", variables = {"topic": "tides"})`
		if got := converse(t, src, texts("ok")).requests[0].Messages[0].Content; got != want {
			t.Errorf("%s: got %q, want %q", settings, got, want)
		}
	}
}
