//go:build linux && !race

package apitest_test

import (
	"fmt"
	"os"
	"os/exec"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/builtins"
	"github.com/starflow-lang/starflow/lang/script"
)

// awkwardValues are expressions whose value a plain recursion cannot get through.
var awkwardValues = []string{
	`([], nest(lambda v: (v,)))`, // unhashable: nothing in a process can bound Starlark's hashing of tuples
	`nest(lambda v: [v])`, `nest(lambda v: {"next": v})`, `nest(lambda v: struct(next = v))`,
	`nest(lambda v: lambda: v)`, `nest(lambda v: [v].append)`, `nest(lambda v: step_result(v))`,
	`cycle(lambda v: v)`, `cycle(lambda v: {"up": (v,)})`, `cycle(lambda v: struct(up = v))`, `cycle(lambda v: step_result(v))`,
	`closure()`, `nest(lambda v: [v, v], 80)`, `nest(lambda v: struct(a = v, b = v), 80)`,
}

// uses lists what a handler may do with the value v, such as give it to each
// parameter of each builtin.
func uses() []string {
	all := []string{
		`v`, `step_result(variables = {"v": v})`, `step_result(variables = v)`, `print("is", v)`, `"%s" % (v,)`, `"%(v)r" % {"v": v}`,
		`"{}".format(v)`, `"{v!r}".format(v = v)`, `"{}".format(*[v])`, `("{}" + "!").format(**{"v": v})`, `",".join([v])`,
		`v == [v][0]`, `v < v`, `v in [v]`, `[1].index(v)`, `[1].remove(v)`, `{}[v]`, `sorted([v, v])`, `sorted([v], key = str)`, `max(v, v)`,
		`catch(fail, v)`, `str(struct(v = v))`, `csv.encode([[v]])`, `csv.encode([{"a": 1}], columns = [v])`, `sum([v])`,
		`re.sub("a", lambda m: v, "a")`, `re.search("a", "a").group(v)`, `ctx.variables[v]`, `ctx.render(v)`,
		`take_any(v)`, `take_tree(v)`, `sh.run("true", env = {"A": v})`, `param(1, choices = [v])`,
		`workflow([len], variables = {"v": v})`, `route({"a": v})`, `task(len, context = v)`, `task(agent = agent("a"), output_json = v)`,
	}
	for _, name := range starlark.Universe.Keys() {
		all = append(all, name+"(v)")
	}
	var add func(starlark.Value)
	add = func(v starlark.Value) {
		switch v := v.(type) {
		case *script.Module:
			for _, name := range v.AttrNames() {
				member, _ := v.Attr(name)
				add(member)
			}
		case *script.Builtin:
			all = append(all, v.Name()+"(v)")
			keywords := v.Keywords()
			for _, name := range keywords.Keys() {
				call := v.Name() + "(" + name + " = v"
				for _, other := range keywords.Keys() {
					if other != name && keywords[other] == nil {
						call += ", " + other + ` = "a"`
					}
				}
				all = append(all, call+")")
			}
		}
	}
	for _, name := range builtins.Globals().Keys() {
		add(builtins.Globals()[name])
	}
	return all
}

const carelessPrelude = `
def nest(wrap, levels = 30000, v = ()):
    for _ in range(levels):
        v = wrap(v)
    return v

def cycle(wrap):
    v = []
    v.append(wrap(v))
    return v

def closure():
    def again():
        return again
    return [again]
`

// carelessScripts are whole scripts, after the prelude.
var carelessScripts = []string{
	`list(range(1 << 62))`,
	`main = workflow([lambda ctx: list(range(1 << 62))])`,
	`panics()`,
	`gives_panicking_text()`,
	`main = workflow([lambda ctx: gives_panicking_text()])`,
	`main = workflow([lambda ctx: gives_cycle()])`,
	`main = nest(lambda v: workflow([v]), v = len)`,
	`nest(lambda v: workflow([v]), v = len).start()`,
	`main = nest(lambda v: workflow([len], cleanup = [v]), v = len)`,
	`main = nest(lambda v: team([v]), v = task(len))`,
	`main = nest(lambda v: workflow([v, v]), 80, len)`,
	`main = workflow([nest(lambda v: task(len, context = [v]), v = task(len))])`,
	`main = team([nest(lambda v: task(len, context = [v]), v = task(len))])`,
	`main = workflow([repeat(lambda ctx: [ctx.previous_result], max_iterations = 30000)])`,
	`main = workflow([repeat(lambda ctx: step_result(variables = {"v": [ctx.variables.get("v")]}), max_iterations = 30000)])`,
	`main = workflow([repeat(lambda ctx: [ctx.previous_result] * 2, max_iterations = 80), lambda ctx: ctx.render("{{previous_output}}")])`,
	`main = workflow([repeat(loop(lambda ctx: ctx.previous_result, over = [1]), max_iterations = 30000)])`,
	`main = workflow([lambda ctx: ctx.render("{{" + "a[" * 30000 + "]" * 30000 + "}}")])`,
	`main = when("(" * 30000 + "1" + ")" * 30000, len)`,
	`json.decode("[" * 30000)`, `json.indent("[" * 30000 + "]" * 30000)`, `yaml.decode("[" * 30000)`, `yaml.decode("&a [*a]")`, `re.search("(" * 30000 + ")" * 30000, "")`,
}

type tree struct{ Next *tree }

type panickingText struct{}

func (panickingText) MarshalText() ([]byte, error) { panic("no text") }

// TestCarelessScriptsEndOnlyThemselves runs scripts that could overflow the
// stack or exhaust memory, in a child process that has little of either.
func TestCarelessScriptsEndOnlyThemselves(t *testing.T) {
	const variable = "STARFLOW_TEST_CARELESS_FROM"
	var cases []func()
	var names []string
	uses := uses()
	for _, v := range awkwardValues {
		var prog *starflow.Program
		for i, use := range uses {
			names = append(names, use+", where v = "+v)
			cases = append(cases, func() {
				if prog == nil {
					src := fmt.Sprintf("v = %s\nuses = [lambda ctx: %s]\nmain = workflow([task(lambda ctx: uses[ctx.input](ctx), max_retries = 0)])", v, strings.Join(uses, ", lambda ctx: "))
					prog = compile(t, carelessPrelude+src, carelessOptions()...)
				}
				result, _ := prog.Run(t.Context(), starflow.Input(i))
				resultJSON(t, result)
			})
		}
	}
	for _, src := range carelessScripts {
		names = append(names, src)
		cases = append(cases, func() {
			if prog, err := starflow.Compile("flow.star", carelessPrelude+src, carelessOptions()...); err == nil {
				defer prog.Close()
				result, _ := prog.Run(t.Context())
				resultJSON(t, result)
			}
		})
	}
	if from, err := strconv.Atoi(os.Getenv(variable)); err == nil {
		debug.SetMaxStack(2 << 20)
		if err := syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: 1 << 30, Max: 1 << 30}); err != nil {
			t.Fatal(err)
		}
		for i := from; i < len(cases); i++ {
			fmt.Println("case", i)
			hung := time.AfterFunc(20*time.Second, func() { panic("it hangs") })
			cases[i]()
			hung.Stop()
		}
		return
	}
	for from := 0; from < len(cases); from++ {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), fmt.Sprint(variable, "=", from))
		output, err := child.CombinedOutput()
		if err == nil {
			return
		}
		lines := strings.Split(string(output), "\n")
		last := slices.IndexFunc(lines, func(line string) bool { return !strings.HasPrefix(line, "case ") })
		from += last - 1
		t.Errorf("%s\n%.100s", names[from], lines[last])
	}
}

func carelessOptions() []starflow.Option {
	return []starflow.Option{
		starflow.WithLimits(starflow.Limits{ValueSize: 8 << 20}),
		starflow.Print(func(string) {}), starflow.Log(func(_, _ string) {}),
		starflow.Func("take_any", func(any) {}), starflow.Func("take_tree", func(tree) {}),
		starflow.Func("panics", func() { panic("broken") }),
		starflow.Func("gives_panicking_text", func() panickingText { return panickingText{} }),
		starflow.Func("gives_cycle", func() *tree { t := new(tree); t.Next = t; return t }),
	}
}
