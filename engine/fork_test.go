package engine

import (
	"context"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/lang/value"
)

var never = Constant(starlark.False, "False")

// firstVersion is a host of a run that began under the first release.
type firstVersion struct{ Host }

func (firstVersion) Version() Version { return FirstVersion }

func TestOutputsPassedOn(t *testing.T) {
	ask := task("ask", approved)
	for name, c := range map[string]struct {
		step          *Node
		latest, first string
	}{
		"a silent iteration":         {loop(inTurn, items("x"), when(never)), `""`, `"a"`},
		"a silent branch":            {parallel(when(never), ok("b")), `"b"`, `"a\n---\nb"`},
		"an empty workflow":          {flow(), `"a"`, `"a"`},
		"a workflow of an approval":  {flow(ask), `"a"`, "None"},
		"two workflows deep":         {flow(flow(ask), ask), `"a"`, "None"},
		"that workflow in a loop":    {loop(inTurn, items("x"), flow(ask)), `"a"`, `""`},
		"an approval after a result": {flow(task("b", comesTo(Outcome{Value: starlark.None})), ask), "None", "None"},
	} {
		workflow := flow(ok("a"), c.step)
		if got := runLocally(t, workflow).Output.String(); got != c.latest {
			t.Errorf("%s: got %s, want %s", name, got, c.latest)
		}
		old := runOn(t, workflow, usualOptions, func(h Host) Host { return firstVersion{h} })
		if got := old.Output.String(); got != c.first {
			t.Errorf("%s, in the first version: got %s, want %s", name, got, c.first)
		}
	}
}

func TestOutputFiles(t *testing.T) {
	writer := func(name string, needs ...string) *Node {
		policy := Task{Body: gives(name), OutputFile: gives("f.txt")}
		for _, needed := range needs {
			policy.Context = append(policy.Context, Dependency{Name: needed})
		}
		return taskOf(name, policy)
	}
	for name, c := range map[string]struct {
		step  *Node
		clash string
	}{
		"in turn":           {loop(inTurn, items("x", "y"), writer("a")), ""},
		"within one branch": {parallel(repeat(2, writer("a")), ok("b")), ""},
		"a team's chain":    {forked(KindTeam, atOnce, writer("a"), writer("b", "a"), writer("c", "b")), ""},
		"a team's siblings": {forked(KindTeam, atOnce, writer("a"), writer("b", "a"), writer("c", "a")), "team/b and team/c"},
		"far apart": {
			parallel(flow(loop(inTurn, items("x"), writer("a"))), parallel(writer("b"))),
			"parallel/parallel/b and parallel/workflow/loop[0]/a",
		},
	} {
		reason := runLocally(t, flow(c.step)).Reason
		if c.clash == "" && reason != "" || !strings.Contains(reason, c.clash) {
			t.Errorf("%s: got %q, want %q", name, reason, c.clash)
		}
	}
}

// A listStream is a stream of texts.
type listStream struct {
	unbuilt
	texts []string
}

func (s *listStream) Open(context.Context) (Cursor, error) { return new(*s), nil }
func (*listStream) Source() string                         { return "list" }
func (*listStream) Digest() (string, error)                { return "", nil }
func (*listStream) Close() error                           { return nil }

func (s *listStream) Next() (starlark.Value, error) {
	if len(s.texts) == 0 {
		return nil, nil
	}
	next := s.texts[0]
	s.texts = s.texts[1:]
	return starlark.String(next), nil
}

func TestAStreamStopsAtAKeyThatComesTwice(t *testing.T) {
	keyed := loop(inTurn, Constant(&listStream{texts: []string{"x", "y", "x", "z"}}, "list"), ok("a"))
	keyed.Key = mustParse(ParseTemplate, "{{item}}")
	result := runLocally(t, flow(keyed))
	checkStory(t, result, "failed: loop[0]/a loop[1]/a")
	if !strings.Contains(result.Reason, `the key "x" comes twice, at the indexes 0 and 2`) {
		t.Errorf("the reason is %q", result.Reason)
	}
}

func TestTimingDoesNotShowInAResult(t *testing.T) {
	const count, workers = 60, 7
	texts := strings.Split(strings.Repeat("x", count), "")
	var running, most atomic.Int64
	run := func(fork Fork, seed uint64) (result *Result) {
		delays := rand.New(rand.NewPCG(seed, 0)).Perm(count)
		body := code(func(_ context.Context, c *Call) Outcome {
			index := c.Path.Index
			now := running.Add(1)
			defer running.Add(-1)
			if now > workers || now == workers && most.Load() == 0 {
				most.Store(now)
			}
			time.Sleep(time.Duration(1+delays[index]) * time.Second)
			if index%9 == 4 {
				return Outcome{Failure: failure(Permanent, "fatal")}
			}
			return Outcome{Value: starlark.MakeInt(index), Writes: []value.Entry{{Key: "n", Value: starlark.MakeInt(index)}}}
		})
		synctest.Test(t, func(t *testing.T) {
			each := loop(fork, items(texts...), taskOf("a", Task{Body: body, Continue: true}))
			result = runLocally(t, flow(each, task("z", renders("{{n}} {{loop_outputs}}"))))
		})
		return result
	}
	want := story(run(inTurn, 0))
	for seed := range uint64(10) {
		checkStory(t, run(Fork{Concurrent: true, MaxWorkers: workers}, seed), want)
	}
	if most.Load() != workers {
		t.Errorf("%d iterations ran at once, want %d", most.Load(), workers)
	}
}

func TestALostUpdateIsFoundThroughNestedForks(t *testing.T) {
	bump := task("bump", code(func(_ context.Context, c *Call) Outcome {
		lookUp(c, "n")
		return Outcome{Value: starlark.None, Writes: []value.Entry{{Key: "n", Value: starlark.True}}}
	}))
	if reason := runLocally(t, flow(loop(inTurn, items("x", "y"), parallel(bump)))).Reason; reason != "" {
		t.Errorf("in turn: %s", reason)
	}
	reason := runLocally(t, flow(parallel(loop(inTurn, items("x"), bump), parallel(bump)))).Reason
	if !strings.Contains(reason, `"n"`) {
		t.Errorf("at once: got %q, want it to name n", reason)
	}
}
