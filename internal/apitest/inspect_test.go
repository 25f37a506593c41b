package apitest_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/starflow-lang/starflow"
)

func inspect(t *testing.T, src string, options ...starflow.Option) *starflow.Program {
	t.Helper()
	prog, err := starflow.Compile("flow.star", src, append(options, starflow.Inspect())...)
	if prog == nil {
		t.Fatal(err)
	}
	t.Cleanup(prog.Close)
	return prog
}

// Each line that has a fault ends in "# want: " and a part of each message.
func TestCheckFindsEachFaultOnce(t *testing.T) {
	for name, src := range map[string]string{
		"options": `
a = task(name = "a", run = "true", on_error = "contineu", timeout = "soon") # want: timeout; on_error
b = task(name = "b", run = "true", output_varable = "v") # want: "output_variable"
main = workflow([a, b,
    task(run = "echo {{a_output}} {{v}} {{vrsion}}"), # want: "vrsion"
    loop(task(run = "echo {{item}}"), over = "targest", max_workers = 0), # want: max_workers; "targest"
], variables = {"version": 1, "targets": []})`,
		"depth": `
deep = task(name = "d", run = "true", output_variable = "v")
for _ in range(7):
    deep = repeat(deep) # want: Maximum nesting depth
main = workflow([deep, task(run = "echo {{v}} {{w}}")]) # want: "w"`,
		"names": `
def fetch(ctx):
    return jsn.decode("1") # want: undefined: jsn
first = task(run = "echo {{x}}", max_retries = RETRIES) # want: "x"; undefined: RETRIES
main = workflow([first, parallle([fetch]), task(run = "echo {{fetch_output}}")]) # want: undefined: parallle`,
		"cycle": `
a = task(name = "a", run = "true", context = ["b"])
b = task(name = "b", run = "echo {{x}}", context = ["a"]) # want: "x"
main = workflow([team([a, b]), task(run = "echo {{a_output}}")]) # want: cycle`,
		"a lost step may have set anything": `
main = workflow([loop([42], over = [1]), task(run = "echo {{x}}")]) # want: want a step`,
		"missing argument": `
main = workflow([when("true"), task(run = "true", timeout = 0)]) # want: then_steps; timeout`,
		"every workflow": `
inner = workflow([task(run = "echo {{x}}")]) # want: "x"
main = workflow([inner])
other = workflow([task(run = "echo {{y}}")]) # want: "y"`,
		"a handler may set it": `main = workflow([lambda ctx: 1, task(run = "echo {{x}}")])`,
		"a caught fault":       `_, err = catch(task, run = "true", timeout = 0); err or fail("not raised")`,
		"started": `
later = workflow([task(run = "echo {{given_later}}")])
flow = workflow([task(run = "echo {{x}} {{y}}")], variables = {"n": param()}) # want: "y"
flow.start(variables = {"x": 1}) # want: variable n
later.start(variables = {"given_later": 1})`,
		"raised": `
task(run = "true", timeout = 0) # want: timeout
{}["k"] # want: not in dict`,
	} {
		t.Run(name, func(t *testing.T) {
			faults, err := inspect(t, src, starflow.AllowCommands(nil)).Check(nil)
			if err != nil {
				t.Fatal(err)
			}
			got := map[int][]string{}
			for _, fault := range faults {
				got[fault.Pos.Line] = append(got[fault.Pos.Line], fault.Message)
			}
			for i, line := range strings.Split(src, "\n") {
				var wanted []string
				if _, parts, ok := strings.Cut(line, "# want: "); ok {
					wanted = strings.Split(parts, "; ")
				}
				matches := len(wanted) == len(got[i+1])
				for _, part := range wanted {
					matches = matches && strings.Contains(fmt.Sprint(got[i+1]), part)
				}
				if !matches {
					t.Errorf("line %d: got %q, want %q", i+1, got[i+1], wanted)
				}
			}
		})
	}
}

func TestInspectHasNoEffect(t *testing.T) {
	folder := t.TempDir()
	prog := inspect(t, `
print("noise")
fs.write("out/name", "kept")
time.sleep("1h")
workflow([lambda ctx: fs.write("ran", "")], name = fs.read("out/name")).start()
fail("not reached")`, starflow.AllowFiles(folder), starflow.Print(func(line string) { t.Errorf("printed %q", line) }))
	if workflow, err := prog.Workflow(""); err != nil || workflow.Name != "kept" {
		t.Errorf("got %v, %v, want the workflow that was to be started", workflow, err)
	}
	if _, err := prog.Run(t.Context()); !errors.Is(err, starflow.ErrRefused) {
		t.Errorf("got %v, want a refusal to run", err)
	}
	if entries, _ := os.ReadDir(folder); len(entries) > 0 {
		t.Errorf("wrote %v", entries)
	}
}

func TestANeededEffectIsNoFault(t *testing.T) {
	for _, effect := range []string{`catch(sh.run, "true")`, `host()`, "while True: time.sleep(1)"} {
		prog := inspect(t, "\n"+effect+"\nfail('not reached')", starflow.AllowCommands(nil), starflow.Func("host", func() { t.Error("called") }))
		faults, _ := prog.Check(nil)
		if at := prog.Unfinished(); len(faults) > 0 || at == nil || at.Pos.Line != 2 {
			t.Errorf("%s: got the faults %v, and unfinished at %v", effect, faults, at)
		}
	}
}
