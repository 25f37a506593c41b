package repl

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/starflow-lang/starflow"
)

// converse returns all that the prompt writes for piped input.
func converse(t testing.TB, input string, options ...starflow.Option) string {
	t.Helper()
	var out strings.Builder
	if err := Run(context.Background(), Config{In: strings.NewReader(input), Out: &out}, options...); err != nil && !errors.Is(err, ErrFailed) {
		t.Errorf("Run returned %v after:\n%s", err, &out)
	}
	return out.String()
}

func TestEntries(t *testing.T) {
	for name, test := range map[string]struct{ input, want string }{
		"values":                 {"1 + 1\n_ * 3\nNone\nx = 5\n_\n'a'; 'b'", "2\n6\n6\n\"b\"\n"},
		"a later definition":     {"def a(): return b()\ndef b(): return 1\na()\ndef b(): return 2\na()\n", "1\n2\n"},
		"a later value":          {"n = 1\ndef get():\n  return n\nfor n in [2, 3]:\n  print(get())\nn += 1; get()\n", "2\n3\n4\n"},
		"a function's own name":  {"def f(n): return n and f(n - 1)\ng = f\ndef f(n): return 'new'\ng(1)\n", "\"new\"\n"},
		"a builtin redefined":    {"def size(x): return len(x)\nsize([])\nlen = lambda x: 9\nsize([])\n", "0\n9\n"},
		"locals stay local":      {"x = 1\ndef f(x = x + 1):\n  y = [x for x in [x]]\n  return dict(x = x, y = y)\nf(), [x for x in [5]], x\n", "({\"x\": 2, \"y\": [2]}, [5], 1)\n"},
		"unpacking":              {"(a, [b, c]), d = (1, [2, 3]), []\ne = d\nd += [a + b + c]\ne\n", "[6]\n"},
		"a def in a block":       {"if True:\n  def f(): return 1\nelse:\n  pass\nf()\n", "1\n"},
		"gaps in a block":        {"def f():\n  a = 1\n\n# note\n  return a\n\n\nf()", "1\n"},
		"else on one line":       {"if 0: print(1)\nelif 0: print(2)\nelse: print(3)\nprint(4)\n", "3\n4\n"},
		"a block at the end":     {"for x in [1]:\n  print(x)", "1\n"},
		"brackets and strings":   {"x = [\n'(', # [\n\n\"\"\"\n:quit\n\"\"\", '\\'']\nx\n{1:\n2}\n1 + \\\n2\n", "[\"(\", \"\\n:quit\\n\", \"'\"]\n{1: 2}\n3\n"},
		"as Windows saves it":    {"\uFEFFdef f():\r\n\treturn 1\r\n\r\nf()\r\n", "1\n"},
		"a long line":            {"len('" + strings.Repeat("x", 100_000) + "')\n", "100000\n"},
		"a cycle":                {"x = [1]\nx.append(struct(up = x))\nx\n", "[1, struct(up = [...])]\n"},
		"a closure of itself":    {"def f():\n  def g(ctx): return type(g)\n  return g\ntask(f()).start()['output']\n", "\"function\"\n"},
		"leaving":                {"1\nexit()\n2\n", "1\n"},
		"a name that is exit":    {"exit = 3\nexit\n:q\n4\n", "3\n"},
		"bundled modules":        {"load('praisonai', Flow = 'AgentFlow')\ntype(Flow)\n", "\"function\"\n"},
		"an error has its place": {"\n# note\ndef f():\n  return lenn\n\nf()\n1\n", "error: <repl>:4:10: undefined: lenn (did you mean \"len\"?)\n  4 |   return lenn\n    |          ^\n  called from <repl>:6:2, in <toplevel>\n1\n"},
		"a step":                 {"def f(ctx): pass\nloop(task(f, timeout = 60), over = 'xs')\n", "loop  for item in xs\n└─ f  [timeout 1m]\n"},
		"a result": {
			"def f(ctx): return [ctx.input]\nr = workflow([f, task(f, name = 'g', should_run = False)]).start('x')\nr\n_['output']\n",
			"completed: 2 tasks (1 skipped)\n  ✓ f  [\"x\"]\n  - g  skipped\noutput: [\"x\"]\n[\"x\"]\n",
		},
		"a failed result": {
			"def f(ctx): fail('no', is_retryable = False)\ntask(f).start()\n",
			"failed: 1 task (1 failed)\n  ✗ f  no\nerror: <repl>:1:17: no\n  1 | def f(ctx): fail('no', is_retryable = False)\n    |                 ^\n  step: f\n",
		},
		"the history": {"1\n1\nif 1:\n  pass\n:history 2\n", "1\n1\n   2  if 1:\n        pass\n   3  :history 2\n"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := converse(t, test.input); got != test.want {
				t.Errorf("got:\n%s\nwant:\n%s", got, test.want)
			}
		})
	}
}

func TestMistakesAreExplainedAndSurvived(t *testing.T) {
	for input, want := range map[string]string{
		"x = 'open":                       "unexpected newline in string",
		"f(1]":                            "syntax error",
		"  x = 1":                         "no block is open",
		"print(f'{x}')":                   "no f-strings",
		"try:\n  1\nexcept:\n  2":         "there is no try",
		"true":                            "write True or False",
		"def f(): return f()\nf()":        "call depth limit",
		"return 1":                        "not within a function",
		":nope":                           "want one of :load",
		":load":                           "write :load FILE",
		":load repl.go":                   "has not granted",
		":graph":                          "there is no main",
		":graph 3":                        "got int, want a step",
		":step 'x'":                       "got string, want a step",
		":history all":                    "how many",
		"help('looop')":                   `did you mean "loop"`,
		"fail('\\x1b[2J')":                `\x1b[2J`,
		":step task(len, context = 'no')": "context",
	} {
		got := converse(t, input+"\n'alive'\n")
		if strings.Count(got, "error: ")-strings.Count(got, "syntax error: ") != 1 || !strings.Contains(got, want) || !strings.HasSuffix(got, "\"alive\"\n") {
			t.Errorf("for %q, want one error with %q, got:\n%s", input, want, got)
		}
	}
}

func TestHelp(t *testing.T) {
	for input, want := range map[string]string{
		"help":                  ":step [X]",
		"help()":                "lookup, loop",
		"help(loop)":            `var_name = "item"`,
		":help json.decode":     "json.decode(",
		":help ctx":             "previous_result",
		"help(json)":            "encode()",
		"help(sorted)":          "reverse = False",
		"help(task(len).start)": "variables  ",
		"help(lookup)":          "func(string) int",
		"def f(a, b = 1, *c, d, **e):\n  'Does it.'\nhelp(f)": "f(a, b = 1, *c, d, **e)\n\nDoes it.",
	} {
		if got := converse(t, input, starflow.Func("lookup", func(string) int { return 0 })); !strings.Contains(got, want) {
			t.Errorf("for %q, want %q in:\n%s", input, want, got)
		}
	}
}

func TestLoadSeesEdits(t *testing.T) {
	files := fstest.MapFS{
		"a/flow.star": {Data: []byte("load('lib.star', 'n')\ndef word(): return 'file'\nmain = workflow([lambda ctx: word() + str(n)])")},
		"a/lib.star":  {Data: []byte("print('lib')\nn = 1")},
		"bad.star":    {Data: []byte("print('ran')\ndef f(): return missing")},
		"flow.yaml":   {Data: []byte("steps:\n  - name: say\n    run: echo hi\n")},
	}
	edit := starflow.Func("edit", func() { files["a/lib.star"].Data = []byte("n = 2") })
	const output = "main.start()['output']\n"
	got := converse(t, ":load a/flow.star\n:load\n"+output+"def word(): return 'typed'\n"+output+"edit()\n:load\n"+output+":load 'flow.yaml'\n:graph\n:load bad.star\n",
		starflow.AllowReadFS(files), edit)
	if want := "lib\n\"file1\"\n\"typed1\"\n\"file2\"\nworkflow\n└─ say  $ echo hi\nerror: bad.star:2:17: undefined: missing"; !strings.HasPrefix(got, want) {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestStep(t *testing.T) {
	const setup = "ran = []\ndef f(ctx):\n  ran.append(ctx.current_step)\n  return step_result(ctx.current_step, variables = {'n': 1})\n" +
		"a, b, c = [task(f, name = n) for n in ['a', 'b', 'c']]\n"
	for name, test := range map[string]struct {
		input  string
		pauses int
		want   string
	}{
		"skip":     {":step workflow([a, task(f, name = 'b', output_file = 'denied'), c])\nr\ns\ns\nran, _['status'], _['output']", 3, `(["a"], "completed", "a")`},
		"continue": {":step workflow([a, b, c])\nwhat\n\nc\nran", 1, `["a", "b", "c"]`},
		"quit":     {":step workflow([a, b], cleanup = [c])\nq\nran, _['status']", 1, `(["c"], "cancelled")`},
		"no input": {":step workflow([a, b])\nr\n", 2, "- b  cancelled"},
		"a call":   {":step a.start(variables = {'big': list(range(500))})\np big\nq\n", 1, "498, 499]"},
		"and then": {":step a\nr\nb.start()['output']", 1, `"b"`},
		// Showing n is no read of it, which would make these writes a lost update.
		"branches":   {":step workflow([parallel(a, b)], variables = {'n': 0})\nr\nr\n_['status']", 2, `"completed"`},
		"timeouts":   {":step workflow([lambda ctx: time.sleep('5ms')], timeout = '1ms')\nr\n_['status']", 1, `"completed"`},
		"a question": {":step workflow([a, approval('Ship {{n}}?')])\nr\nq\n", 2, "approval: Ship 1?\n"},
		"a prompt":   {":step workflow([a, task(agent = agent('w'), action = 'Say {{n}}')])\nr\nq\n", 2, "prompt:\n  | Say 1\n  | \n  | Output of the previous step:\n  | a\n"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := converse(t, setup+test.input); strings.Count(got, "next: ") != test.pauses || !strings.Contains(got, test.want) {
				t.Errorf("want %d pauses and %s in:\n%s", test.pauses, test.want, got)
			}
		})
	}
}

func TestSecretsStayHidden(t *testing.T) {
	const text = "top\"secret\"value"
	got := converse(t, `key = secret("KEY")
raw = env.get("KEY")
raw, {raw: bytes(raw)}, key
fail(raw)
flow = workflow([task(name = "x" * 155 + raw, run = "echo {{v}}"), task(agent = agent("w"), action = "{{v}}")], variables = {"v": "x" * 85 + raw})
flow
:graph flow mermaid
:step flow
p v
s
q
`, starflow.AllowEnv(func(string) (string, bool) { return text, true }))
	if strings.Contains(strings.ReplaceAll(got, "<toplevel>", ""), "top") || strings.Count(got, "next: ") != 2 {
		t.Error(got)
	}
}

func TestComplete(t *testing.T) {
	session, err := starflow.NewSession()
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	if _, err := session.Eval(t.Context(), "def send(to, *, urgent = False): pass\nflow = workflow([])\nbox = struct(inner = struct(leaf = 1))\n", 0); err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		above, line string
		want        []string
	}{
		{"", "x = wor", []string{"x = workflow"}},
		{"", "whi", []string{"while"}},
		{"", "flow.s", []string{"flow.start"}},
		{"", "box.inner.", []string{"box.inner.leaf"}},
		{"", "send(1, ur", []string{"send(1, urgent = "}},
		{"", "send(", []string{"send(to = ", "send(urgent = "}},
		{"", "send([ur", nil},
		{"", "send(to = ur", nil},
		{"", "flow.start(len(')'), var", []string{"flow.start(len(')'), variables = "}},
		{"loop(", "  from_c", []string{"  from_csv = "}},
		{"def f(ctx):", "  ctx.ren", []string{"  ctx.render"}},
		{"def f(ctx):", "", []string{indent}},
		{"if x:\n\tpass", "", []string{"\t"}},
		{"x = '''", "", []string{"\t"}},
		{"", "'wor", []string{"'wor\t"}},
		{"", "nothing.", nil},
		{"", "f().", nil},
		{"", ":gr", []string{":graph"}},
		{"", ":load ../scripts/ord", []string{":load ../scripts/orders.star"}},
	} {
		r := &repl{session: session}
		for line := range strings.Lines(test.above) {
			r.entry.add(strings.TrimSuffix(line, "\n"), 1)
		}
		kept, got := r.complete(test.line)
		for i := range got {
			got[i] = kept + got[i]
		}
		if len(got) > 1 && strings.HasPrefix(test.line, ":load") {
			got = got[:1]
		}
		if !slices.Equal(got, test.want) {
			t.Errorf("%q gives %q, want %q", test.line, got, test.want)
		}
	}
}

func TestHistoryFileStaysShort(t *testing.T) {
	path := filepath.Join(t.TempDir(), "history")
	var text strings.Builder
	for i := range 2500 {
		fmt.Fprintf(&text, "%q\n", fmt.Sprint("a\n", i))
	}
	if err := os.WriteFile(path, []byte(text.String()+`"cut off`), 0o600); err != nil {
		t.Fatal(err)
	}
	for range 2 {
		h := history{path: path}
		if err := h.load(); err != nil || len(h.entries) != 1000 || h.entries[999] != "a\n2499" {
			t.Fatalf("got %d entries, %v", len(h.entries), err)
		}
	}
	if data, _ := os.ReadFile(path); strings.Count(string(data), "\n") != 1000 {
		t.Error("the file was not shortened")
	}
}

func TestContextEndsTheWaitForInput(t *testing.T) {
	in, feed := io.Pipe()
	defer feed.Close()
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_, _ = io.WriteString(feed, "1\n")
		cancel()
	}()
	if err := Run(ctx, Config{In: in, Out: io.Discard}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

// BenchmarkPipe shows that a line costs the same however many came before it.
func BenchmarkPipe(b *testing.B) {
	for _, lines := range []int{1000, 10_000} {
		var input strings.Builder
		for i := range lines / 2 {
			fmt.Fprintf(&input, "def f%d(): return %d\nf%d()\n", i, i, i)
		}
		b.Run(fmt.Sprint(lines), func(b *testing.B) {
			for b.Loop() {
				converse(b, input.String())
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*lines), "ns/line")
		})
	}
}
