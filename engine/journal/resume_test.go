package journal

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/internal/stdlib/model/modeltest"
)

// helpers starts most scripts. step notes its name, and fails until its switch is on if it is flaky.
const helpers = `
def step(name, flaky = False, gives = None, **options):
    def body(ctx):
        label = name + str(ctx.variables.get("item", ""))
        note(label)
        if flaky and not is_on("mended"):
            fail(label + " broke", is_retryable = False)
        return gives(ctx) if gives else label
    return task(body, name = name, **options)
`

var errKilled = errors.New("killed")

// killAt has the store take no write once the script has made that note.
func (b *bench) killAt(note string) {
	b.store.beforeCommit = func() error {
		b.mu.Lock()
		defer b.mu.Unlock()
		if slices.Contains(b.notes, note) {
			return errKilled
		}
		return nil
	}
	_, err := b.run()
	if b.store.beforeCommit = nil; !errors.Is(err, errKilled) || b.history().Status != Interrupted {
		b.t.Fatalf("got %v and the status %s, want a run that was killed", err, b.history().Status)
	}
}

func TestTheTaskThatHaltedGetsFreshRetries(t *testing.T) {
	b := newBench(t, helpers+`
def flaky(ctx):
    note("try%d" % ctx.attempt)
    if not is_on("mended"):
        fail("no")
    return ctx.previous_result + "!"
main = workflow([step("a"), task(flaky, max_retries = 1, retry_delay = 0), step("c", gives = lambda ctx: ctx.previous_result)])`)
	b.want(starflow.Failed, "", "a try1 try2")
	b.want(starflow.Failed, "", "try1 try2", resume)
	b.switches["mended"] = true
	b.want(starflow.Completed, "a!", "c try1", resume)
	b.refuses("it has completed", resume)
}

func TestAKilledTaskKeepsItsSpentRetriesAndSkipsTheirWaits(t *testing.T) {
	store := openStore(t)
	synctest.Test(t, func(t *testing.T) {
		b := &bench{t: t, store: store, src: `
def flaky(ctx):
    note("try%d" % ctx.attempt)
    fail("no")
main = workflow([task(flaky, max_retries = 3, retry_delay = 60)])`}
		b.killAt("try3")
		began := time.Now()
		b.want(starflow.Failed, "", "try3 try4", resume)
		if took := time.Since(began); took.Truncate(time.Second) != time.Minute {
			t.Errorf("the resume waited %s, want one delay", took)
		}
	})
}

func TestWhichFailuresAreTriedAgain(t *testing.T) {
	const goesOn = `step("b", flaky = True, on_error = "continue")`
	for name, c := range map[string]struct{ steps, first, second string }{
		"every branch that halted": {`loop(step("b", flaky = True), over = [1, 2], parallel = True)`, "b1 b2", "b1 b2 z"},
		"under fail_all":           {`parallel([step("a"), ` + goesOn + `], on_failure = "fail_all")`, "a b", "b z"},
		"at max_failures":          {`loop(` + goesOn + `, over = [1, 2, 3], max_failures = 2)`, "b1 b2", "b1 b2 b3 z"},
		"in a nested workflow":     {`workflow([step("a"), step("b", flaky = True)])`, "a b", "b z"},
		"a condition":              {`when(lambda ctx: is_on("mended") or fail("no"), step("a"))`, "", "a z"},
		"items that are no list":   {`loop(step("a"), over = lambda ctx: [1] if is_on("mended") else 7)`, "", "a1 z"},
		"the end of a repeat":      {`repeat(step("a"), until = lambda ctx: is_on("mended"), max_iterations = 2)`, "a a", "a z"},
		"a team, and what read its failure": {`team([step("a"), step("b", flaky = True), step("c", context = ["b"]),
			step("d", context = ["b"], on_error = "continue", gives = lambda ctx: ctx.context["b"]), step("e", context = ["a"])], parallel = True)`, "a b d e", "b c d z"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, helpers+`main = workflow([`+c.steps+`, step("z")])`)
			b.want(starflow.Failed, "", c.first)
			b.switches["mended"] = true
			b.want(starflow.Completed, "z", c.second, resume)
		})
	}
}

func TestAFailureThatWasContinuedPastStays(t *testing.T) {
	b := newBench(t, helpers+`main = workflow([step("a", flaky = True, on_error = "continue"), step("b", flaky = True)])`)
	b.want(starflow.Failed, "", "a b")
	b.switches["mended"] = true
	if result := b.want(starflow.Failed, "b", "b", resume); result.Errors[0].Message != "a broke" || !strings.Contains(result.Errors[0].Error(), "flow.star:7:") {
		t.Errorf("the recorded failure came back as %v", result.Errors[0])
	}
	b.refuses("--retry-failed", resume)
	b.want(starflow.Completed, "b", "a", resume, starflow.RetryFailed())
}

const rowsAndTotal = helpers + `
def price(ctx):
    if ctx.variables["item"] == 2 and not is_on("mended"):
        fail("no", is_retryable = False)
    return ctx.variables["item"] * 10
main = workflow([
    loop([step("price", gives = price, on_error = "continue"), step("tax", gives = lambda ctx: (ctx.previous_result or 0) + 1)], over = [1, 2, 3]),
    step("count", gives = lambda ctx: len(ctx.variables["loop_outputs"])),
    step("report", gives = lambda ctx: ctx.previous_result),
    step("total", gives = lambda ctx: sum(ctx.variables["loop_outputs"])),
])`

func TestRetryFailedRunsWhatReadAChangedValue(t *testing.T) {
	b := newBench(t, rowsAndTotal)
	b.want(starflow.Failed, "43", "count price1 price2 price3 report tax1 tax2 tax3 total")
	b.switches["mended"] = true
	b.want(starflow.Completed, "63", "count price2 tax2 total", resume, starflow.RetryFailed())
}

func TestAKilledRetryStillRenewsWhatIsOutOfDate(t *testing.T) {
	b := newBench(t, rowsAndTotal)
	b.want(starflow.Failed, "43", "count price1 price2 price3 report tax1 tax2 tax3 total")
	b.switches["mended"] = true
	b.options = []starflow.Option{resume, starflow.RetryFailed()}
	b.killAt("tax2")
	b.options = nil
	b.want(starflow.Completed, "63", "count tax2 total", resume)
}

func TestAFailedWriteDoesNotRepeatItsBody(t *testing.T) {
	folder := t.TempDir()
	b := newBench(t, helpers+`main = workflow([step("a", output_file = "out/a.txt")])`, starflow.AllowFiles(folder))
	check(t, os.WriteFile(filepath.Join(folder, "out"), nil, 0o600))
	b.want(starflow.Failed, "", "a")
	check(t, os.Remove(filepath.Join(folder, "out")))
	b.want(starflow.Completed, "a", "", resume)
	if text, err := os.ReadFile(filepath.Join(folder, "out", "a.txt")); string(text) != "a" {
		t.Errorf("the file holds %q (%v)", text, err)
	}
}

func TestATaskWithNoRetriesThatWasCutOff(t *testing.T) {
	const src = helpers + `main = workflow([step("a"), step("push", max_retries = 0, guardrail = lambda r: r.output == "push"),
        step("z", gives = lambda ctx: repr(ctx.previous_result))])`
	for name, c := range map[string]struct {
		settle        starflow.RunOption
		output, notes string
	}{"rerun": {starflow.Rerun("push"), `"push"`, "push z"}, "skip": {starflow.Skip("push"), "None", "z"}} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, src)
			b.killAt("push")
			cutOff, _ := errors.AsType[*CutOffError](b.refusal("may have taken effect", resume))
			if cutOff == nil || !slices.Equal(cutOff.Paths, []string{"push"}) {
				t.Errorf("got %v", cutOff)
			}
			b.refuses("may have taken effect", resume, starflow.Force(), starflow.RetryFailed())
			b.refuses(`did you mean`, resume, starflow.Rerun("psuh"))
			b.refuses("would lose its output", resume, starflow.Skip("a", "push"))
			b.refuses("both", resume, starflow.Skip("push"), starflow.Rerun("push"))
			b.want(starflow.Completed, c.output, c.notes, resume, c.settle)
		})
	}
}

func TestCancellationCutsOffOnlyWhatBeganAnEffect(t *testing.T) {
	b := newBench(t, helpers+`
def push(ctx):
    if not is_on("mended"):
        cancel()
        time.sleep(60)
main = workflow([task(push, max_retries = 0), step("z", max_retries = 0)])`)
	b.want(starflow.Cancelled, "", "")
	b.switches["mended"] = true
	b.refuses("the task push was cut off", resume)
	b.want(starflow.Completed, "z", "z", resume, starflow.Rerun("push"))
}

func TestRerunOfAFinishedTask(t *testing.T) {
	b := newBench(t, helpers+`main = workflow([step("a", gives = lambda ctx: is_on("x")), step("b"), step("c", gives = lambda ctx: ctx.variables["a_output"])])`)
	b.want(starflow.Completed, "false", "a b c")
	b.want(starflow.Completed, "false", "a", resume, starflow.Rerun("a"))
	b.switches["x"] = true
	b.want(starflow.Completed, "true", "a c", resume, starflow.Rerun("a"))
}

func TestForceRunsWhatReadAnEditedDefault(t *testing.T) {
	b := newBench(t, helpers+`
def fetch(ctx):
    if ctx.variables["url"] == "bad" and ctx.variables["item"] == 1:
        fail("no", is_retryable = False)
    return ctx.variables["url"]
main = workflow([step("a", gives = lambda ctx: ctx.previous_result),
    loop(step("fetch", gives = fetch), over = [1, 2, 3], on_failure = "partial_ok"), approval()], variables = {"url": "bad"})`)
	b.want(starflow.Failed, "", "a fetch1 fetch2 fetch3")
	b.edit(`"url": "bad"`, `"url": "good"`)
	b.edit(`workflow([`, `workflow([step("new"), `)
	b.refuses("flow.star has changed since the run began", resume)
	b.want(starflow.Waiting, "good\ngood\ngood", "a fetch1 fetch2 fetch3 new", resume, starflow.Force())
	b.want(starflow.Waiting, "good\ngood\ngood", "", resume)
}

func TestALoopsFileThatHasChanged(t *testing.T) {
	folder := t.TempDir()
	write := func(text string) { check(t, os.WriteFile(filepath.Join(folder, "rows.txt"), []byte(text), 0o600)) }
	b := newBench(t, helpers+`main = workflow([loop(step("r"), from_file = "rows.txt"),
        step("all", gives = lambda ctx: ctx.variables["loop_outputs"]), step("z", flaky = True, gives = lambda ctx: ctx.previous_result)])`, starflow.AllowFiles(folder))
	write("a\nb\nc\n")
	b.want(starflow.Failed, "", "all ra rb rc z")
	b.want(starflow.Failed, "", "z", resume)
	write("a\nx\nc\n")
	b.refuses("rows.txt, which the loop loop reads, has changed", resume)
	b.want(starflow.Failed, "", "all rx z", resume, starflow.Force())
	check(t, os.Remove(filepath.Join(folder, "rows.txt")))
	b.refuses("cannot read rows.txt", resume)
	write("a\nx\n")
	b.switches["mended"] = true
	b.want(starflow.Completed, `["ra","rx"]`, "all z", resume, starflow.Force())
}

func TestAModuleThatHasChanged(t *testing.T) {
	folder := t.TempDir()
	check(t, os.WriteFile(filepath.Join(folder, "lib.star"), []byte("n = 1"), 0o600))
	b := newBench(t, `load("lib.star", "n")`+"\nmain = workflow([approval()])", starflow.AllowFiles(folder))
	b.want(starflow.Waiting, "", "")
	check(t, os.WriteFile(filepath.Join(folder, "lib.star"), []byte("n = 2"), 0o600))
	b.refuses("lib.star has changed", resume)
}

func TestWhatTheTopLevelComputedComesBack(t *testing.T) {
	b := newBench(t, helpers+`
later = is_on("mended")
main = workflow([
    step("a", should_run = not later),
    loop(step("f", flaky = True, gives = lambda ctx: ctx.variables["stamp"] + ctx.input), over = [7] if later else [1, 2]),
], variables = {"stamp": "later" if later else "first"})`)
	b.want(starflow.Failed, "", "a f1", starflow.Input("!"))
	b.switches["mended"] = true
	b.refuses("keeps its variables", resume, starflow.Input("?"))
	b.want(starflow.Completed, "first!\nfirst!", "f1 f2", resume)
}

func TestATopLevelThatBuildsAnotherGraph(t *testing.T) {
	b := newBench(t, helpers+`main = workflow([step("b" if is_on("x") else "a"), approval()])`)
	b.want(starflow.Waiting, "a", "a")
	b.switches["x"] = true
	b.refuses("has built another workflow than before, at the step b", resume)
}

func TestCleanupThatHasRun(t *testing.T) {
	b := newBench(t, helpers+`main = workflow([step("a"), step("b", flaky = True)], cleanup = [step("tidy")])`)
	b.want(starflow.Failed, "", "a b tidy")
	b.switches["mended"] = true
	b.refuses("the run's cleanup has run", resume)
	b.want(starflow.Completed, "b", "b tidy", resume, starflow.Force())

	b = newBench(t, helpers+`main = workflow([lambda ctx: is_on("mended") or cancel(), step("b")], cleanup = [step("tidy")])`)
	b.killAt("tidy")
	b.switches["mended"] = true // the cancellation may have cut off the first step, which then runs again
	b.refuses("the run's cleanup has run", resume)
	b.want(starflow.Completed, "b", "b tidy", resume, starflow.Force())
}

func TestTheCleanupOfAFinishedInnerWorkflow(t *testing.T) {
	b := newBench(t, helpers+`main = workflow([
    step("a", gives = lambda ctx: is_on("x")),
    workflow([step("use", gives = lambda ctx: ctx.input)], cleanup = [step("tidy")], name = "inner"),
    step("z", flaky = True)])`)
	b.want(starflow.Failed, "", "a tidy use z")
	b.switches["mended"] = true
	b.want(starflow.Completed, "z", "z", resume)

	b.switches["x"] = true
	if result := b.want(starflow.Waiting, "true", "a", resume, starflow.Rerun("a")); !strings.Contains(result.FailureReason, "the cleanup of inner has run") {
		t.Errorf("got %s", result.FailureReason)
	}
	b.wantChoices(b.store.Undecided(Last), "--force")
	b.want(starflow.Completed, "z", "tidy use", resume, starflow.Force())
	b.switches["x"] = false
	b.want(starflow.Completed, "z", "a tidy use", resume, starflow.Rerun("a"), starflow.Force())
}

func TestHooksFireOncePerEvent(t *testing.T) {
	b := newBench(t, helpers+`
def hook(event):
    note(event["event"][3:] + ":" + event.get("step", ""))
main = workflow([step("a"), step("b", flaky = True)],
    hooks = {name: hook for name in ["on_workflow_start", "on_step_complete", "on_step_error", "on_workflow_complete"]})`)
	b.want(starflow.Failed, "", "a b step_complete:a step_error:b workflow_complete: workflow_start:")
	b.want(starflow.Failed, "", "b step_error:b workflow_complete:", resume)
	b.switches["mended"] = true
	b.want(starflow.Completed, "b", "b step_complete:b workflow_complete:", resume)
}

func TestTheSameBranchHaltsAForkAgain(t *testing.T) {
	store := openStore(t)
	for _, ending := range []string{`step_result("found", stop_workflow = True)`, `fail("no", is_retryable = False)`} {
		synctest.Test(t, func(t *testing.T) {
			b := &bench{t: t, store: store, src: helpers + `
def search(ctx):
    n = ctx.variables["item"]
    note("s%d" % n)
    time.sleep({1: 100, 5: 100, 6: 1.5}.get(n, 1))
    return ` + ending + ` if n == 6 else n
main = workflow([loop(search, over = range(50), parallel = True, max_workers = 4, on_failure = "fail_fast")], cleanup = [step("tidy")])`}
			unbroken, _ := b.run(starflow.WithStore(nil))
			b.killAt("tidy")
			resumed, err := b.run(resume)
			if got, want := outline(t, resumed), outline(t, unbroken); got != want || !slices.Equal(b.notes, []string{"tidy"}) {
				t.Errorf("got the notes %q (%v), and\n%s\nwant\n%s", b.notes, err, got, want)
			}
		})
	}
}

// outline returns a result as JSON, without its id.
func outline(t testing.TB, result *starflow.Result) string {
	text, err := result.MarshalJSON()
	check(t, err)
	return strings.ReplaceAll(string(text), result.RunID, "")
}

func TestALostUpdateIsFoundInAReplayToo(t *testing.T) {
	b := newBench(t, `
def add(ctx):
    note("add")
    return step_result(variables = {"n": ctx.variables["n"] + 1})
main = workflow([parallel(add, add)], variables = {"n": 0})`)
	b.want(starflow.Failed, "", "add add")
	if result := b.want(starflow.Failed, "", "", resume); !strings.Contains(result.FailureReason, "update would be lost") {
		t.Errorf("got %s", result.FailureReason)
	}
}

func TestWhatLedToAnEffectIsCommittedFirst(t *testing.T) {
	b := newBench(t, `
def use(ctx):
    note("got %d" % ctx.previous_result)
main = workflow([lambda ctx: time.now().unix_nano, use])`)
	b.store.beforeCommit = func() error {
		if b.mu.Lock(); len(b.notes) > 0 {
			defer b.mu.Unlock()
			return errKilled
		}
		b.mu.Unlock()
		return nil
	}
	_, _ = b.run()
	b.store.beforeCommit = nil
	b.want(starflow.Completed, "", b.notes[0], resume)
}

func TestRunsThatCannotBeResumed(t *testing.T) {
	b := newBench(t, `workflow([approval()]).start()`+"\nmain = workflow([])")
	b.refuses("its script started it", resume)
	b.src = "main = workflow([])"
	b.refuses(`has no run "nope"`, starflow.Resume("nope"))
	b.refuses(`has no run ""`, starflow.Resume(""))
	b.refuses("need Resume", starflow.Force())
	b.refuses("needs WithStore", resume, starflow.WithStore(nil))
}

func TestOnlyOneHoldsARunAndAnotherCanCancelIt(t *testing.T) {
	b := newBench(t, `main = workflow([lambda ctx: time.sleep(60)])`)
	prog, err := starflow.Compile("flow.star", b.src, starflow.WithStore(b.store))
	check(t, err)
	defer prog.Close()
	recorded := make(chan struct{})
	running := prog.Start(context.Background(), starflow.OnRecorded(func(string) { close(recorded) }))
	<-recorded
	other, err := Open(b.store.folder)
	check(t, err)
	defer other.Close()
	if err := b.refusal("another process is running it", resume); !errors.Is(err, ErrRunning) {
		t.Errorf("got %v", err)
	}
	if _, err := other.hold(running.RunID()); !errors.Is(err, ErrRunning) {
		t.Errorf("took the lock of a running run: %v", err)
	}
	if _, err := other.Remove(Last); !errors.Is(err, ErrRunning) {
		t.Errorf("removed a running run: %v", err)
	}
	run, err := other.Cancel(context.Background(), Last)
	if result, _ := running.Wait(); err != nil || run.Status != Cancelled || result.Status != starflow.Cancelled {
		t.Errorf("got %s and %s (%v)", run.Status, result.Status, err)
	}
}

func TestManyRoundsOfOneCondition(t *testing.T) {
	b := newBench(t, helpers+`
def done(ctx):
    note("round%d" % ctx.variables["repeat_iterations"])
    return ctx.variables["repeat_iterations"] == 13
main = workflow([repeat([], until = done, max_iterations = 20)])`)
	b.killAt("round12")
	b.want(starflow.Completed, "", "round12 round13", resume)
}

func TestTheTokenBudgetSpansResumes(t *testing.T) {
	server := modeltest.Start(t, func(modeltest.Request) modeltest.Reply { return modeltest.Reply{Text: "hi"} })
	b := newBench(t, `main = workflow([agent("a"), approval(), agent("b")])`,
		starflow.AllowModels(func(name string) (string, bool) {
			return map[string]string{"OPENAI_BASE_URL": server.URL}[name], name == "OPENAI_BASE_URL"
		}))
	first, _ := b.run(starflow.Input("hi"))
	b.approve("")
	if _, err := b.run(resume, starflow.MaxTokens(first.Usage.TotalTokens)); !errors.Is(err, starflow.ErrLimit) {
		t.Errorf("got %v, want the budget to be used up", err)
	}
	if result, err := b.run(resume); err != nil || result.Usage.TotalTokens != 2*first.Usage.TotalTokens {
		t.Errorf("got %+v (%v), want twice %+v", result.Usage, err, first.Usage)
	}
	again, err := b.run(resume, starflow.Rerun(first.Steps()[0].Path))
	if check(t, err); again.Usage.TotalTokens != 3*first.Usage.TotalTokens || b.history().Usage != again.Usage {
		t.Errorf("got %+v, want three times %+v", again.Usage, first.Usage)
	}
}

func TestATaskThatWasPassedOverKeepsItsResult(t *testing.T) {
	b := newBench(t, helpers+`main = workflow([step("a", gives = lambda ctx: is_on("x")), step("b", should_run = "not {{a_output}}")])`)
	b.want(starflow.Completed, "b", "a b")
	b.switches["x"] = true
	b.want(starflow.Completed, "true", "a", resume, starflow.Rerun("a"))
	b.switches["x"] = false
	b.want(starflow.Completed, "b", "a", resume, starflow.Rerun("a"))
}

func TestASkippedTaskNeverWritesItsOutputFile(t *testing.T) {
	folder := t.TempDir()
	b := newBench(t, helpers+`main = workflow([step("a", flaky = True, should_run = lambda ctx: True, output_file = "a.txt"), approval()])`, starflow.AllowFiles(folder))
	b.want(starflow.Failed, "", "a")
	check(t, os.WriteFile(filepath.Join(folder, "a.txt"), []byte("by hand"), 0o600))
	b.want(starflow.Waiting, "", "", resume, starflow.Skip("a"))
	b.want(starflow.Waiting, "", "", resume)
	if text, err := os.ReadFile(filepath.Join(folder, "a.txt")); string(text) != "by hand" {
		t.Errorf("the file holds %q (%v)", text, err)
	}
}

func TestAForkInCleanupRunsItsOtherBranchesOnceNothingHaltsIt(t *testing.T) {
	const failFast = `step("y")], max_workers = 1, on_failure = "fail_fast")`
	for name, c := range map[string]struct{ flow, output string }{
		"in the cleanup":     {`workflow([step("a")], cleanup = [parallel([step("x", flaky = True), ` + failFast + `])`, "a"},
		"around the cleanup": {`workflow([parallel([workflow([step("a")], cleanup = [step("x", flaky = True)]), ` + failFast + `, step("z")])`, "z"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, helpers+"main = "+c.flow)
			if _, err := b.run(); err == nil || !slices.Equal(b.notes, []string{"a", "x"}) {
				t.Fatalf("got %v and the notes %q", err, b.notes)
			}
			b.switches["mended"] = true
			if result, err := b.run(resume); err != nil || result.Text() != c.output || !slices.Equal(b.notes[:min(2, len(b.notes))], []string{"x", "y"}) {
				t.Errorf("got %v, %q and the notes %q, want x and y to run", err, result.Text(), b.notes)
			}
		})
	}

	b := newBench(t, helpers+`main = workflow([lambda ctx: is_on("mended") or cancel(), step("a")],
    cleanup = [parallel([lambda ctx: step_result(stop_workflow = not is_on("mended")), step("y")], max_workers = 1)])`)
	_, _ = b.run()
	b.switches["mended"] = true
	b.want(starflow.Completed, "a", "a y", resume, starflow.Force())
}

func TestABranchThatDoesNotHaltItsForkAgain(t *testing.T) {
	b := newBench(t, helpers+`main = team([
    parallel([workflow([lambda ctx: is_on("mended") or time.sleep(60)], timeout = 0.2), step("y")], max_workers = 1, on_failure = "fail_fast"),
    step("a"), step("z")])`)
	b.killAt("z")
	b.switches["mended"] = true
	b.want(starflow.Completed, "z", "y z", resume)
}

func TestAFailedDependencyGetsFreshRetriesWhereverItStands(t *testing.T) {
	const tasks = `
a = step("a", flaky = True, on_error = "continue")
b = step("b", context = [a])
`
	for name, c := range map[string]struct{ steps, first, second string }{
		"in a loop before":    {`loop(a, over = [1, 2]), b`, "a1 a2", "a1 a2 b z"},
		"in a repeat before":  {`repeat(a, max_iterations = 1), b`, "a", "a b z"},
		"at its second place": {`when(False, a, a), b`, "a", "a b z"},
		"named with brackets": {`step("c[]", flaky = True, on_error = "continue"), step("b", context = "c[]")`, "c[]", "b c[] z"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, helpers+tasks+`main = workflow([`+c.steps+`, step("z")])`)
			b.want(starflow.Failed, "", c.first)
			b.switches["mended"] = true
			b.want(starflow.Completed, "z", c.second, resume)
		})
	}
	t.Run("in a cancelled run", func(t *testing.T) {
		b := newBench(t, helpers+tasks+`main = team([a, b, lambda ctx: is_on("mended") or cancel(), step("z")])`)
		_, _ = b.run()
		b.switches["mended"] = true
		b.want(starflow.Completed, "z", "a b z", resume)
	})
	t.Run("not in another iteration", func(t *testing.T) {
		b := newBench(t, helpers+tasks+`main = workflow([loop([a, when("{{item}} == 2", b)], over = [1, 2]), step("z")])`)
		b.want(starflow.Failed, "", "a1 a2")
		b.switches["mended"] = true
		b.want(starflow.Failed, "z", "a2 b2 z", resume)
	})
}

func TestATimeoutDoesNotReopenAnotherWorkflowsCleanup(t *testing.T) {
	for _, use := range []string{`step("use")`, `parallel([step("use")])`} {
		b := newBench(t, helpers+`main = team([
    workflow([lambda ctx: is_on("mended") or time.sleep(60)], timeout = 0.2),
    workflow([`+use+`], cleanup = [step("tidy")])])`)
		b.want(starflow.Failed, "", "tidy use")
		b.switches["mended"] = true
		b.want(starflow.Completed, "use", "", resume)
	}
}

func TestALoopsFileThatWasMissingRenewsWhatRanWithoutIt(t *testing.T) {
	folder := t.TempDir()
	b := newBench(t, helpers+`main = team([loop(step("a"), from_file = "rows.txt"),
    step("b", context = "a", on_error = "continue", gives = lambda ctx: ctx.context["a"])])`, starflow.AllowFiles(folder))
	b.want(starflow.Failed, "", "b")
	check(t, os.WriteFile(filepath.Join(folder, "rows.txt"), []byte("1\n"), 0o600))
	b.want(starflow.Completed, "a1", "a1 b", resume)
}

func TestEachFailedWriteFiresTheHook(t *testing.T) {
	folder := t.TempDir()
	check(t, os.WriteFile(filepath.Join(folder, "out"), nil, 0o600))
	b := newBench(t, helpers+`main = workflow([step("a", output_file = "out/a.txt")],
    hooks = {"on_step_start": lambda event: note("start"), "on_step_error": lambda event: note("error")})`, starflow.AllowFiles(folder))
	b.want(starflow.Failed, "", "a error start")
	b.want(starflow.Failed, "", "error", resume)
	b.want(starflow.Failed, "", "error", resume)
}
