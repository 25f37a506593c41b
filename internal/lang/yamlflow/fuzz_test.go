package yamlflow_test

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/starflow-lang/starflow"
)

// FuzzTextSurvives checks that text stays that text wherever a file holds it,
// both when the YAML is run and when its Starlark is.
func FuzzTextSurvives(f *testing.F) {
	for _, seed := range []string{"plain", "main", "for", "1 a", `"""'''\`, "a\n\tb\r\n", "{{input}}", "\")\nfail('ran')#", "é\u2028\x00\U0001F600", "007", "null"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) || len(text) > 90 { // a key has at most 1,024 characters
			return
		}
		comment := strings.Map(func(r rune) rune {
			if !strconv.IsPrint(r) {
				return ' '
			}
			return r
		}, text)
		source := strings.NewReplacer("@", strconv.QuoteToASCII(text), "%", comment).Replace(`# %
description: @
variables:
  box: {@: [@]}
steps:
  # %
  - loop: {over: [@]}
    action: "{{item | json}}"
  - route: {@: [{action: "{{box[input][0] | json}} {{previous_output}}"}]}
    on: "{{input}}"
input: @
`)
		converted, err := starflow.ConvertYAML("flow.yaml", source)
		if err != nil {
			t.Fatal(err)
		}
		for name, source := range map[string]string{"flow.yaml": source, "flow.star": converted} {
			prog, err := starflow.Compile(name, source, starflow.WithModel(starflow.ModelFunc(echo)))
			if err != nil {
				t.Fatalf("%s\n%v", source, err)
			}
			result, err := prog.Run(t.Context())
			prog.Close()
			var first, second string
			if decoder := json.NewDecoder(strings.NewReader(result.Text())); err != nil || decoder.Decode(&first) != nil || decoder.Decode(&second) != nil || first != text || second != text {
				t.Fatalf("%s\ngave %s, %v", source, result.Text(), err)
			}
		}
	})
}
