package expr

import (
	"flag"
	"maps"
	"slices"
	"strings"
	"testing"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/starflow-lang/starflow/lang/value"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line can still choose another
	m.Run()
}

type varMap map[string]starlark.Value

func (m varMap) Lookup(name string) (starlark.Value, error) { return m[name], nil }
func (m varMap) Names() []string                            { return slices.Collect(maps.Keys(m)) }

func sampleVars(t testing.TB) varMap {
	t.Helper()
	globals, err := starlark.ExecFileOptions(&syntax.FileOptions{Set: true}, new(starlark.Thread), "vars.star", `
name, padded, note, empty = "Zoë", "  Go \n", "{{name}}", ""
n, half, big, yes, nothing = 90, 0.5, 9007199254740993, True, None
score_text, na, no_text, log = " 90\n", "N/A", " No ", "An ERROR 007 here"
row = {"First name": "Åsa", "city": "Oslo", "tags": ["a", "b"], "7": 1, 8: 2}
ns, words, few, key = [1, 2], ["abc", "5"], range(0, 10, 2), "city"
colours = set(["red"])
`, nil)
	if err != nil {
		t.Fatal(err)
	}
	vars := varMap(globals)
	vars["token"] = value.Secret{Name: "TOKEN"}
	vars["tokens"] = starlark.Tuple{vars["token"]}
	vars["point"] = value.NewStruct(value.Entry{Key: "x", Value: starlark.MakeInt(3)})
	vars["fetch-data_output"] = starlark.String("fetched")
	return vars
}

// expect compares a result with want, or an error with what follows "error: " in want.
func expect(t *testing.T, src, got string, err error, want string) {
	t.Helper()
	if part, wantsError := strings.CutPrefix(want, "error: "); wantsError {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("%.80s: got %q, %v; want an error with %q", src, got, err, part)
		}
	} else if err != nil || got != want {
		t.Errorf("%.80s: got %q, %v; want %q", src, got, err, want)
	}
}
