package value

import (
	"flag"
	"math"
	"math/big"
	"strings"
	"testing"
	"time"

	startime "go.starlark.net/lib/time"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line can still choose another
	m.Run()
}

const prelude = `
def nest(levels, wrap = lambda v: [v]):
    v = 0
    for _ in range(levels):
        v = wrap(v)
    return v

def doubled(levels):
    return nest(levels, lambda v: [v, v])

def cycle(wrap = lambda v: v):
    v = []
    v += [wrap(v), wrap(v)]
    return v

def closure():
    state = []
    def again(seen = {}):
        return again, state, seen
    return again
`

// eval returns the unfrozen value of a Starlark expression.
func eval(t testing.TB, src string) starlark.Value {
	t.Helper()
	predeclared := starlark.StringDict{
		"token": Secret{"TOKEN"},
		"noon":  startime.Time(time.Date(2024, 1, 2, 12, 0, 0, 5e8, time.FixedZone("", 3600))),
		"pause": startime.Duration(90 * time.Second),
		"struct": starlark.NewBuiltin("struct", func(_ *starlark.Thread, _ *starlark.Builtin, _ starlark.Tuple, keywords []starlark.Tuple) (starlark.Value, error) {
			var fields []Entry
			for _, k := range keywords {
				fields = append(fields, Entry{Text(k[0]), k[1]})
			}
			return NewStruct(fields...), nil
		}),
	}
	_, program, err := starlark.SourceProgramOptions(&syntax.FileOptions{Set: true, Recursion: true}, "test.star", prelude+"result = "+src, predeclared.Has)
	if err != nil {
		t.Fatal(err)
	}
	globals, err := program.Init(new(starlark.Thread), predeclared)
	if err != nil {
		t.Fatal(err)
	}
	return globals["result"]
}

// expect compares a result with want, or an error with what follows "error: " in want.
func expect(t *testing.T, src, got string, err error, want string) {
	t.Helper()
	if part, wantsError := strings.CutPrefix(want, "error: "); wantsError {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("%.80s: got %.200q, %v; want an error with %q", src, got, err, part)
		}
	} else if err != nil || got != want {
		t.Errorf("%.80s: got %.200s, %v; want %s", src, got, err, want)
	}
}

// drawData draws any data, whose strings come from text.
func drawData(t *rapid.T, text *rapid.Generator[string], depth int, hashable bool) starlark.Value {
	some := func(hashable bool) (list []starlark.Value) {
		for range rapid.IntRange(0, 4).Draw(t, "size") {
			list = append(list, drawData(t, text, depth-1, hashable))
		}
		return list
	}
	number := rapid.Int64().Draw(t, "number")
	kinds := []string{"string", "none", "bool", "int", "big", "float", "bytes", "time", "duration", "secret"}
	if depth > 0 && hashable {
		kinds = append(kinds, "tuple")
	} else if depth > 0 {
		kinds = []string{"dict", "list", "tuple", "set", "struct", "range", "string"}
	}
	switch rapid.SampledFrom(kinds).Draw(t, "kind") {
	case "none":
		return starlark.None
	case "bool":
		return starlark.Bool(number < 0)
	case "int":
		return starlark.MakeInt64(number)
	case "big":
		return starlark.MakeBigInt(new(big.Int).Lsh(big.NewInt(number), 70))
	case "float":
		return starlark.Float(math.Float64frombits(uint64(number)))
	case "bytes":
		return starlark.Bytes(text.Draw(t, "bytes"))
	case "time":
		return startime.Time(time.Unix(0, number).In(rapid.SampledFrom([]*time.Location{time.UTC, time.FixedZone("X", -5400)}).Draw(t, "zone")))
	case "duration":
		return startime.Duration(number)
	case "secret":
		return Secret{"NAME"}
	case "range":
		v, _ := starlark.Call(new(starlark.Thread), starlark.Universe["range"], starlark.Tuple{starlark.MakeInt64(number % 9), starlark.MakeInt(5), starlark.MakeInt64(number%3 | 1)}, nil)
		return v
	case "list":
		return starlark.NewList(some(false))
	case "tuple":
		return starlark.Tuple(some(hashable))
	case "set":
		set := new(starlark.Set)
		for _, member := range some(true) {
			_ = set.Insert(member)
		}
		return set
	case "dict":
		dict := new(starlark.Dict)
		for _, key := range some(true) {
			_ = dict.SetKey(key, drawData(t, text, depth-1, false))
		}
		return dict
	case "struct":
		var fields []Entry
		for i, v := range some(false) {
			fields = append(fields, Entry{string(rune('z' - i)), v})
		}
		return NewStruct(fields...)
	}
	return starlark.String(text.Draw(t, "text"))
}

func TestDuration(t *testing.T) {
	for _, c := range [][2]string{
		{"90", "1m30s"}, {"0.25", "250ms"}, {`"1m30s"`, "1m30s"}, {`"2.5"`, "2.5s"}, {"pause", "1m30s"},
		{"-1", "error: negative"}, {"1e30", "error: out of range"}, {`float("nan")`, "error: out of range"},
		{`"1m5"`, "error: not a duration"}, {`""`, "error: not a duration"}, {"True", "error: got bool"},
	} {
		d, err := Duration(eval(t, c[0]))
		expect(t, c[0], d.String(), err, c[1])
	}
}

func TestStruct(t *testing.T) {
	for _, c := range [][2]string{
		{"struct(b = 1, a = [2])", "struct(b = 1, a = [2])"},
		{"struct(a = 1, b = 2) == struct(b = 2, a = 1)", "True"},
		{"struct(a = 1) != struct(b = 1), struct(a = 1) == struct(a = 2)", "(True, False)"},
		{"struct(a = 1).a, dir(struct(b = 1, a = 2))", `(1, ["a", "b"])`},
		{"cycle(lambda v: struct(back = v))", "[struct(back = ...), struct(back = ...)]"},
	} {
		expect(t, c[0], eval(t, c[0]).String(), nil, c[1])
	}
}

func TestText(t *testing.T) {
	for _, c := range [][2]string{
		{`"a\n"`, "a\n"}, {`b"\xff"`, "\xff"}, {"None", ""}, {"True", "true"}, {"-7", "-7"}, {"1 << 70", "1180591620717411303424"},
		{"2.0", "2.0"}, {"1e6", "1000000.0"}, {"0.1", "0.1"}, {"1e21", "1e+21"}, {`float("nan")`, "nan"},
		{"token", "***"}, {"noon", "2024-01-02T12:00:00.5+01:00"}, {"pause", "1m30s"}, {"range(2)", "[0,1]"},
		{`{"a": (1, None)}`, `{"a":[1,null]}`}, {`[len, float("inf")]`, `["<built-in function len>","+inf"]`},
		{"cycle()", "<list: the value is cyclic: a container holds itself>"},
	} {
		v := eval(t, c[0])
		expect(t, c[0], Text(v), nil, c[1])
		expect(t, c[0], string(AppendText([]byte(">"), v)), nil, ">"+c[1])
	}
}
