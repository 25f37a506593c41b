package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/spf13/pflag"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/cmd/internal/cli"
	"github.com/starflow-lang/starflow/engine/journal"
)

// detachedVariable tells a process that it is the background half of --detach.
const detachedVariable = "STARFLOW_DETACHED"

// detaching is --detach. The command runs itself again in a session of its own.
// That child writes the run's id to its stdout, a pipe, once the store has the
// run, and all else to a file. Until then the parent stays, to report any refusal.
type detaching struct{ wanted bool }

func (d *detaching) addFlag(flags *pflag.FlagSet) {
	flags.BoolVar(&d.wanted, "detach", false, "print the run's id, and go on in the background")
}

func (d *detaching) isParent() bool { return d.wanted && os.Getenv(detachedVariable) == "" }

// options, in the child, takes over stdout. It must come before any use of the console.
func (d *detaching) options() []starflow.Option {
	if !d.wanted {
		return nil
	}
	_ = os.Unsetenv(detachedVariable) // a command may detach a run of its own
	toParent := os.Stdout
	os.Stdout = os.Stderr
	var first sync.Once
	return []starflow.Option{starflow.OnRecorded(func(runID string) {
		first.Do(func() { fmt.Fprintln(toParent, runID) })
	})}
}

func (r *runFlags) startDetached(ctx context.Context) error {
	if r.record.off {
		return errors.New("--detach needs the store, which --no-store turns off")
	}
	store, err := userStore()
	if err != nil {
		return err
	}
	return r.detach.start(ctx, store, "", r.console.JSON)
}

// start starts the child, and prints its run's id, which is known only for a resume.
func (d *detaching) start(ctx context.Context, store *journal.Store, id string, asJSON bool) error {
	log, err := newConsoleFile(store)
	if err != nil {
		return fmt.Errorf("--detach: %w", err)
	}
	defer os.Remove(log.Name())
	defer log.Close()
	var earlier int64 // what the run printed before this resume
	if file, err := os.Open(store.ConsoleFile(id)); err == nil {
		earlier, err = io.Copy(log, file)
		if err = errors.Join(err, file.Close()); err != nil {
			return fmt.Errorf("--detach: %w", err)
		}
	}
	self, err := os.Executable()
	if err != nil {
		return fmt.Errorf("--detach: %w", err)
	}
	child := exec.Command(self, os.Args[1:]...)
	child.Args[0], child.Env, child.Stderr, child.SysProcAttr = os.Args[0], append(os.Environ(), detachedVariable+"=1"), log, apart()
	fromChild, err := child.StdoutPipe()
	if err == nil {
		err = child.Start()
	}
	if err != nil {
		return fmt.Errorf("--detach: %w", err)
	}
	defer context.AfterFunc(ctx, func() { _ = interrupt(child.Process) })() // it may have ended
	line, err := bufio.NewReader(fromChild).ReadString('\n')
	if err != nil {
		return relay(child, io.NewSectionReader(log, earlier, math.MaxInt64-earlier))
	}
	id = strings.TrimSpace(line)
	if err := os.Rename(log.Name(), store.ConsoleFile(id)); err != nil {
		cli.Complain("warn", fmt.Errorf("what the run prints is not kept: %w", err))
	}
	if asJSON {
		return printJSON(map[string]string{"run_id": id})
	}
	_, err = fmt.Println(id)
	return err
}

func newConsoleFile(store *journal.Store) (*os.File, error) {
	folder := filepath.Dir(store.ConsoleFile(""))
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, err
	}
	return os.CreateTemp(folder, "starting-*")
}

// relay ends as a child did that began no run.
func relay(child *exec.Cmd, said io.Reader) error {
	ended := child.Wait()
	if _, err := io.Copy(os.Stderr, said); err != nil {
		return err
	}
	if exit, ok := errors.AsType[*exec.ExitError](ended); ok && exit.ExitCode() > 0 {
		return cli.Exit(exit.ExitCode())
	} else if ended != nil {
		return fmt.Errorf("--detach: %w", ended)
	}
	return errors.New("--detach: the script has ended, and ran no workflow")
}
