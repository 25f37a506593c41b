package textformat

import (
	"math/rand/v2"
	"strings"
	"testing"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/starflow-lang/starflow/lang/value"
)

// apply formats the arguments, which are written in Starlark, by % or else by braces.
func apply(t *testing.T, format, arguments string) (string, error) {
	t.Helper()
	args, err := starlark.EvalOptions(new(syntax.FileOptions), new(starlark.Thread), "", "("+arguments+",)", nil)
	if err != nil {
		t.Fatal(err)
	}
	if strings.HasPrefix(format, "%") {
		return Percent(format, args)
	}
	return Braces(format, args.(starlark.Tuple), []starlark.Tuple{{starlark.String("width"), starlark.MakeInt(5)}})
}

func TestFormatsAreAsInPython(t *testing.T) {
	for _, c := range []struct{ format, args, want string }{
		{"%.2f %.0f %.1f", "2.675, 2.5, 7", "2.67 2 7.0"},
		{"%5d|%-5d|%05d|%+d|% d|%.3d", "42, 42, -42, 42, 42.9, 7", "   42|42   |-0042|+42| 42|007"},
		{"%6s|%-6s|%.2s|%05r", `"Zoë", None, "éèe", "a"`, `   Zoë|None  |éè|  "a"`},
		{"%#x %#06X %10.3e %.3g %.1f%%", "255, 255, 12345.678, 0.00001234, 50", "0xff 0X00FF  1.235e+04 1.23e-05 50.0%"},
		{"{:>8,.2f}|{:,}|{:,}|{:_}", "1234.5, -1234567, 1234567.5, 1 << 70", "1,234.50|-1,234,567|1,234,567.5|1_180_591_620_717_411_303_424"},
		{"{:6}|{:6}|{:é^6}|{:=+6}|{!r:>4}", `"a", 1, "abc", 1, "a"`, `a     |     1|éabcéé|+    1| "a"`},
		{"{:08,}|{:09,.1f}|{:#_b}|{:04x}", "1234, -12.0, 255, 255", "0,001,234|-00,012.0|0b1111_1111|00ff"},
		{"{:.1%}|{:.3}|{:.3}|{:g}|{:G}", "0.256, 12.0, 123.0, 100000.0, 1e-10", "25.6%|12.0|1.23e+02|100000|1E-10"},
		{"{:5.1f}|{:F}|{:.1f}", `float("inf"), float("nan"), -0.01`, "  inf|NAN|-0.0"},
		{"{0:>{width}.{1}f}|{{{1}}}", "1.25, 1", "  1.2|{1}"},
	} {
		if got, err := apply(t, c.format, c.args); got != c.want || err != nil {
			t.Errorf("%q of %s gives %q and %v, want %q", c.format, c.args, got, err, c.want)
		}
	}
}

func TestFaultsSayWhatToWrite(t *testing.T) {
	for _, c := range []struct{ format, args, want string }{
		{"%.2f", `"1.5"`, "convert it with float()"},
		{"{:,}", `"1500"`, "{:,}: got string, want a number"},
		{"{:.2f}", "None", "got NoneType, want a number"},
		{"{:d}", "1.5", `write ".0f"`},
		{"{:.2}", "1", `write ".2f"`},
		{"{:.2q}", "1", `".2q" is not a format`},
		{"{:f}", "(1 << 500) * (1 << 500) * (1 << 500)", "too large"},
		{"%d% more", "1, 2", "write %%"},
		{"%99999999999999999999d", "1", value.ErrLimit.Error()},
		{"{:.10001f}", "1", value.ErrLimit.Error()},
		{"{:{:{}}}", "1, 2, 3", "nest too deeply"},
	} {
		if got, err := apply(t, c.format, c.args); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q of %s gives %q and %v, want an error with %q", c.format, c.args, got, err, c.want)
		}
	}
}

func TestWhatStarlarkFormatsStaysTheSame(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := strings.Fields("%s %r %d %g %f %x %c %% %(a)s % {} {0} {1} {a} {!r} {:} {{ }} { } é ) !")
	values := starlark.Tuple{
		starlark.String("é"), starlark.Bytes("b"), starlark.MakeInt(65), starlark.Float(1e7), starlark.None,
		value.Dict(value.Entry{Key: "a", Value: starlark.Tuple{starlark.True}}),
	}
	compared := 0
	for range 20_000 {
		var format starlark.String
		for range random.IntN(4) {
			format += starlark.String(pieces[random.IntN(len(pieces))])
		}
		first := random.IntN(len(values))
		args := values[first:min(first+random.IntN(3), len(values))]
		kwargs := []starlark.Tuple{{starlark.String("a"), values[first]}}
		check := func(got string, err error, want starlark.Value) {
			compared++
			if err != nil || starlark.String(got) != want {
				t.Fatalf("%s of %s gives %q and %v, want %s", format, args, got, err, want)
			}
		}
		for _, operand := range []starlark.Value{args, values[first]} {
			if want, err := starlark.Binary(syntax.PERCENT, format, operand); err == nil {
				got, err := Percent(string(format), operand)
				check(got, err, want)
			}
		}
		method, _ := format.Attr("format")
		if want, err := starlark.Call(new(starlark.Thread), method, args, kwargs); err == nil {
			got, err := Braces(string(format), args, kwargs)
			check(got, err, want)
		}
	}
	if compared < 10_000 {
		t.Errorf("only %d formats were valid", compared)
	}
}
