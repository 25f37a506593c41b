package assert

import (
	"fmt"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/lang/value"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// equal is ==, for data of any depth that a step may give.
func equal(a, b starlark.Value) (bool, error) {
	return starlark.EqualDepth(a, b, value.MaxDepth+1)
}

// show returns v as a script would spell it. It masks the text before it cuts it short,
// since a part of a secret would not be found.
func show(t *script.Thread, v starlark.Value) string {
	const longest = 1000
	if err := value.CheckExtent(v, t.Instance().Limits().ValueSize); err != nil {
		return "a " + v.Type() + " that is too large to show"
	}
	secrets := &effect.Of(t).Secrets
	text := []rune(secrets.Mask(v.String()))
	if len(text) > longest {
		return fmt.Sprintf("%s… (%d more characters)", string(text[:longest]), len(text)-longest)
	}
	return string(text)
}

// firstDifference says where two unequal values first differ, or is "" if that
// is plain to see.
func firstDifference(t *script.Thread, got, want starlark.Value) string {
	place := ""
	const deepest = 20 // a value that holds itself would go on for ever
	for range deepest {
		step, a, b := differingPart(got, want)
		if step == "" {
			break
		}
		place += step
		if a == nil {
			return fmt.Sprintf("%s: got nothing, want %s", place, show(t, b))
		}
		if b == nil {
			return fmt.Sprintf("%s: got %s, want nothing", place, show(t, a))
		}
		got = a
		want = b
	}
	const plainToSee = 60
	a, aIsText := got.(starlark.String)
	b, bIsText := want.(starlark.String)
	if aIsText && bIsText && max(len(a), len(b)) > plainToSee {
		secrets := &effect.Of(t).Secrets
		return place + textDifference([]rune(secrets.Mask(string(a))), []rune(secrets.Mask(string(b))))
	}
	if place == "" {
		return ""
	}
	return fmt.Sprintf("%s: got %s, want %s", place, show(t, got), show(t, want))
}

// differingPart returns the subscript of the first part in which two
// collections differ, and that part of each: nil where it is missing.
func differingPart(got, want starlark.Value) (subscript string, a, b starlark.Value) {
	if got.Type() != want.Type() {
		return "", nil, nil
	}
	differ := func() bool {
		if a == nil || b == nil {
			return true
		}
		same, err := equal(a, b)
		return !same && err == nil
	}
	switch got := got.(type) {
	case *starlark.List, starlark.Tuple:
		for i := range max(starlark.Len(got), starlark.Len(want)) {
			a = element(got, i)
			b = element(want, i)
			if differ() {
				return fmt.Sprintf("[%d]", i), a, b
			}
		}
	case *starlark.Dict:
		if want, ok := want.(*starlark.Dict); ok {
			for _, key := range append(want.Keys(), got.Keys()...) {
				a = entry(got, key)
				b = entry(want, key)
				if differ() {
					return "[" + key.String() + "]", a, b
				}
			}
		}
	}
	return "", nil, nil
}

func element(sequence starlark.Value, i int) starlark.Value {
	if i >= starlark.Len(sequence) {
		return nil
	}
	return sequence.(starlark.Indexable).Index(i)
}

func entry(dict *starlark.Dict, key starlark.Value) starlark.Value {
	if v, found, _ := dict.Get(key); found {
		return v
	}
	return nil
}

// textDifference shows two texts from the first character at which they differ.
func textDifference(got, want []rune) string {
	const reach = 20
	at := 0
	line := 1
	for ; at < min(len(got), len(want)) && got[at] == want[at]; at++ {
		if got[at] == '\n' {
			line++
		}
	}
	return fmt.Sprintf("[%d:], in line %d: got %q, want %q",
		at, line, string(got[at:min(at+reach, len(got))]), string(want[at:min(at+reach, len(want))]))
}
