package expr

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.starlark.net/starlark"
	"pgregory.net/rapid"
)

var templateCases = [][2]string{
	{"", ""},
	{"plain", "plain"},
	{"Hi {{name}}, {{ name }}!", "Hi Zoë, Zoë!"},
	{"{{note}}", "{{name}}"},
	{`{{row["First name"]}} {{row['city']}} {{row.tags[-1]}} {{row[key]}} {{row[8]}} {{point.x}}`, "Åsa Oslo b Oslo 2 3"},
	{"{{fetch-data_output}}", "fetched"},
	{"{{n}} {{half}} {{big}} {{yes}} [{{nothing}}] {{ns}} {{point}}", `90 0.5 9007199254740993 true [] [1,2] {"x":3}`},
	{"{{token}} {{tokens}}", `*** ["***"]`},
	{`{"a":{"b":1}} {"n":{{n}}} {{"a": 1}} {{{n}}} {{.Names}} {{}} {{1,2},{3}} }} {{`, `{"a":{"b":1}} {"n":90} {{"a": 1}} {90} {{.Names}} {{}} {{1,2},{3}} }} {{`},
	{`{{"{{"}}name{{"}}"}}`, "{{name}}"},
	{`{{unset | default("}}")}} {{nothing | default(1.5)}} {{row.zip | default(name)}} [{{empty | default("x")}}]`, "}} 1.5 Zoë []"},
	{`{{unset.a[0] | upper | default("x") | upper}} {{ns[5] | default(none) | json}} {{a | default(b) | default(0)}}`, "X null 0"},
	{`{{unset | default([]) | length}} {{nothing | length | default(-1)}}`, "0 -1"},
	{`{{padded | trim | lower}} {{name | upper}} {{name | length}} {{name | json}} {{ns | join("\n")}}`, "go ZOË 3 \"Zoë\" 1\n2"},
	{"{{namme}}", `error: {{namme}}: unknown name "namme" (did you mean "name"?)`},
	{"{{row.citty}}", `error: the dict has no "citty" (did you mean "city"?)`},
	{"{{ns[2]}}", "error: index 2 is out of range: the list has 2 elements"},
	{"{{ns.append}}", "error: a list takes a whole number"},
	{"{{name.first | default(1)}}", `error: cannot take "first" from text`},
	{"{{nothing.a}}", "error: from None"},
	{"{{n | length}}", "error: length: got int"},
	{`{{name | join(",")}}`, "error: join: got string"},
	{`{{tokens | join(",")}}`, "error: a secret cannot"},
	{"{{a | uper}}", `error: unknown filter "uper" (did you mean "upper"?)`},
	{"{{a | default}}", "error: default takes one argument"},
	{"{{a | trim(1)}}", "error: trim takes no argument"},
	{"x {{first name}} y", `error: bad placeholder "{{first name}}": unexpected "name}}"`},
	{"{{name} and {{n}}", `error: no closing "}}"`},
	{"{{name", `error: no closing "}}"`},
	{"{{n + 1}}", "error: unexpected '+'"},
	{"{{row.}}", "error: unexpected"},
	{`{{row["a}}`, "error: a quote is never closed"},
	{"{{a" + strings.Repeat("[a", 250_000), "error: nest 100 deep"},
	{"{{a" + strings.Repeat(".a", 250_000), "error: 65536 bytes"},
}

func TestRender(t *testing.T) {
	vars := sampleVars(t)
	for _, c := range templateCases {
		got := ""
		template, err := ParseTemplate(c[0])
		if err == nil {
			got, err = template.Render(vars)
		}
		expect(t, c[0], got, err, c[1])
	}
}

func mustTemplate(t interface{ Fatal(...any) }, src string) *Template {
	template, err := ParseTemplate(src)
	if err != nil {
		t.Fatal(err)
	}
	return template
}

func TestRenderStrict(t *testing.T) {
	for _, c := range [][2]string{
		{`{{name}}{{empty}}{{nothing | default("")}}`, "Zoë"},
		{"rm {{nothing}}", "error: {{nothing}} is None"},
		{"rm {{nothing | trim}}", "error: is None"},
		{"curl {{token}}", "error: a secret cannot"},
		{"curl {{tokens}}", "error: a secret cannot"},
	} {
		got, err := mustTemplate(t, c[0]).RenderStrict(sampleVars(t))
		expect(t, c[0], got, err, c[1])
	}
}

func TestRenderPath(t *testing.T) {
	for _, c := range [][3]string{
		{"out/{{v}}.txt", "a", "out|a.txt"},
		{"../out/r-{{v}}/x", "a/b", "../out|r-a/b/x"},
		{"{{v}}", "a/../b", "|b"},
		{"../../x.txt", "", "../..|x.txt"},
		{"/{{v}}", "x", "/|x"},
		{"out/{{v}}.txt", "../x", `error: leaves the folder "out"`},
		{"out/.{{v}}", "./x", "error: leaves"},
		{"out/{{v}}/x", "", "error: leaves"},
		{"{{v}}", "/etc/x", "error: leaves the working folder"},
		{"out/{{v}}", "", "error: does not name a file"},
		{"out/{{v}}", "a/..", "error: does not name a file"},
		{"", "", "error: does not name a file"},
	} {
		folder, rest, err := mustTemplate(t, c[0]).RenderPath(varMap{"v": starlark.String(c[1])})
		expect(t, c[0], filepath.ToSlash(folder+"|"+rest), err, c[2])
	}
}

func TestParseReference(t *testing.T) {
	for _, c := range [][2]string{
		{"row.tags", `["a", "b"]`},
		{" {{ row.tags }} ", `["a", "b"]`},
		{"unset | default([])", "[]"},
		{"{{ns}}{{ns}}", "error: more than one name"},
		{"", "error: bad placeholder"},
	} {
		got := ""
		p, err := ParseReference(c[0])
		if err == nil {
			var v starlark.Value
			if v, err = p.Eval(sampleVars(t)); err == nil {
				got = v.String()
			}
		}
		expect(t, c[0], got, err, c[1])
	}
}

func TestTemplateRefs(t *testing.T) {
	got := mustTemplate(t, `{{a.b[i]}} {{"x"}} {{c | default(d)}}`).Refs()
	if want := []Ref{{"a", false}, {"i", false}, {"c", true}, {"d", true}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// syntaxLike draws text made of what would be syntax if it were parsed.
func syntaxLike() *rapid.Generator[string] {
	piece := rapid.SampledFrom([]string{"{{", "}}", "{{a}}", "{{b}}", "a", " ", "'", `"`, `\`, " or ", " and ", "not ", "==", "(", ")", "|", "true", "1", "\n", "/", "..", "é"})
	return rapid.Map(rapid.SliceOf(piece), func(pieces []string) string { return strings.Join(pieces, "") })
}

func TestValuesNeverChangeATemplate(t *testing.T) {
	template, path := mustTemplate(t, "<{{a}}{{b}}|{{ a }}>"), mustTemplate(t, "out/{{a}}{{b}}")
	rapid.Check(t, func(t *rapid.T) {
		a, b := syntaxLike().Draw(t, "a"), syntaxLike().Draw(t, "b")
		vars := varMap{"a": starlark.String(a), "b": starlark.String(b)}
		if got, err := template.Render(vars); err != nil || got != "<"+a+b+"|"+a+">" {
			t.Fatalf("got %q, %v", got, err)
		}
		if folder, rest, err := path.RenderPath(vars); err == nil && !strings.HasPrefix(filepath.ToSlash(filepath.Join(folder, rest)), "out/") {
			t.Fatalf("%q, %q is outside out/", folder, rest)
		}
	})
}

func FuzzTemplate(f *testing.F) {
	for _, c := range templateCases {
		f.Add(c[0][:min(len(c[0]), 300)])
	}
	vars := sampleVars(f)
	f.Fuzz(func(t *testing.T, src string) {
		escaped := mustTemplate(t, strings.ReplaceAll(src, "{", `{{"{"}}`))
		if got, err := escaped.Render(vars); got != src || err != nil {
			t.Fatalf("escaped, it renders as %q, %v", got, err)
		}
		template, err := ParseTemplate(src)
		if err != nil {
			return
		}
		_, err = template.Render(vars)
		for _, ref := range template.Refs() {
			if !ref.Optional && vars[ref.Name] == nil && err == nil {
				t.Fatalf("rendered without %s", ref.Name)
			}
		}
	})
}

func BenchmarkTemplate(b *testing.B) {
	const src = `Dear {{row["First name"]}}, {{name}} scored {{n}} in {{row.city | upper}}.`
	vars, template := sampleVars(b), mustTemplate(b, src)
	b.Run("parse", func(b *testing.B) {
		for b.Loop() {
			mustTemplate(b, src)
		}
	})
	b.Run("render", func(b *testing.B) {
		for b.Loop() {
			_, _ = template.Render(vars)
		}
	})
}
