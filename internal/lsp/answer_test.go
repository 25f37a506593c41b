package lsp

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/starflow-lang/starflow/lang/diag"
)

const library = `"""Shared steps."""

def fetch(url, tries = 3, *rest):
    """Fetches a page."""
    return url

_hidden = 1
`

func TestCompletion(t *testing.T) {
	e := newEditor(t, map[string]string{"lib.star": library})
	const flow = "def one(ctx): pass\nworkflow([task(name = 'a', output_variable = 'b')], variables = {'topic': 1})\n"
	// Each case lists what is offered, and after a minus what is not.
	for marked, wanted := range map[string]string{
		"def f(ctx):\n    x = ['😀', sh.‸":                        "run -len",
		"def f(ctx):\n    ctx.var‸\ndef g(:":                     "variables render",
		"def f(sh):\n    sh.‸":                                   "-run",
		"r = http.get(u)\nr.‸":                                   "status json",
		"task(name = 'a',\n    ‸":                                "max_retries len -name",
		"s = sleep(1)\ns.‸":                                      "start",
		"s = approval()\ns.‸":                                    "start",
		"task(name = ‸)":                                         "len -max_retries",
		"def f(a):\n    b, c = g(\n    ‸\ndef g(d):\n    e = 1":  "a b c f g -e",
		"def f(a):\n    pass\n‸":                                 "f workflow -a -assert",
		"x = [‸ for row in y]":                                   "row x",
		"f(lambda a: 1, lambda b: ‸)":                            "b -a",
		"load('lib.star', get = 'fetch')\nget(‸":                 "url tries get -fetch -rest",
		"load('lib.star', '‸":                                    "fetch -_hidden",
		"load('praisonai', 'Agent')\nAgent(‸)":                   "backstory",
		flow + "task(run = 'echo {{‸":                            "topic a_output b one_output input previous_output -len",
		flow + "task(run = '''é\n{{ to‸ }}''')":                  "topic",
		flow + "task(run = '{{topic | ‸}}')":                     "upper -topic",
		flow + "task(run = '{{topic}} ‸')":                       "-topic -len",
		flow + "f = lambda ctx: ctx.variables['‸']":              "topic -previous_output",
		"x = 1 # le‸":                                            "-len",
		"variables:\n  topic: a\nsteps:\n  - run: echo {{t‸}}\n": "topic input",
	} {
		name := "a.star"
		if strings.Contains(marked, "steps:") {
			name = "a.yaml"
		}
		var items []completionItem
		e.ask("completion", name, marked, &items)
		for want := range strings.FieldsSeq(wanted) {
			label, unwanted := strings.CutPrefix(want, "-")
			if slices.ContainsFunc(items, func(item completionItem) bool { return item.Label == label }) == unwanted {
				t.Errorf("%q: want %s", marked, want)
			}
		}
	}
}

func TestHover(t *testing.T) {
	e := newEditor(t, map[string]string{"lib.star": library})
	for marked, want := range map[string]string{
		"x = ['😀', fs.ex‸ists(":                 "Reports whether a path exists.",
		"len‸(":                                 "len(x)",
		"task(max_re‸tries = 1)":                "Retries after the first attempt.",
		"def f(ctx):\n    ctx.att‸empt":         "The number of this attempt",
		"load('lib.star', 'fetch')\nfe‸tch":     "fetch(url, tries = 3, *rest)\n```\n\nFetches a page.",
		"load('li‸b.star', 'fetch')":            "Shared steps.",
		"def f(fs):\n    fs.ex‸ists":            "",
		"x = 'fs.ex‸ists'":                      "",
		"def len(a):\n    '''Mine.'''\nl‸en(1)": "Mine.",
	} {
		var got *hover
		e.ask("hover", "a.star", marked, &got)
		if (got == nil) != (want == "") || got != nil && !strings.Contains(got.Contents.Value, want) {
			t.Errorf("%q: got %+v, want %q", marked, got, want)
		}
	}
}

func TestSignatures(t *testing.T) {
	e := newEditor(t, map[string]string{"lib.star": library})
	for marked, want := range map[string]string{
		"fs.write(‸":                                     "path",
		"fs.write(len('a,b'), [1, ‸":                     "data",
		"fs.write('a', len(‸))":                          "x",
		"task(\n    name = 'a',\n    max_retries = ‸\n)": "max_retries = 3",
		"task(f, ‸)":                                     "",
		"load('lib.star', 'fetch')\nfetch(1, 2, 3, 4‸)":  "*rest",
	} {
		var got signatureHelp
		e.ask("signatureHelp", "a.star", marked, &got)
		if len(got.Signatures) != 1 {
			t.Fatalf("%q: got %+v", marked, got)
		}
		active := ""
		if s := got.Signatures[0]; got.ActiveParameter < len(s.Parameters) {
			label := s.Parameters[got.ActiveParameter].Label
			active = textAt(s.Label, textRange{position{0, label[0]}, position{0, label[1]}})
		}
		if active != want {
			t.Errorf("%q: got %q, want %q", marked, active, want)
		}
	}
}

func TestDefinitions(t *testing.T) {
	e := newEditor(t, map[string]string{
		"lib.star":       library,
		"sub/again.star": "load('../lib.star', get = 'fetch')",
	})
	for _, c := range []struct {
		marked, file    string
		line, character int
	}{
		{"load('lib.star', 'fetch')\nfet‸ch(", "lib.star", 2, 4},
		{"load('sub/again.star', 'g‸et')", "lib.star", 2, 4},
		{"load('li‸b.star', 'fetch')", "lib.star", 0, 0},
		{"x = 1\ndef f(y = '😀', x = 2):\n    return ‸x", "a.star", 1, 16},
		{"x = 1\ndef f(y):\n    y.x = y[x] = 2\n    return ‸x", "a.star", 0, 0},
		{"def f():\n    g‸(\ndef g(): pass", "a.star", 2, 4},
	} {
		var got location
		e.ask("definition", "a.star", c.marked, &got)
		if got.URI != e.uri(c.file) || got.Range.Start != (position{c.line, c.character}) {
			t.Errorf("%q: got %+v", c.marked, got)
		}
	}
}

func TestSymbolsAndFormatting(t *testing.T) {
	e := newEditor(t, nil)
	const text = "def f(a):\n  b=g(\n\nmain=workflow([f])"
	var symbols []documentSymbol
	e.ask("documentSymbol", "a.star", text, &symbols)
	if len(symbols) != 2 || textAt(text, symbols[0].Range) != "def f(a):\n  b=g(" || symbols[1].Name != "main" {
		t.Errorf("got %+v", symbols)
	}
	var edits []textEdit
	e.ask("formatting", "a.star", "x='é'\r\ny=1", &edits)
	want := textEdit{Range: textRange{End: position{1, 3}}, NewText: "x = \"é\"\ny = 1\n"}
	if len(edits) != 1 || edits[0] != want {
		t.Errorf("got %+v", edits)
	}
}

// Whatever the text, and wherever the cursor is, there is an answer.
func TestBrokenText(t *testing.T) {
	pieces := strings.Fields(`def f ctx . ( ) [ ] { } , = : lambda for in load ' " """ {{ }} | # \ * ** é 😀 1 r`)
	pieces = append(pieces, "sh", "variables")
	pieces = append(pieces, " ", "\n", "\r\n", "\n    ", "\uFEFF", "def f(", "load('praisonai', ", "task(")
	random := rand.New(rand.NewPCG(1, 2))
	for range 1500 {
		text := ""
		for range random.IntN(12) {
			text += pieces[random.IntN(len(pieces))]
		}
		doc := newDocument([]string{"a.star", "a.star", "a.yaml"}[random.IntN(3)], text)
		func() {
			defer func() {
				if p := recover(); p != nil {
					t.Fatalf("%q: %v", text, p)
				}
			}()
			symbols(doc)
			at := position{random.IntN(len(doc.lines) + 1), random.IntN(20)}
			q := query{doc: doc, files: new(server).workspaceOf(doc), offset: doc.offset(at)}
			q.complete()
			q.hover()
			q.signature()
			for _, message := range []string{"", "unknown variable f"} {
				r := doc.blamed(&diag.Error{Pos: diag.Pos{Line: at.Line + 1, Col: at.Character}, Message: message})
				if r.start > r.end || r.end > len(text) {
					t.Errorf("%q: a fault at %v covers %v", text, at, r)
				}
			}
		}()
	}
}
