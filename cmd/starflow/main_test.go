package main

import (
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/starflow-lang/starflow/cmd/internal/clitest"
)

// TestMain puts this binary on PATH as starflow.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"starflow": main})
}

func TestScripts(t *testing.T) {
	// Under nohup a child would ignore the hangup that one script sends.
	// Once the signal is caught here, children get its default action.
	if signal.Ignored(syscall.SIGHUP) {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	scripts, err := filepath.Abs("../../scripts")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/script",
		RequireExplicitExec: true,
		Cmds:                map[string]func(*testscript.TestScript, bool, []string){"exits": clitest.Exits},
		Setup: func(env *testscript.Env) error {
			env.Setenv("SCRIPTS", scripts)
			env.Setenv("STARFLOW_HOME", filepath.Join(env.WorkDir, ".state"))
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
	})
}

// starflowIn returns the command for running the CLI in folder, with a store of its own.
func starflowIn(folder string, args ...string) *exec.Cmd {
	command := exec.Command("starflow", args...)
	command.Dir = folder
	command.Env = append(os.Environ(), "STARFLOW_HOME="+filepath.Join(folder, ".state"), "GORACE=atexit_sleep_ms=0")
	return command
}
