package main

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/cmd/internal/clitest"
)

// TestMain puts this binary on PATH as starflow-temporal.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"starflow-temporal": main})
}

// settings reach the server that .ci/temporal starts, and no other, with a task queue of their own.
func settings(t *testing.T) []string {
	address := os.Getenv("STARFLOW_TEST_TEMPORAL")
	if address == "" {
		t.Skip("it needs a Temporal server: run .ci/temporal")
	}
	return []string{
		"TEMPORAL_ADDRESS=" + address, "TEMPORAL_CONFIG_FILE=" + os.DevNull, "TEMPORAL_TASK_QUEUE=" + rand.Text(),
		"STARFLOW_SHARED=" + t.TempDir(), "GORACE=atexit_sleep_ms=0", "PATH=" + os.Getenv("PATH"),
	}
}

func runScripts(t *testing.T, folder string, variables func() []string) {
	testscript.Run(t, testscript.Params{
		Dir:                 folder,
		RequireExplicitExec: true,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": clitest.Exits,
			"await": func(ts *testscript.TestScript, _ bool, args []string) { await(ts, ts.MkAbs(args[0])) },
			// "runid stdout" sets $RUN to the id that the last command gave there.
			"runid": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Setenv("RUN", regexp.MustCompile(`\b[0-9a-f]{20}\b`).FindString(ts.ReadFile(args[0])))
			},
		},
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, variables()...)
			return nil
		},
	})
}

func TestScripts(t *testing.T) {
	runScripts(t, "testdata/script", func() []string { return nil })
}

func TestServerScripts(t *testing.T) {
	t.Parallel()
	settings(t)
	runScripts(t, "testdata/server", func() []string { return settings(t) })
}

// await returns a file's text once it exists.
func await(t interface{ Fatalf(string, ...any) }, path string) string {
	for range 12_000 {
		if text, err := os.ReadFile(path); err == nil {
			return string(text)
		}
		time.Sleep(10 * time.Millisecond)
	}
	t.Fatalf("%s never appeared", path)
	return ""
}

// twoWorkers is two worker processes in one folder.
type twoWorkers struct {
	folder    string
	settings  []string
	processes map[string]*os.Process // by the value of WORKER
}

func startTwoWorkers(t *testing.T, script string) *twoWorkers {
	w := &twoWorkers{settings: settings(t), folder: t.TempDir(), processes: map[string]*os.Process{}}
	w.write(t, "flow.star", script)
	for _, name := range []string{"a", "b"} {
		// With few places, neither can take all the work.
		worker := w.command("worker", "--max-parallel", "6")
		worker.Env = append(worker.Env, "WORKER="+name)
		if err := worker.Start(); err != nil {
			t.Fatal(err)
		}
		w.processes[name] = worker.Process
		t.Cleanup(func() {
			_ = worker.Process.Kill()
			_ = worker.Wait()
		})
	}
	return w
}

func (w *twoWorkers) command(args ...string) *exec.Cmd {
	command := exec.Command("starflow-temporal", args...)
	command.Dir = w.folder
	command.Env = w.settings
	return command
}

func (w *twoWorkers) write(t *testing.T, name, text string) {
	if err := os.WriteFile(filepath.Join(w.folder, name), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

// killScript holds one item, the first time that it runs, until its worker is killed.
const killScript = `
def square(ctx):
    item = ctx.variables["item"]
    fs.append("ran", "%%d\n" %% item)
    if item == %d and not fs.exists("killed"):
        fs.write("victim", env.get("WORKER"))
        time.sleep(3600)
    return item * item

main = workflow([loop(task(square, max_retries = %d), over = range(%d), parallel = True, max_workers = 8)])`

// runAndKill returns the run's result as JSON, and the items that began, with repeats.
func runAndKill(t *testing.T, script string) (w *twoWorkers, result string, ran []string) {
	t.Parallel()
	w = startTwoWorkers(t, script)
	var stdout bytes.Buffer
	run := w.command("run", "flow.star", "--json", "--quiet")
	run.Stdout = &stdout
	if err := run.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = run.Process.Kill() })
	victim := await(t, filepath.Join(w.folder, "victim"))
	w.write(t, "killed", "")
	if err := w.processes[victim].Kill(); err != nil {
		t.Fatal(err)
	}
	_ = run.Wait() // the result says how it went
	return w, stdout.String(), strings.Fields(await(t, filepath.Join(w.folder, "ran")))
}

func TestServerLosesNoItemWithAWorker(t *testing.T) {
	const items, held = 1100, 400 // enough for child workflows
	script := fmt.Sprintf(killScript, held, 3, items)
	w, got, ran := runAndKill(t, script)

	program, err := starflow.Compile("flow.star", script, starflow.AllowFiles(w.folder))
	if err != nil {
		t.Fatal(err)
	}
	defer program.Close()
	local, err := program.Run(t.Context())
	want, _ := json.Marshal(local)
	if id := regexp.MustCompile(`"run_id":"\w+"`); err != nil || id.ReplaceAllString(got, "") != id.ReplaceAllString(string(want), "")+"\n" {
		t.Errorf("the result is\n%.1000s\nand that of a local run (error %v)\n%.1000s", got, err, want)
	}
	slices.Sort(ran)
	if again := len(ran) - items; again < 1 || again > 8 || len(slices.Compact(ran)) != items {
		t.Errorf("%d items ran again, want the held one and at most those that ran beside it", again)
	}
}

func TestServerNeverRerunsATaskWithoutRetries(t *testing.T) {
	_, result, ran := runAndKill(t, fmt.Sprintf(killScript, 0, 0, 1))
	if len(ran) != 1 || !strings.Contains(result, "its worker was lost; it allows no retries and may have taken effect") {
		t.Errorf("it ran %d times, and the result is %s", len(ran), result)
	}
}

func TestServerWorkerKillsItsCommandsOnASecondSignal(t *testing.T) {
	t.Parallel()
	// A redirection creates its file empty, so victim is moved into place, after the first beat.
	const script = `main = workflow([task(run = """
echo beat > beats; echo -n $WORKER > name; mv name victim
for i in $(seq 400); do sleep 0.05; echo beat >> beats; done""")])`
	w := startTwoWorkers(t, script)
	if output, err := w.command("run", "flow.star", "--detach").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	worker := w.processes[await(t, filepath.Join(w.folder, "victim"))]
	for range 2 {
		time.Sleep(300 * time.Millisecond)
		if err := worker.Signal(os.Interrupt); err != nil {
			t.Fatal(err)
		}
	}
	state, err := worker.Wait()
	if err != nil || state.ExitCode() != 130 {
		t.Fatalf("the worker ended with %v (%v), want exit code 130", state, err)
	}
	beats := await(t, filepath.Join(w.folder, "beats"))
	time.Sleep(300 * time.Millisecond)
	if await(t, filepath.Join(w.folder, "beats")) != beats {
		t.Error("the command outlived its worker")
	}
}

// The script measures itself. A loaded machine lessens the overlap, and a rate
// limit leaves a second to spare.
func TestServerBoundsHoldAcrossWorkers(t *testing.T) {
	t.Parallel()
	w := startTwoWorkers(t, `
def visit(ctx):
    began = time.now()
    time.sleep(0.3)
    return struct(began = began, ended = time.now(), worker = env.get("WORKER"))

def judge(ctx):
    visits, paced = ctx.variables["visits"], sorted([v.began for v in ctx.variables["paced"]])
    at_once = max([len([w for w in visits if w.began <= v.began and v.began < w.ended]) for v in visits])
    shortest = min([paced[i] - paced[i - 8] for i in range(8, len(paced))])
    return [at_once <= 9, shortest >= 1500 * time.millisecond, sorted(set([v.worker for v in visits]))]

main = workflow([
    loop(visit, over = range(60), parallel = True, max_workers = 9, output_variable = "visits"),
    loop(task(visit, rate_limit = rate_limit(8, "2s")), over = range(24), parallel = True, output_variable = "paced"),
    judge,
])`)
	if got, err := w.command("run", "flow.star").Output(); string(got) != `[true,true,["a","b"]]`+"\n" {
		t.Errorf("got %s (error %v), want both bounds held, on both workers", got, err)
	}
}
