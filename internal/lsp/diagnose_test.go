package lsp

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestDiagnostics(t *testing.T) {
	e := newEditor(t, map[string]string{
		"lib/broken.star": "def f():\n    return fs.raed('a')\n",
		"sub/rows.csv":    "a\n1\n",
	})
	for _, c := range []struct {
		name, text string
		level      severity
		marked     string
		message    string
	}{
		{"a.star", "main = workflow([lambda ctx: ('😀é', ctx.inptu)])", severityError, "inptu", ".input?"},
		{"a.star", "\uFEFFdef f(): return sh.rnu()\r\n", severityError, "rnu", ".run?"},
		{"a.star", "x = 1\r\ndef f():\r\n  fs.write('a')\r\n", severityError, "fs.write", "missing argument"},
		{"a.star", "task(run = 'true', timout = 1)", severityError, "timout", `"timeout"`},
		{"a.star", "main = workflow([task(run = 'echo {{ inptu }}')])", severityError, "inptu", `"input"`},
		{"a.star", "x = true", severityError, "true", "hint: write True"},
		{"a.star", "def f(ctx)\n    pass", severityError, ")", "syntax error"},
		{"a.star", "load('lib/broken.star', 'f')", severityError, "broken.star", "lib/broken.star:2:14"},
		{"a.star", "x = sh.run('true')", severityInformation, "sh.run", "not checked past"},
		{"a.star", "x = fs.read('../outside')", severityInformation, "fs.read", "not checked past"},
		{"a.star", "x = int(env.get('N'))", severityInformation, "int", "variable is unset"},
		{"a.star", "task(run = env.get('C'))", severityInformation, "task", "variable is unset"},
		{"a.star", "if env.get('M') != 'a':\n  fail('set M')", severityInformation, "fail", "set M"},
		{"a.star", "x = env.get('N', 'a')\ny = int([])", severityError, "int", "list"},
		{"a.star", "env.get('OPENAI_API_KEY') or fail('no')", severityInformation, "fail", "no"},
		{"a.star", "fail('no')", severityError, "fail", "no"},
		{"a.star", "catch(lambda: fs.raed('a'))", severityWarning, "raed", ".read?"},
		{"a.yaml", "steps:\n  - name: a\n    run: echo\n    timout: 3\n", severityError, "timout", `"timeout"`},
		{"a.yaml", "metadata: {a: 1}\nsteps:\n  - run: echo\n", severityWarning, "metadata", "metadata"},
		{name: "a.star", text: "T = secret('T')\nmain = workflow([task(run = 'true'), agent(), lambda c: http.get('')])"},
		{name: "sub/a.star", text: "rows = csv.read('rows.csv') + csv.read('sub/rows.csv')"},
		{name: "a_test.star", text: "def test_a():\n    assert.fails(lambda: fs.read())"},
	} {
		e.open(c.name, c.text)
		found := e.await(c.name, e.version)
		if c.marked == "" && len(found) == 0 {
			continue
		}
		if len(found) != 1 || found[0].Severity != c.level ||
			textAt(c.text, found[0].Range) != c.marked || !strings.Contains(found[0].Message, c.message) {
			t.Errorf("%q: got %+v, want %q under %q", c.text, found, c.message, c.marked)
		}
	}
}

func TestEditsCountInUTF16(t *testing.T) {
	e := newEditor(t, nil)
	e.open("a.star", "x = ['😀', fs.read]")
	e.change("a.star", textRange{position{0, 15}, position{0, 17}}, "ae")
	found := e.await("a.star", e.version)
	want := textRange{position{0, 14}, position{0, 18}}
	if len(found) != 1 || found[0].Range != want || !strings.Contains(found[0].Message, ".raed") {
		t.Errorf("got %+v", found)
	}
}

func TestAnUnsavedEditReachesTheFilesThatLoadIt(t *testing.T) {
	e := newEditor(t, map[string]string{"lib.star": "a = 1"})
	e.open("main.star", "load('lib.star', 'b')")
	if found := e.await("main.star", 0); len(found) != 1 {
		t.Fatalf("got %+v, want that b is missing", found)
	}
	e.open("lib.star", "b = 1")
	if found := e.await("main.star", 0); len(found) != 0 {
		t.Errorf("got %+v", found)
	}
}

func TestOpeningAFileHasNoEffect(t *testing.T) {
	e := newEditor(t, nil)
	site := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a request came") }))
	defer site.Close()
	outside := filepath.Join(t.TempDir(), "private")
	e.must(os.WriteFile(outside, []byte("hunter2"), 0o600))
	e.must(os.Symlink(outside, filepath.Join(e.root, "link")))
	t.Setenv("PRIVATE", "hunter2")
	made := filepath.Join(e.root, "made")
	for _, text := range []string{
		fmt.Sprintf("fs.write(%q, '')", made),
		fmt.Sprintf("sh.run(['touch', %q])", made),
		fmt.Sprintf("task(run = ['touch', %q]).start()\nfail('x')", made),
		fmt.Sprintf("http.get(%q)", site.URL),
		fmt.Sprintf("agent(api_base = %q).start('a')", site.URL),
		fmt.Sprintf("fail(fs.read(%q))", outside),
		"fail(fs.read('link'))",
		"fail(str(env.get('PRIVATE')))",
	} {
		e.open("a.star", text)
		if found := e.await("a.star", e.version); strings.Contains(fmt.Sprint(found), "hunter2") {
			t.Errorf("%s: got %+v", text, found)
		}
		if _, err := os.Stat(made); err == nil {
			t.Fatalf("%s made a file", text)
		}
	}
}

func TestARunawayTopLevelIsAWarning(t *testing.T) {
	e := newEditor(t, nil)
	for text, want := range map[string]int{
		"while True:\n    pass\ndef f():\n    fs.raed('a')":    2,
		"x = []\nwhile True:\n    x.append('a' * (300 << 20))": 1,
		"def f(): f()\nf()":                 1,
		"while True:\n    time.sleep(1000)": 1,
	} {
		var answer *hover
		e.ask("hover", "a.star", "‸len\n"+text, &answer)
		found := e.await("a.star", e.version)
		if answer == nil || len(found) != want || found[0].Severity != severityWarning {
			t.Errorf("%q: got %+v and %+v", text, answer, found)
		}
	}
}

// BenchmarkEdit times the way from an edit of a file of 1,000 lines to its diagnostics.
func BenchmarkEdit(b *testing.B) {
	var text, steps strings.Builder
	for i := range 125 {
		fmt.Fprintf(&text, `def handler%d(ctx):
    rows = json.decode(fs.read(ctx.variables["path"]))
    if not rows:
        fail("no rows in %%s" %% ctx.input)
    return sh.run(["wc", "-l"], stdin = json.encode(rows), timeout = "1m").stdout

`, i)
		fmt.Fprintf(&steps, "    task(handler%d, max_retries = 1),\n", i)
		fmt.Fprintf(&steps, "    task(name = 't%d', run = 'echo {{handler%[1]d_output}} | wc -c'),\n", i)
	}
	e := newEditor(b, nil)
	e.open("a.star", text.String()+"main = workflow([\n"+steps.String()+"])\n")
	for b.Loop() {
		e.change("a.star", textRange{position{5, 0}, position{5, 0}}, "#")
		if found := e.await("a.star", e.version); len(found) > 0 {
			b.Fatal(found)
		}
	}
}
