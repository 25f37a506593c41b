//go:build unix

package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/starflow-lang/starflow/engine/journal"
)

var kills = flag.Int("kills", 12, "how often TestKillsLoseNothing kills a run")

// A site is a folder with a script, and a store of its own.
type site struct {
	t      *testing.T
	folder string
}

func newSite(t *testing.T, src string) *site { return &site{t, runScript(t, src).Dir} }

func (s *site) command(args ...string) *exec.Cmd { return starflowIn(s.folder, args...) }

func (s *site) output(args ...string) []byte {
	command := s.command(args...)
	var stderr strings.Builder
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		s.t.Errorf("%s: %v\n%s", args, err, &stderr)
	}
	return output
}

func (s *site) runs(args ...string) (runs []journal.Run) {
	if err := json.Unmarshal(s.output(append(args, "--json")...), &runs); err != nil {
		s.t.Error(err)
	}
	return runs
}

// logged returns the words that tasks have appended to the file log.
func (s *site) logged() []string {
	text, _ := os.ReadFile(filepath.Join(s.folder, "log")) // there may be none yet
	return strings.Fields(string(text))
}

// finished returns the outputs of the last run's completed tasks.
func (s *site) finished() map[string]bool {
	var shown struct {
		Steps []struct{ Status, Output string }
	}
	if err := json.Unmarshal(s.output("runs", "show", "last", "--json"), &shown); err != nil {
		s.t.Fatal(err)
	}
	finished := map[string]bool{}
	for _, step := range shown.Steps {
		finished[step.Output] = step.Status == "completed"
	}
	return finished
}

func TestKillsLoseNothing(t *testing.T) {
	const rows, workers = 1500, 8
	random := rand.New(rand.NewPCG(1, 2))
	csv, want := "id\n", ""
	for row := range rows {
		csv, want = csv+fmt.Sprintln(row), want+fmt.Sprintln(row)
	}
	killed, runs, repeats, mostRepeats := 0, 0, 0, 0
	for ; killed < *kills; runs++ {
		s := newSite(t, fmt.Sprintf(`
def work(ctx):
    id = ctx.variables["item"]["id"]
    time.sleep(0.001 * (int(id) %% 3))
    fs.append("log", id + "\n")
    time.sleep(0.001 * (int(id) %% 2))
    return id
main = workflow([loop(work, from_csv = "rows.csv", parallel = True, max_workers = %d)])`, workers))
		if err := os.WriteFile(filepath.Join(s.folder, "rows.csv"), []byte(csv), 0o600); err != nil {
			t.Fatal(err)
		}
		next, finished := []string{"run", "flow.star"}, map[string]bool{}
		for status := journal.Status(""); status != journal.Completed; {
			before := len(s.logged())
			if s.runUntilKilled(next, random, killed < *kills) {
				killed++
			}
			ran := s.logged()[before:]
			for _, row := range ran {
				if finished[row] {
					t.Fatalf("row %s had finished, and ran again", row)
				}
			}
			if recorded := s.runs("runs", "list"); len(recorded) > 0 {
				status, next, finished = recorded[0].Status, []string{"resume", "last"}, s.finished()
			}
			cutOff := 0
			for _, row := range ran {
				if !finished[row] {
					cutOff++
				}
			}
			if repeats, mostRepeats = repeats+cutOff, max(mostRepeats, cutOff); cutOff > workers || t.Failed() ||
				status != "" && status != journal.Interrupted && status != journal.Completed {
				t.Fatalf("after a kill, the run is %s, and %d rows must run again", status, cutOff)
			}
		}
		seen := map[string]bool{}
		for _, row := range s.logged() {
			seen[row] = true
		}
		if len(seen) != rows || string(s.output("runs", "wait", "last")) != want {
			t.Fatalf("%d rows of %d ran, or the output is wrong", len(seen), rows)
		}
	}
	t.Logf("%d kills in %d runs of %d rows: %d rows ran again, at most %d for one kill", killed, runs, rows, repeats, mostRepeats)
}

// runUntilKilled kills most commands at work, and some as they start.
func (s *site) runUntilKilled(args []string, random *rand.Rand, kill bool) (killed bool) {
	command := s.command(args...)
	until := len(s.logged()) + max(0, random.IntN(250)-50)
	if err := command.Start(); err != nil {
		s.t.Fatal(err)
	}
	ended := make(chan error, 1)
	go func() { ended <- command.Wait() }()
	if kill {
		for len(ended) == 0 && len(s.logged()) < until {
			time.Sleep(time.Millisecond)
		}
		time.Sleep(time.Duration(random.Int64N(int64(15 * time.Millisecond))))
		_ = command.Process.Kill() // it may have ended
	}
	err := <-ended
	if killed = command.ProcessState.Sys().(syscall.WaitStatus).Signaled(); err != nil && !killed {
		s.t.Fatalf("%s: %v", args, err)
	}
	return killed
}

func TestManyProcessesShareAStore(t *testing.T) {
	const processes = 32
	s := newSite(t, `main = workflow([
    loop(lambda ctx: fs.append("log", "%s:%d\n" % (ctx.input, ctx.variables["item"])), over = range(20), parallel = True),
    when("{{input}} contains wait", approval()),
    lambda ctx: ctx.input,
])`)
	var mu sync.Mutex
	var pruned []journal.Run
	var all sync.WaitGroup
	for i := range processes {
		all.Go(func() {
			if output := s.output("run", "flow.star", fmt.Sprint("done", i)); string(output) != fmt.Sprint("done", i, "\n") {
				t.Errorf("run %d gave %q", i, output)
			}
			s.runs("runs", "list")
			if exit, _ := errors.AsType[*exec.ExitError](s.command("run", "flow.star", fmt.Sprint("wait", i)).Run()); exit == nil || exit.ExitCode() != 3 {
				t.Errorf("run %d did not wait: %v", i, exit)
			}
			removed := s.runs("runs", "prune", "--keep", "0")
			mu.Lock()
			defer mu.Unlock()
			pruned = append(pruned, removed...)
		})
	}
	all.Wait()
	for _, run := range pruned {
		if run.Status != journal.Completed {
			t.Errorf("a run was pruned as %s", run.Status)
		}
	}
	left := s.runs("runs", "list")
	if len(pruned) != processes || len(left) != processes {
		t.Fatalf("%d runs were pruned and %d are left, want %d of each", len(pruned), len(left), processes)
	}
	for _, run := range left {
		all.Go(func() {
			s.output("approve", run.ID)
			s.output("resume", run.ID)
		})
	}
	if all.Wait(); len(s.logged()) != 2*processes*20 {
		t.Errorf("%d tasks ran, want each of %d once", len(s.logged()), 2*processes*20)
	}
}

func TestAFileThatCannotGrow(t *testing.T) {
	s := newSite(t, `
def work(ctx):
    fs.append("log", "%d\n" % ctx.variables["item"])
    return "%d" % ctx.variables["item"] * 5000
main = workflow([loop(work, over = range(200)), lambda ctx: len(ctx.variables["loop_outputs"])])`)
	limited := s.command("run", "flow.star")
	shell := exec.Command("sh", append([]string{"-c", `ulimit -f 1000; exec "$@"`, "sh"}, limited.Args...)...)
	shell.Dir, shell.Env = limited.Dir, limited.Env
	expectRun(t, shell, 1, `cannot write to the store in .*: the disk is full`)
	if output := s.output("resume", "last"); string(output) != "200\n" || len(s.logged()) > 201 {
		t.Errorf("got %q after %d tasks", output, len(s.logged()))
	}
}

func TestAReadOnlyStore(t *testing.T) {
	if os.Getuid() == 0 {
		t.Skip("root can write anywhere")
	}
	s := newSite(t, `main = workflow([lambda ctx: fs.append("log", "ran\n")])`)
	s.output("run", "flow.star")
	chmod := func(mode string) {
		if err := exec.Command("chmod", "-R", mode, filepath.Join(s.folder, ".state")).Run(); err != nil {
			t.Fatal(err)
		}
	}
	chmod("a-w")
	expectRun(t, s.command("run", "flow.star"), 2, `(?s)the store in .*: permission denied.*--no-store`)
	expectRun(t, s.command("runs", "rm", "last"), 2, `the store in .*: it is read-only`)
	s.output("run", "flow.star", "--no-store")
	if chmod("u+w"); len(s.runs("runs", "list")) != 1 || len(s.logged()) != 2 {
		t.Errorf("got the runs %v, and %q", s.runs("runs", "list"), s.logged())
	}
}

func TestAnApprovalAsksAtATerminal(t *testing.T) {
	for typed, code := range map[string]int{"\nmaybe\nY\n": 0, "no\n": 1, "later\n": 3, "\x04": 3, "\x03": 130} {
		t.Run(fmt.Sprintf("%q", typed), func(t *testing.T) {
			t.Parallel()
			command := runScript(t, `main = workflow([approval("Ship {{input}}?")])`, "v2\x1b[2J")
			terminal, err := pty.Start(command)
			if err != nil {
				t.Fatal(err)
			}
			defer terminal.Close()
			shown := ""
			for chunk := make([]byte, 1024); !strings.Contains(shown, "Approve?") && err == nil; {
				var n int
				n, err = terminal.Read(chunk)
				shown += string(chunk[:n])
			}
			_, _ = io.WriteString(terminal, typed) // the exit code tells
			rest, _ := io.ReadAll(terminal)
			if _ = command.Wait(); command.ProcessState.ExitCode() != code || !strings.Contains(shown, `Ship v2\x1b[2J?`) {
				t.Errorf("exit code %d, want %d:\n%s%s", command.ProcessState.ExitCode(), code, shown, rest)
			}
		})
	}
}
