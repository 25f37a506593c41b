package lint_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/builtins"
	"github.com/starflow-lang/starflow/lang/script"
)

func TestMain(m *testing.M) {
	starflow.ServeIsolated()
	os.Exit(m.Run())
}

// expect checks src, in which each line that has a fault ends in "# want: ", or
// for a doubt in "# doubt: ", and a part of the message.
func expect(t *testing.T, src string, options ...starflow.Option) []*starflow.Error {
	t.Helper()
	prog, err := starflow.Compile("flow.star", src, append(options, starflow.Inspect())...)
	if prog == nil {
		t.Fatal(err)
	}
	defer prog.Close()
	faults, err := prog.Check(nil)
	if err != nil {
		t.Fatal(err)
	}
	for marker, found := range map[string][]*starflow.Error{"# want: ": faults, "# doubt: ": prog.Doubts(nil)} {
		wanted := map[int]string{}
		for i, line := range strings.Split(src, "\n") {
			if _, part, ok := strings.Cut(line, marker); ok {
				wanted[i+1] = part
			}
		}
		for _, fault := range found {
			part, ok := wanted[fault.Pos.Line]
			if !ok || fault.Pos.File != "flow.star" || !strings.Contains(fault.Error(), "\n") ||
				!strings.Contains(fault.Message+fault.Hint, part) {
				t.Errorf("unexpected: %v", fault)
			}
			delete(wanted, fault.Pos.Line)
		}
		for line, part := range wanted {
			t.Errorf("line %d: nothing says %q", line, part)
		}
	}
	return faults
}

func allGrants(t *testing.T) []starflow.Option {
	return []starflow.Option{
		starflow.AllowFiles(t.TempDir()),
		starflow.AllowCommands(nil),
		starflow.AllowHTTP(),
		starflow.AllowEnv(func(string) (string, bool) { return "", false }),
		starflow.MockModel(),
	}
}

func TestFaultsInsideFunctions(t *testing.T) {
	for name, src := range map[string]string{
		"members": `
def helper(n, ctx):
    return ctx.inptu # want: did you mean .input?
def one(c):
    sh.rnu("true") # want: did you mean .run?
    json.dumps(1) # want: write encode(value)
    c.variables.topic # want: read with brackets
    helper(1, c)
    return [c.varaibles for _ in [1]] + [math.pi, c.variables.get("x")] # want: .variables?
main = workflow([
    one,
    when(lambda ctx: ctx.previous, one), # want: ctx has no .previous
    lambda ctx: (lambda: ctx.nope)(), # want: .nope
])`,
		"arguments": `
def one(ctx):
    sh.run("true", timout = 1) # want: did you mean "timeout"?
    fs.write("a") # want: missing argument for data
    json.decode("a", 1, 2, 3) # want: positional arguments
    fs.read(3) # want: got int, want string
    time.sleep("soon") # want: for parameter duration
    http.get("https://example.com", body = ctx.input, timeout = True) # want: for parameter timeout
    sh.run(shell = True, *ctx.input) # want: "shell"
    ctx.render() # want: missing argument for template
    sh("true") # want: is a module
main = workflow([one])`,
		"a fault of the top level is given once": `
main = workflow([task(run = "true", retrys = 1)]) # want: "retrys"
sh.rnu("true") # want: .rnu
fs.raed("a") # want: .raed`,
		"shadowed names": `
def a(sh):
    return sh.anything
def b(ctx):
    json = struct(dumps = 1)
    ctx = struct(own = 1)
    return json.dumps, ctx.own, [fs.x for fs in []], time.whatever, a(ctx)
def guard(ctx):
    return ctx.output != ""
def plain(ctx):
    return ctx.own
time = struct(whatever = 1)
plain(struct(own = 1))
main = workflow([task(b, guardrails = guard), lambda *all: all.index])`,
		"a handler that also takes other values": `
def both(ctx):
    return ctx.upper() if type(ctx) == "string" else ctx.input
main = workflow([both, lambda ctx: both("a")])`,
		"agents": `
writer = agent(instructions = "a")
def one(ctx):
    return writer.start("a", histroy = []) # want: did you mean "history"?
def other(writer):
    return writer.start(anything = 1)
main = workflow([one])`,
		"each kind of wait is passed over": `
a = sleep("soon") # want: for parameter duration
b = ask("a", timeout = "x") # want: for parameter timeout
c = wait_for([]) # want: empty list
main = workflow([a, b, c, task(run = "true", retrys = 1)]) # want: "retrys"`,
		"unknown values": `
def one(ctx):
    fs.write(*ctx.input)
    fs.write("a", **ctx.variables)
    fs.read(ctx.input, encoding = None, binary = ctx.input)
    log("a"), hash("a"), struct(a = 1)
    loop(one, over = [], parallel = ctx.input, max_workers = 2)
    return ctx.later if hasattr(ctx, "later") else fail("no")
main = workflow([one])`,
		"a function that no workflow uses": `
def one(ctx):
    return ctx.varaibles # doubt: .variables?`,
		"catch": `
def inner():
    return json.encode() # doubt: missing argument
def outer():
    return inner()
def attempt(fn):
    return catch(fn)[0]
def one(ctx):
    catch(outer)
    attempt(lambda: fs.read(3)) # doubt: want string
    catch(lambda: sh.rnu("true")) # doubt: .rnu
main = workflow([one])`,
	} {
		t.Run(name, func(t *testing.T) { expect(t, src, allGrants(t)...) })
	}
}

func TestNoBuiltinRefusesUnknownValues(t *testing.T) {
	src := "def f(x):\n"
	var addCalls func(starlark.Value)
	addCalls = func(v starlark.Value) {
		switch v := v.(type) {
		case *script.Module:
			for _, name := range v.AttrNames() {
				member, _ := v.Attr(name)
				addCalls(member)
			}
		case *script.Builtin:
			var required, all string
			keywords := v.Keywords()
			for _, name := range keywords.Keys() {
				all += name + " = x, "
				if keywords[name] == nil {
					required += name + " = x, "
				}
			}
			src += fmt.Sprintf("    %s(%s)\n    %[1]s(%[3]s)\n", v.Name(), required, all)
		}
	}
	for _, v := range builtins.Globals() {
		addCalls(v)
	}
	expect(t, src)
}

func TestLoadedNamesAndUnusedFunctions(t *testing.T) {
	library := `
sh = struct(own = 1)
def unused():
    return http.get("https://example.com")`
	files := fstest.MapFS{"lib.star": {Data: []byte(library)}}
	expect(t, `
load("lib.star", "sh", fetch = "unused")
main = workflow([lambda ctx: sh.own])`, starflow.AllowReadFS(files))
}

func TestHostFunctions(t *testing.T) {
	type query struct {
		Limit int       `json:"limit"`
		Since time.Time `json:"since"`
	}
	const src = `
def one(ctx):
    find("a") # want: got 1 arguments, want 2
    find(1, ctx.input) # want: for argument 1
    find(ctx.input, since = ctx.input, limt = ctx.input) # want: "limt"
    find(ctx.input, since = ctx.input, limit = "x") # want: got string
    find(ctx.input, since = ctx.input, limit = ctx.input)
    find(*ctx.input)
main = workflow([one])`
	find := starflow.Func("find", func(string, query) { t.Error("the function was called") })
	expect(t, src, find)
	expect(t, src, find, starflow.Isolated(starflow.Isolation{}))
}

// Check must find a missing grant exactly where a run is refused.
func TestMissingGrants(t *testing.T) {
	for _, step := range []string{
		`lambda ctx: sh.run("true")`,
		`lambda ctx: http.get("")`,
		`lambda ctx: env.get("A")`,
		`lambda ctx: secret("A")`,
		`lambda ctx: embed(["a"])`,
		`lambda ctx: fs.exists("a")`,
		`lambda ctx: fs.glob("a*")`,
		`lambda ctx: fs.write("a", "")`,
		`lambda ctx: fs.mkdir("a")`,
		`lambda ctx: csv.read("a.csv")`,
		`lambda ctx: csv.write("a.csv", [{"a": 1}])`,
		`lambda ctx: csv.decode("a\n1")`,
		`lambda ctx: table.read("a.csv")`,
		`lambda ctx: list(table.rows("a.csv"))`,
		`lambda ctx: table.write("a.xlsx", [{"a": 1}])`,
		`loop(lambda ctx: 1, from_table = "a.csv")`,
		`lambda ctx: agent(instructions = "a").start("a")`,
		`lambda ctx: agent(instructions = "a").name`,
		`task(run = "true")`,
		`task(lambda ctx: 1, output_file = "a")`,
		`agent(instructions = "a")`,
		`loop(lambda ctx: 1, from_csv = "a.csv")`,
		`loop(lambda ctx: 1, over = [1])`,
	} {
		src := fmt.Sprintf("main = workflow([%s], input = 'a')", step)
		for _, grants := range [][]starflow.Option{nil, {starflow.AllowReadFiles(t.TempDir())}} {
			prog, err := starflow.Compile("flow.star", src, grants...)
			if err != nil {
				t.Fatal(err)
			}
			_, err = prog.Run(t.Context())
			prog.Close()
			marker := ""
			if errors.Is(err, starflow.ErrNotGranted) {
				marker = " # want: which the host has not granted"
			}
			t.Run(step, func(t *testing.T) {
				for _, fault := range expect(t, src+marker, grants...) {
					if !errors.Is(fault, starflow.ErrNotGranted) {
						t.Errorf("%v does not wrap ErrNotGranted", fault)
					}
				}
			})
		}
		expect(t, src, allGrants(t)...)
	}
}

func TestTheGrantOfAServerIsADoubt(t *testing.T) {
	expect(t, `
a = mcp("server") # doubt: access to commands
b = mcp(url = "https://example.com") # doubt: access to the network`)
	const servers = `servers = [mcp("server"), mcp(url = "https://example.com")]`
	expect(t, servers, starflow.MockModel())
	expect(t, servers, starflow.AllowCommands(nil), starflow.AllowHTTP())
}
