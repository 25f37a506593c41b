//go:build unix

package main

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// A signalled is a running command whose output goes to the file "output" in its folder.
type signalled struct {
	*exec.Cmd
	t *testing.T
}

func startSignalled(t *testing.T, command *exec.Cmd) signalled {
	output, err := os.Create(filepath.Join(command.Dir, "output"))
	if err != nil {
		t.Fatal(err)
	}
	defer output.Close()
	command.Stdout = output
	command.Stderr = output
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = command.Process.Kill() })
	return signalled{command, t}
}

// await waits until a file in the command's folder holds text, and returns all that it holds.
func (s signalled) await(file, text string) string {
	s.t.Helper()
	deadline := time.Now().Add(20 * time.Second)
	for {
		held, _ := os.ReadFile(filepath.Join(s.Dir, file))
		if strings.Contains(string(held), text) {
			return string(held)
		}
		if time.Now().After(deadline) {
			s.t.Fatalf("%s does not hold %q:\n%s", file, text, held)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// send waits until a signal cannot be taken for an echo of the last one, and sends it.
func (s signalled) send(signal os.Signal) {
	s.t.Helper()
	time.Sleep(150 * time.Millisecond)
	if err := s.Process.Signal(signal); err != nil {
		s.t.Fatal(err)
	}
}

func (s signalled) expectExit(code int) {
	s.t.Helper()
	_ = s.Wait()
	if got := s.ProcessState.ExitCode(); got != code {
		s.t.Fatalf("exit code %d, want %d:\n%s", got, code, s.await("output", ""))
	}
}

// slowToStop ignores SIGTERM, and its cleanup waits for the file "go".
const slowToStop = `main = workflow(
    [task(run = ["sh", "-c", "trap '' TERM; echo $$ > began; sleep 60"])],
    cleanup = [
        task(run = ["sh", "-c", "trap '' TERM; echo $$ > cleaning; until test -e go; do sleep 0.02; done"]),
        lambda ctx: print("all clean"),
    ],
)
`

// signalTwice runs test once for each way to run slowToStop, when it is in its cleanup after two signals.
func signalTwice(t *testing.T, test func(t *testing.T, run signalled, signal os.Signal)) {
	for _, way := range []string{"run", "repl"} {
		for _, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
			t.Run(way+"/"+signal.String(), func(t *testing.T) {
				t.Parallel()
				command := runScript(t, slowToStop)
				command.Args[1] = way
				command.Stdin = strings.NewReader("main.start()\n")
				run := startSignalled(t, command)
				run.await("began", "\n")
				run.send(signal)
				run.await("output", "Ctrl-C again kills commands")
				run.send(signal)
				run.await("output", "Ctrl-C again abandons")
				run.await("cleaning", "\n")
				test(t, run, signal)
			})
		}
	}
}

func TestASecondSignalLetsCleanupFinish(t *testing.T) {
	t.Parallel()
	signalTwice(t, func(t *testing.T, run signalled, _ os.Signal) {
		time.Sleep(time.Second)
		if err := os.WriteFile(filepath.Join(run.Dir, "go"), nil, 0o600); err != nil {
			t.Fatal(err)
		}
		run.await("output", "all clean")
		_ = run.Wait()
	})
}

func TestAThirdSignalAbandonsCleanup(t *testing.T) {
	t.Parallel()
	signalTwice(t, func(t *testing.T, run signalled, signal os.Signal) {
		run.send(signal)
		run.expectExit(130)
		if output := run.await("output", "Abandoned undoing and cleanup"); strings.Contains(output, "all clean") {
			t.Errorf("the cleanup went on:\n%s", output)
		}
		pid := strings.TrimSpace(run.await("cleaning", "\n"))
		number, _ := strconv.Atoi(pid)
		status, _ := os.ReadFile("/proc/" + pid + "/stat")
		isZombie := strings.Contains(string(status), ") Z ")
		if err := syscall.Kill(number, 0); !errors.Is(err, syscall.ESRCH) && !isZombie {
			t.Errorf("the cleanup's command still runs (%v)", err)
		}
	})
}

func TestASecondSignalLetsASandboxCleanUp(t *testing.T) {
	t.Parallel()
	const src = `main = workflow(
    [lambda ctx: [print("began"), time.sleep(50)]],
    cleanup = [lambda ctx: time.sleep(0.9), lambda ctx: print("all clean")],
)`
	run := startSignalled(t, runScript(t, src, "--sandbox"))
	run.await("output", "began")
	run.send(os.Interrupt)
	run.send(os.Interrupt)
	run.expectExit(130)
	run.await("output", "all clean")
}

func TestASignalEndsTheWaitForAReceiverThatHangs(t *testing.T) {
	t.Parallel()
	for _, way := range []string{"webhook", "traces", "repl"} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			asked := make(chan struct{}, 10)
			server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				asked <- struct{}{}
				<-r.Context().Done()
			}))
			t.Cleanup(server.Close)
			command := runScript(t, `workflow([lambda ctx: 1]).start()`)
			if way == "webhook" {
				command.Args = append(command.Args, "--webhook", server.URL, "--allow-host", server.Listener.Addr().String())
			} else {
				command.Env = append(command.Env, "OTEL_EXPORTER_OTLP_ENDPOINT="+server.URL)
			}
			if way == "repl" {
				command.Args[1] = "repl"
			}
			run := startSignalled(t, command)
			<-asked
			run.send(os.Interrupt)
			run.expectExit(0)
			run.await("output", "the command was interrupted")
		})
	}
}
