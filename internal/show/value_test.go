package show

import (
	"strings"
	"testing"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/lang/value"
)

func evaluate(t *testing.T, source string) starlark.Value {
	t.Helper()
	globals, err := starlark.ExecFileOptions(script.Dialect(), &starlark.Thread{}, "test", source, nil)
	if err != nil {
		t.Fatal(err)
	}
	return globals["x"]
}

func TestValuesReadBackAsTheyWere(t *testing.T) {
	want := evaluate(t, `x = {"rows": [{"id": i, "tags": ("a b" * i,), (1, 2): set([b"\xff", 1.5])} for i in range(4)], "none": None, "all": list(range(60)), "": [[], {}, ()]}`)
	for _, width := range []int{0, 20, 40, 80} {
		shown := View{width, &value.Secrets{}}.Value(want)
		if same, err := starlark.Equal(evaluate(t, "x = "+shown), want); err != nil || !same {
			t.Errorf("at %d columns: %s", width, shown)
		}
		for line := range strings.SplitSeq(shown, "\n") {
			if width >= 40 && len(line) > width {
				t.Errorf("wider than %d: %s", width, line)
			}
		}
	}
}

func TestLargeValuesAreCutAndSaySo(t *testing.T) {
	for source, want := range map[string]string{
		"x = list(range(100000))":                         "… 99900 more",
		"x = 'é' * 100000":                                `…" (200000 bytes)`,
		"x = []\nfor _ in range(60):\n  x = [x, x]":       "… 1 more",
		"x = []\nfor _ in range(100000):\n  x = [x]":      "[...]",
		"x = {i: list(range(1000)) for i in range(1000)}": "more,\n}",
	} {
		if got := (View{80, &value.Secrets{}}).Value(evaluate(t, source)); !strings.Contains(got, want) || len(got) > 50_000 {
			t.Errorf("%s: got %d bytes, want a few with %q", source, len(got), want)
		}
	}
}
