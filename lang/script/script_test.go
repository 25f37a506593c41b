package script_test

import (
	"strings"
	"testing"

	"github.com/starflow-lang/starflow"
)

func TestAScriptInAnotherEncodingIsRefused(t *testing.T) {
	for src, want := range map[string]string{
		"\uFEFFx = 'é\uFFFD'\r\ny = 'é, caf\xe9'": "flow.star:2:12: the byte 0xE9 is not UTF-8",
		"\xff\xfex\x00=\x001\x00":                 "flow.star:1:1: the byte 0xFF is not UTF-8",
	} {
		if _, err := starflow.Compile("flow.star", src); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", src, err, want)
		}
	}
}

func TestPrintingIsBounded(t *testing.T) {
	const prelude = `
def nest(levels, wrap = lambda v: [v]):
    v = 1
    for _ in range(levels):
        v = wrap(v)
    return v

ring = []
ring.append({"up": (ring,)})
`
	for expression, want := range map[string]string{
		`len(str(nest(1000)))`:                            "2001",
		`ring`:                                            `[{"up": ([...],)}]`,
		`"%s|%r" % ([range(1 << 40)], "a")`:               `[range(1099511627776)]|"a"`,
		`"{} {b!r}".format([1], b = "x")`:                 `[1] "x"`,
		`struct(format = lambda v: 7).format(nest(1001))`: "7",
		`time.time(2024).format("2006")`:                  "2024",
		`str`:                                             "<built-in function str>",
		`str(nest(1001))`:                                 "flow.star:10:10: str: the value nests deeper than 1000 levels",
		`"{}".format(nest(1001))`:                         "format: the value nests deeper than 1000 levels",
		`"%s" % nest(1001)`:                               "flow.star:10:12: the value nests deeper than 1000 levels",
		`repr(nest(80, lambda v: (v, v)))`:                "repr: value size limit exceeded",
		`catch(fail, nest(1001))[1].message`:              "<list: the value nests deeper than 1000 levels>",
		`catch(lambda: list(range(1 << 62)))`:             "value size limit exceeded: the value is too large to build",
	} {
		var got string
		prog, err := starflow.Compile("flow.star", prelude+"print("+expression+")", starflow.Print(func(line string) { got = line }))
		if err == nil {
			prog.Close()
		} else if got, _, _ = strings.Cut(err.Error(), "\n"); strings.Contains(want, ": ") && strings.Contains(got, want) {
			continue
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", expression, got, want)
		}
	}
}
