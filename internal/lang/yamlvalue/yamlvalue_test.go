package yamlvalue

import (
	"fmt"
	"strings"
	"testing"

	"github.com/starflow-lang/starflow/lang/value"
)

var parsed = [][2]string{
	{"", "None"},
	{"# only a comment\n", "None"},
	{"z: 1\na: [x, {b: ~}]\n", `{"z": 1, "a": ["x", {"b": None}]}`},
	{"[123456789012345678901234567890, -0x1, 0x1f, 0o17, 1.50, 1e3, -.inf]", `[123456789012345678901234567890, "-0x1", 31, 15, 1.5, 1000.0, -inf]`},
	{"[no, On, 01234, 1_000, 12:30, 2024-01-02, 12e4567, '1', TRUE]", `["no", "On", "01234", "1_000", "12:30", "2024-01-02", "12e4567", "1", True]`},
	{"[!!str 1, !!float 1, !!int '2', !!binary aGk=]", `["1", 1.0, 2, b"hi"]`},
	{"\uFEFF---\r\na: |\r\n  x\r\n  y\r\n---\r\n", `{"a": "x\ny\n"}`},
	{"\xff\xfea\x00:\x00 \x00\xe9\x00", `{"a": "é"}`},
	{"a: &a {x: 1, y: 2}\nb: &b {y: 3, z: 4}\nc: {x: 0, <<: [*a, *b], '<<': 5}", `{"a": {"x": 1, "y": 2}, "b": {"y": 3, "z": 4}, "c": {"x": 0, "y": 2, "z": 4, "<<": 5}}`},
	{"{1: a, '1': b, null: c}", `{1: "a", "1": "b", None: "c"}`},
}

func TestParse(t *testing.T) {
	for _, c := range parsed {
		if v, err := Parse(c[0]); err != nil || v.String() != c[1] {
			t.Errorf("%q: got %v, %v; want %s", c[0], v, err, c[1])
		}
	}
}

func TestErrors(t *testing.T) {
	bomb := "a0: &a0 [x, x]\n"
	for i := 1; i < 60; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i, i-1)
	}
	deep := strings.Repeat("[", 600) + "%s" + strings.Repeat("]", 600)
	for _, c := range [][3]string{
		{"a: 1\nb: 2\na: 3", "line 3, column 1", `duplicate key "a", first given at line 1`},
		{"{1: a, 1.0: b}", "line 1, column 8", "duplicate key"},
		{"a:\n\t- b", "line 2, column 1", "not tabs"},
		{"a:\u00a01\nb: 2", "line 2", "line 1 has a no-break space"},
		{"```yaml\na: 1\n```", "line 1", "Markdown fence"},
		{"a: 1\nb: {{x}}", "line 2", "must be in quotes"},
		{"a: 1\nb: {{x}} > 3", "line 2", "must be in quotes"},
		{"a: 1\nb: Note: this", "line 2, column 8", "in quotes"},
		{"a: 1\nb: 'open\nc: 2\n", "line 2, column 4", "quoted"},
		{"a: 1\nb: caf\xe9 noir\n", "line 2", "UTF-8"},
		{"a: 1\n---\nb: 2", "line 2", "second document"},
		{"a: 1\nb: *c", "line 2", "anchor"},
		{"a: &a [*a]", "line 1", "inside what it names"},
		{"a: !env HOME", "line 1", "unknown tag !env"},
		{"a: ! grep -q x file", "line 1", "in quotes"},
		{"a: !!int x", "line 1", "!!int"},
		{"<<: 1", "line 1", "takes a map"},
		{bomb, "line 18", "aliases may repeat"},
		{strings.Repeat("[", 2000) + strings.Repeat("]", 2000), "line 1", "deeper than 1000"},
		{strings.Repeat("[", 2_000_000), "line 1", "depth"},
		{fmt.Sprintf("a: &a "+deep+"\nb: "+deep, "x", "*a"), "line 2", "deeper than 1000"},
	} {
		if _, err := Parse(c[0]); err == nil || !strings.Contains(err.Error(), c[1]) || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%.40q: got %v; want %s and %s", c[0], err, c[1], c[2])
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, c := range parsed {
		f.Add(c[0])
	}
	f.Fuzz(func(t *testing.T, text string) {
		if v, err := Parse(text); err == nil {
			if _, err := new(value.Sealer).Seal(v); err != nil {
				t.Fatalf("not data: %v", err)
			}
		}
	})
}
