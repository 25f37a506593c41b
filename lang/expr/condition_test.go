package expr

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"go.starlark.net/starlark"
	"pgregory.net/rapid"
)

var conditionCases = map[string][]string{
	"true": {
		"true", "{{n}}", "not {{nothing}}", "not not {{name}}", "{{na}}",
		"{{n}} > 80", "{{score_text}} >= 90", "{{n}}<=90.0", "{{half}} > -1e3", "{{big}} > 9007199254740992",
		"{{score_text}} == 90", "90.0 == {{score_text}}", `{{n}} == "90"`, "{{na}} != 0", "{{na}} == N/A",
		"{{padded}} == Go", "{{yes}} == True", "{{yes}} == ' TRUE'", "{{no_text}} == false", "{{nothing}} == none",
		"'{{name}}!' == 'Zoë!'", "{{log}} == An ERROR 007 here", "{{ns}} == {{ns}}",
		"error in {{log}}", "{{log}} contains 007", "ZOË in {{name}}", "5 in {{words}}", "'2' in {{ns}}", "b not in {{words}}",
		"city in {{row}}", "7 in {{row}}", "'8' in {{row}}", "x in {{point}}", "red in {{colours}}", "'4' in {{few}}",
		"{{n}} < 1 or {{n}} > 5 and {{yes}}", "{{n}} > 1 OR {{unset}}", "not {{n}} == 1", "not ({{n}} < 5 or {{half}} == 2)",
		"({{n}} > 1) == {{yes}}", "{{unset | default(0)}} < 1", "{{ns | length}} == 2", "'and' == \"and\"",
	},
	"false": {
		"false", "NO", "0", "none", "{{no_text}}", "{{empty}}", "' '", "{{unset | default([])}}",
		"{{padded}} == go", `{{score_text}} == "90.0"`, "{{empty}} == none", "{{na}} == false", "{{yes}} == 1",
		"none in {{log}}", "{{nothing}} in {{log}}", "x in {{nothing}}", "{{words}} contains b", "2.5 in {{few}}", "x in {{few}}",
		"({{n}} > 1 or {{n}} > 5) and false", "false and {{unset}}", "{{log}} not contains error",
	},
	`error: "N/A" is not a number`:    {"{{na}} > 80", "80 < {{na}}"},
	"error: is not a number":          {"{{nothing}} > 1", "{{yes}} > 0", "{{empty}} < 1", "nan < 1", "inf > 1", "0x10 > 1", "1_0 > 1"},
	`error: (did you mean "name"?)`:   {"{{namme}} == x", "'{{namme}}' == x"},
	"error: cannot look inside 90":    {"9 in {{n}}"},
	"error: cannot look for a list":   {"{{ns}} in {{log}}"},
	"error: it is empty":              {" "},
	"error: it ends too early":        {"({{n}} > 1"},
	"error: bad condition":            {"{{n}} >", "{{n}} and", "not", "1 < {{n}} < 5", "{{n}} is none", "{{n}} {{n}}", "v{{n}} == v1", "{{n}} == 1 + 1", "{{n}} in [1]", "{{name}} == “Zoë”", "{{name}} == ‘Zoë’"},
	"error: write ==":                 {"{{n}} = 1"},
	"error: write and":                {"{{n}} && {{n}}"},
	"error: two braces":               {"{n} > 1"},
	"error: never closed":             {"{{name}} == 'a"},
	"error: unknown filter":           {"{{n | nope}}"},
	"error: nest 100 deep":            {strings.Repeat("(", 250_000)},
	"error: it may be 65536 bytes lo": {strings.Repeat("not ", 250_000)},
}

func TestCondition(t *testing.T) {
	vars := sampleVars(t)
	for want, sources := range conditionCases {
		for _, src := range sources {
			holds := false
			c, err := ParseCondition(src)
			if err == nil {
				holds, err = c.Eval(vars)
			}
			expect(t, src, strconv.FormatBool(holds), err, want)
		}
	}
}

func mustCondition(t interface{ Fatal(...any) }, src string) *Condition {
	c, err := ParseCondition(src)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestConditionRefs(t *testing.T) {
	got := mustCondition(t, "not {{a}} == '{{b}}' and {{c}} or {{d}}").Refs()
	if want := []Ref{{"a", false}, {"b", false}, {"c", true}, {"d", true}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestValuesNeverChangeACondition(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, b := syntaxLike().Draw(t, "a"), syntaxLike().Draw(t, "b")
		same := strings.TrimSpace(a) == strings.TrimSpace(b)
		for src, want := range map[string]bool{
			"{{a}} == {{b}}":                  same,
			"'{{a}}' != \"{{b}}\"":            !same,
			"{{a}} == a or {{b}} == 'ok'":     strings.TrimSpace(a) == "a",
			"{{a}} in {{b}}":                  strings.Contains(b, a),
			"{{a}} == {{a}} and not ({{b}})":  strings.TrimSpace(b) == "",
			"false and {{a}} or {{b}} == 0.5": false,
		} {
			if got, err := mustCondition(t, src).Eval(varMap{"a": starlark.String(a), "b": starlark.String(b)}); got != want || err != nil {
				t.Fatalf("%s: got %v, %v", src, got, err)
			}
		}
	})
}

func TestConditionAllocatesNothing(t *testing.T) {
	vars, c := sampleVars(t), mustCondition(t, "{{n}} > 80 and {{row.city}} == Oslo")
	if n := testing.AllocsPerRun(100, func() { _, _ = c.Eval(vars) }); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

func FuzzCondition(f *testing.F) {
	for _, sources := range conditionCases {
		for _, src := range sources {
			f.Add(src[:min(len(src), 300)])
		}
	}
	vars := sampleVars(f)
	f.Fuzz(func(t *testing.T, src string) {
		c, err := ParseCondition(src)
		if err != nil || strings.Count(src, "(") >= maxNesting || len(src) > maxSource-10 {
			return
		}
		holds, err := c.Eval(vars)
		opposite, oppositeErr := mustCondition(t, "not ("+src+")").Eval(vars)
		if (err == nil) != (oppositeErr == nil) || err == nil && holds == opposite {
			t.Fatalf("got %v, %v; negated, %v, %v", holds, err, opposite, oppositeErr)
		}
	})
}

func BenchmarkCondition(b *testing.B) {
	const src = "{{n}} > 80 and {{row.city}} == Oslo"
	vars, c := sampleVars(b), mustCondition(b, src)
	b.Run("parse", func(b *testing.B) {
		for b.Loop() {
			mustCondition(b, src)
		}
	})
	b.Run("eval", func(b *testing.B) {
		for b.Loop() {
			_, _ = c.Eval(vars)
		}
	})
}
