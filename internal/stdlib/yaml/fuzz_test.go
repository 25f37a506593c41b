package yaml

import (
	"testing"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/lang/value"
)

// FuzzRoundTrip checks that yaml.decode gives back what yaml.encode was given.
func FuzzRoundTrip(f *testing.F) {
	for _, seed := range []string{"no", "~", "0o7", "a: b #c", "one\n two\n\n", "<<", "\u0085é\x00", "- x"} {
		f.Add(`[1e21, -0.5, 12345678901234567890, null, {}, {"a": [[]]}]`, seed)
	}
	module, thread := Module(), script.NewInstance(script.Config{}).NewThread()
	call := func(name string, argument starlark.Value) (starlark.Value, error) {
		fn, _ := module.Attr(name)
		return thread.Call(fn, starlark.Tuple{argument}, nil)
	}
	f.Fuzz(func(t *testing.T, data, text string) {
		text = string([]rune(text))
		values := []starlark.Value{starlark.String(text), value.Dict(value.Entry{Key: text, Value: starlark.NewList([]starlark.Value{starlark.String(text)})})}
		if v, err := value.ParseJSON(data); err == nil {
			values = append(values, v)
		}
		for _, v := range values {
			encoded, err := call("encode", v)
			if err != nil {
				t.Fatal(err)
			}
			if back, err := call("decode", encoded); err != nil || back.String() != v.String() {
				t.Fatalf("%v, written as %v, came back as %v, %v", v, encoded, back, err)
			}
		}
	})
}
