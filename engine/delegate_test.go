package engine

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/lang/value"
)

// A cramped host is a [Delegator] with room for so many calls. It runs one
// branch at a time, and its parts on hosts like itself.
type cramped struct {
	plan   *Plan
	room   int
	calls  int
	parts  *int // of the whole run
	busied *int // the most calls that any host has made
}

func (h *cramped) Call(c *Call) *Outcome {
	h.calls++
	*h.busied = max(*h.busied, h.calls)
	return goRunner{}.Run(context.Background(), c)
}

func (*cramped) Open(Path, Stream) (Cursor, *Failure) { return nil, failure(Permanent, "no streams") }
func (*cramped) Sleep(Path, time.Duration)            {}
func (*cramped) Await(time.Time, bool) bool           { return false }
func (*cramped) Cancelled() bool                      { return false }
func (*cramped) HaltOthers() bool                     { return true }
func (*cramped) Now() time.Time                       { return time.Time{} }
func (*cramped) Emit(*Event)                          {}
func (h *cramped) Fits(branches, _ int) bool          { return branches <= h.room }
func (h *cramped) Portion() Portion                   { return Portion{Branches: h.room, Width: 2, Lanes: 2, Parts: 1} }

func (h *cramped) Within(_ time.Duration, _ bool, body func(Host)) bool {
	body(h)
	return false
}

func (h *cramped) Fork(_ Path, _ int, newWorker func() Worker) {
	w := newWorker()
	for {
		if index, _ := w.Take(); index < 0 {
			return
		}
		w.Run(h)
	}
}

func (h *cramped) Room() Room {
	if h.calls >= h.room {
		return NoRoom
	}
	return Ample
}

func (h *cramped) Delegate(part *Part, _ func()) (*Report, *Failure) {
	*h.parts++
	child := *h
	child.calls = 0
	return h.plan.RunPart(&child, h.options(), part), nil
}

func (*cramped) options() Options {
	options := usualOptions
	options.Delegates = true
	return options
}

func runCramped(plan *Plan, room int) (result *Result, parts, mostCalls int) {
	host := &cramped{plan: plan, room: room, parts: &parts, busied: &mostCalls}
	result = plan.Run(host, host.options())
	return result, parts, mostCalls
}

// A graphMaker makes random workflows whose outputs show what each task saw.
type graphMaker struct{ *rand.Rand }

func (g graphMaker) steps(depth int) []*Node {
	steps := make([]*Node, 1+g.IntN(3))
	for i := range steps {
		steps[i] = g.step(depth)
	}
	return steps
}

func (g graphMaker) step(depth int) *Node {
	if depth == 0 {
		return g.task()
	}
	switch g.IntN(8) {
	case 0:
		return loop(inTurn, items("x", "y", "z"), g.steps(depth-1)...)
	case 1:
		return loop(atOnce, items("p", "q", "r"), g.steps(depth-1)...)
	case 2:
		return parallel(g.steps(depth - 1)...)
	case 3:
		return repeat(3, g.steps(depth-1)...)
	case 4:
		return cleaned(flow(g.steps(depth-1)...), g.task())
	case 5:
		return forked(KindTeam, Fork{}, g.steps(depth-1)...)
	}
	return g.task()
}

// looks gives a short digest of all that it can see.
var looks = code(func(_ context.Context, c *Call) Outcome {
	seen := fmt.Sprint(lookUp(c, VarPrevious), lookUp(c, "item"), lookUp(c, "v"), lookUp(c, varFailureReason))
	hash, _ := starlark.String(seen).Hash()
	return Outcome{Value: starlark.MakeUint(uint(hash))}
})

func (g graphMaker) task() *Node {
	switch g.IntN(24) {
	case 0:
		return task("fatal", fatal)
	case 1:
		return taskOf("tolerated", Task{Body: fatal, Continue: true})
	case 2, 3:
		return when(never)
	case 4:
		return task("ask", approved)
	case 5, 6:
		writes := []value.Entry{{Key: "v", Value: starlark.MakeInt(g.IntN(100))}}
		return task("sets", comesTo(Outcome{Value: starlark.True, Writes: writes}))
	case 7, 8, 9, 10, 11:
		return task("undone", looks, task("un", looks))
	case 12:
		return taskOf("writes", Task{Body: looks, OutputFile: renders("{{idempotency_key}}")})
	}
	return task("looks", looks)
}

func TestDelegatingChangesNoResult(t *testing.T) {
	describe := func(r *Result) string {
		variables, err := r.Variables()
		return fmt.Sprint(story(r), r.Output, r.Reason, r.Undone, len(r.Errors), variables, err)
	}
	allParts, undone := 0, 0
	for seed := range uint64(400) {
		g := graphMaker{rand.New(rand.NewPCG(seed, 0))}
		plan := planOf(t, flow(g.steps(4)...))
		want, _, _ := runCramped(plan, 1_000_000)
		got, parts, _ := runCramped(plan, 1+g.IntN(5))
		if describe(got) != describe(want) {
			t.Fatalf("seed %d:\ngot  %s\nwant %s", seed, describe(got), describe(want))
		}
		allParts += parts
		undone += got.Undone
	}
	if allParts < 1000 || undone < 100 {
		t.Errorf("the runs had only %d parts, and undid %d tasks", allParts, undone)
	}
}

func TestUndosAreSpreadOverHosts(t *testing.T) {
	const count, room = 500, 10
	plan := planOf(t, flow(repeat(count, ok("a", ok("un"))), task("boom", fatal)))
	result, _, mostCalls := runCramped(plan, room)
	if result.Undone != count || mostCalls > room+1 {
		t.Errorf("undid %d tasks, with %d calls on one host", result.Undone, mostCalls)
	}
}
