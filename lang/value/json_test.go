package value

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"go.starlark.net/starlark"
)

type readOnly struct{ *starlark.Dict }

func TestAppendJSON(t *testing.T) {
	for _, c := range [][2]string{
		{`{"z": 1 << 70, "a": [1.0, True, None, "<é>&\"\\\n\x01"]}`, `{"z":1180591620717411303424,"a":[1.0,true,null,"<é>&\"\\\n\u0001"]}`},
		{`(set([2, 1]), range(2), struct(b = 1, a = b"hi"), noon, pause, token)`, `[[2,1],[0,1],{"b":1,"a":"aGk="},"2024-01-02T12:00:00.5+01:00","1m30s","***"]`},
		{`{1: 0, None: 0, False: 0}`, `{"1":0,"null":0,"false":0}`},
		{`"é"[:1]`, `"\ufffd"`},
		{`{1: 0, "1": 0}`, `error: the keys 1 and "1" would be the same`},
		{`{"é"[:1]: 0, "é"[1:]: 0}`, "error: would be the same"},
		{`{(1, 2): 0}`, "error: a tuple as a key"},
		{`{"a": [0, float("nan")]}`, `error: at ["a"][1]: JSON cannot hold nan`},
		{`[closure()]`, "error: at [0]: JSON cannot hold a function"},
		{"cycle()", "error: cyclic"},
		{"nest(1000)", strings.Repeat("[", 1000) + "0" + strings.Repeat("]", 1000)},
		{"nest(1001)", "error: deeper than 1000"},
		{"doubled(200)", "error: value size limit"},
		{"range(1 << 30)", "error: value size limit"},
	} {
		text, err := AppendJSON(nil, eval(t, c[0]))
		expect(t, c[0], string(text), err, c[1])
	}
	text, err := AppendJSON(nil, readOnly{Dict(Entry{"a", starlark.True})})
	expect(t, "any mapping", string(text), err, `{"a":true}`)
}

var jsonTexts = [][2]string{
	{"\uFEFF {\"z\": 123456789012345678901234567890,\r\n\"a\": [-0.5e1, 2E0, true, null, {}, []]} ", `{"z": 123456789012345678901234567890, "a": [-5.0, 2.0, True, None, {}, []]}`},
	{`"\u00e9\ud83d\ude00\n\/é"`, `"é😀\n/é"`},
	{"", "error: line 1, column 1: the text ends, want a value"},
	{"{\"é\": 1,\n \"é\": 2}", `error: line 2, column 2: duplicate key "é"`},
	{`["é",]`, "error: column 6: got ']', want a value; remove the comma before it"},
	{"// note\n1", "error: JSON has no comments"},
	{"```json\n1\n```", "error: remove the Markdown fence"},
	{"[NaN]", "error: no NaN or Infinity"},
	{`{"a": 1,}`, "error: want a key in double quotes"},
	{`{"a" 1}`, "error: want ':'"},
	{"[1 2]", "error: want ',' or ']'"},
	{"01", "error: want the end"},
	{"1.", "error: want a digit"},
	{"1e999", "error: too large"},
	{"NaN", "error: want a value"},
	{`"a`, "error: never closed"},
	{`"\x"`, "error: escape"},
	{"\"a\nb\"", "error: must be escaped"},
	{"\"\xe9\"", "error: not UTF-8"},
	{strings.Repeat("[", 2_000_000), "error: column 1001: the value nests deeper"},
	{strings.Repeat("9", 2_000_000), "error: 100000 digits"},
}

func TestParseJSON(t *testing.T) {
	for _, c := range jsonTexts {
		got := ""
		v, err := ParseJSON(c[0])
		if err == nil {
			got = v.String()
		}
		expect(t, c[0], got, err, c[1])
	}
}

// FuzzJSON holds the parser to encoding/json's verdict, and to a round trip.
func FuzzJSON(f *testing.F) {
	for _, c := range jsonTexts {
		f.Add(c[0][:min(len(c[0]), 200)])
	}
	f.Fuzz(func(t *testing.T, text string) {
		valid := json.Valid([]byte(strings.TrimPrefix(text, "\uFEFF"))) && utf8.ValidString(text)
		v, err := ParseJSON(text)
		if err != nil {
			message := err.Error()
			if valid && len(text) < MaxDepth && !strings.Contains(message, "duplicate key") && !strings.Contains(message, "too large") {
				t.Fatal(err)
			}
			return
		}
		written, err := AppendJSON(nil, v)
		if !valid || err != nil || !json.Valid(written) {
			t.Fatalf("valid: %v; written as %s, %v", valid, written, err)
		}
		if again, err := ParseJSON(string(written)); err != nil || again.String() != v.String() {
			t.Fatalf("%v came back as %v, %v", v, again, err)
		}
	})
}

func BenchmarkRows(b *testing.B) {
	rows := eval(b, `[{"id": i, "title": "Ticket number %d" % i, "score": i / 7, "tags": ["a", "b"]} for i in range(1000)]`)
	Freeze(rows)
	text, _ := AppendJSON(nil, rows)
	stored, _ := Encode(nil, rows, nil)
	host := ToGo(rows)
	var buf []byte
	for _, c := range []struct {
		name string
		run  func()
	}{
		{"AppendJSON", func() { buf, _ = AppendJSON(buf[:0], rows) }},
		{"encoding/json.Marshal", func() { _, _ = json.Marshal(host) }},
		{"ParseJSON", func() { _, _ = ParseJSON(string(text)) }},
		{"encoding/json.Unmarshal", func() { _ = json.Unmarshal(text, new(any)) }},
		{"Encode", func() { buf, _ = Encode(buf[:0], rows, nil) }},
		{"Decode", func() { _, _ = Decode(stored, nil) }},
		{"ToGo", func() { ToGo(rows) }},
		{"FromGo", func() { _, _ = FromGo(host) }},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				c.run()
			}
		})
	}
}
