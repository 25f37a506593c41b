//go:build unix

package main

import (
	"io"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"
)

// atTerminal runs command at a pseudo-terminal, and returns all that it wrote there.
func atTerminal(t testing.TB, command *exec.Cmd) string {
	terminal, err := pty.StartWithSize(command, &pty.Winsize{Rows: 24, Cols: 80})
	if err != nil {
		t.Fatal(err)
	}
	defer terminal.Close()
	shown, _ := io.ReadAll(terminal) // Linux ends it with an error
	if err := command.Wait(); err != nil {
		t.Fatalf("%v\n%s", err, shown)
	}
	return string(shown)
}

func TestProgressSuitsTheTerminal(t *testing.T) {
	const src = `main = workflow([lambda ctx: time.sleep(1), lambda ctx: "title\x1b]0;x\a"])`
	for _, c := range []struct {
		environment    string
		live, coloured bool
	}{{"NO_COLOR=", true, true}, {"NO_COLOR=1", true, false}, {"TERM=dumb", false, false}} {
		t.Run(c.environment, func(t *testing.T) {
			t.Parallel()
			command := runScript(t, src)
			command.Env = append(command.Env, "TERM=xterm", "NO_COLOR=", c.environment)
			shown := atTerminal(t, command)
			if strings.Contains(shown, "\x1b[A") != c.live || strings.Contains(shown, "\x1b[32m") != c.coloured || !strings.Contains(shown, `title\x1b]0;x\a`) {
				t.Errorf("got %q", shown)
			}
		})
	}
}

// BenchmarkProgress compares a loop of 100,000 items at a terminal with the same under --quiet.
// Neither is recorded, as the store would hide the difference.
func BenchmarkProgress(b *testing.B) {
	for _, parallel := range []string{"False", "True"} {
		b.Run("parallel="+parallel, func(b *testing.B) {
			src := `main = workflow([loop(lambda ctx: None, over = range(100000), parallel = ` + parallel + `)])`
			timed := func(flags ...string) float64 {
				command := runScript(b, src, append(flags, "--no-store")...)
				command.Env = append(command.Env, "TERM=xterm")
				began := time.Now()
				atTerminal(b, command)
				return time.Since(began).Seconds()
			}
			var ratios []float64
			for b.Loop() {
				ratios = append(ratios, timed()/timed("--quiet"))
			}
			slices.Sort(ratios)
			b.ReportMetric(ratios[len(ratios)/2], "x-quiet")
		})
	}
}
