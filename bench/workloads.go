package main

import (
	"fmt"
	"strings"
)

// A workload is a script whose size is the global N, and whose main gives N
// only if it has done all the work.
type workload struct {
	name    string
	large   int // the small size is a tenth of it
	src     string
	files   func(n int) []string // as for folderWith
	apiOnly bool
	memory  bool // report the command line's peak memory
}

const count = `
def count(ctx):
    return len([output for output in ctx.variables["loop_outputs"] if output])

def size(ctx):
    return len(ctx.variables["loop_outputs"])

def each(step, **options):
    return workflow([loop(step, over = range(N), **options), count], variables = {"row": {"name": "Ada", "score": 90, "tags": ["a", "b"]}})

def next(ctx):
    return (ctx.previous_result or 0) + 1
`

var workloads = []workload{
	{name: "Steps in a chain", large: 100_000, src: `main = workflow([task(next, name = "t%d" % i) for i in range(N)])`},
	{
		name:  "Templates",
		large: 100_000,
		src:   `main = each(lambda ctx: ctx.render('{{row.name | upper}} #{{item}}: {{row.tags | join(", ")}}'))`,
	},
	{
		name:  "Conditions",
		large: 100_000,
		src:   `main = each(when("{{row.score}} > 80 and a in {{row.tags}} or {{item}} == none", next))`,
	},
	{
		name:  "Failures that are continued past",
		large: 100_000,
		src:   `main = each([task(lambda ctx: fail("no", False), on_error = "continue"), next])`,
	},
	{name: "Variables, each set and read", large: 10_000, src: `
def bump(ctx):
    n = ctx.variables["v%d" % (ctx.previous_result or 0)] + 1
    return step_result(n, {"v%d" % n: n})
main = workflow([bump] * N, variables = {"v%d" % i: 0 for i in range(N)})`},
	{name: "Steps that hand on 10 MB", large: 1000, src: `
big = lambda ctx: ["x" * 100] * 100000
main = workflow([big] + [lambda ctx: ctx.previous_result] * N + [lambda ctx: len(ctx.previous_result) * N // 100000])`},
	{name: "Tasks in a parallel team", large: 10_000, src: `
def member(i):
    return task(lambda ctx: max([0] + ctx.context.values()) + 1, name = "t%d" % i, context = ["t%d" % j for j in set([i // 2, i - 1]) if i])
main = workflow([team([member(i) for i in range(N)], parallel = True)])`},
	{
		name:  "Steps with history on",
		large: 100_000,
		src:   `main = workflow([repeat(next, max_iterations = N)], history = True)`,
	},
	{
		name: "Bash commands loaded from YAML", large: 10_000, src: `load("steps.yaml", steps = "main")
main = workflow([steps, lambda ctx: int(ctx.previous_result)])`,
		files: func(n int) []string {
			return []string{"steps.yaml", "steps:\n" + lines(n, "  - name: s%d\n    run: echo %[1]d\n    max_retries: 1\n")}
		},
	},
	{
		name:   "CSV rows in a parallel loop",
		large:  1_000_000,
		memory: true,
		src:    `main = workflow([loop(lambda ctx: ctx.variables["item"]["id"], from_csv = "rows.csv", parallel = True), size])`,
		files: func(n int) []string {
			return []string{"rows.csv", "id,region,note\n" + lines(n, "%d,north,\"a note, with a comma\"\n")}
		},
	},
	{name: "Rows through JSON and CSV text", large: 100_000, src: `
def convert(ctx):
    rows = json.decode(json.encode([{"id": i, "name": "row %d" % i, "tags": "a, b"} for i in range(N)]))
    csv.write("out.csv", rows)
    return len([row for row in csv.rows("out.csv")])
main = workflow([convert])`},
	{
		name:    "Go function calls",
		large:   100_000,
		apiOnly: true,
		src:     `main = each(lambda ctx: lookup(ctx.variables["row"], 1)["name"])`,
	},
	{name: "Log lines with a secret to mask", large: 100_000, src: `
token = secret("BENCH_TOKEN")
main = each(lambda ctx: log.debug("sent %s with %s" % (ctx.variables["item"], env.get("BENCH_TOKEN"))) or env.get("BENCH_TOKEN"))`},
}

// lines formats each number from 1 to n.
func lines(n int, format string) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, i+1)
	}
	return text.String()
}
