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

// detaching implements --detach. The command runs itself again, as a child in a
// session of its own. Once the store has the run, the child writes its id to
// stdout, which is a pipe to the parent. All its other output goes to a file.
// The parent waits for the id, so that it can report a run that was refused.
type detaching struct {
	wanted   bool
	toParent io.Writer // nil unless this is the child
}

// existsMark follows the id of a run that the child has found, and not begun.
const existsMark = " exists"

func (d *detaching) addFlag(flags *pflag.FlagSet) {
	flags.BoolVar(&d.wanted, "detach", false, "print the run's id, and go on in the background")
}

// isParent reports whether this process should start the child, rather than run anything.
func (d *detaching) isParent() bool { return d.wanted && os.Getenv(detachedVariable) == "" }

// options returns the child's option that sends the run's id to the parent. It
// takes over stdout, so it must be called before any use of the console.
func (d *detaching) options() []starflow.Option {
	if !d.wanted {
		return nil
	}
	_ = os.Unsetenv(detachedVariable) // One of the run's commands may detach a run of its own.
	d.toParent = os.Stdout
	os.Stdout = os.Stderr
	var first sync.Once
	return []starflow.Option{starflow.OnRecorded(func(runID string) {
		first.Do(func() { fmt.Fprintln(d.toParent, runID) })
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

// start starts the child, and prints its run's id. The id is given for a resume, and is otherwise "".
func (d *detaching) start(ctx context.Context, store *journal.Store, id string, asJSON bool) error {
	log, err := newConsoleFile(store)
	if err != nil {
		return fmt.Errorf("--detach: %w", err)
	}
	defer os.Remove(log.Name())
	defer log.Close()
	earlier, err := copyEarlierOutput(log, store.ConsoleFile(id))
	if err != nil {
		return fmt.Errorf("--detach: %w", err)
	}
	child, fromChild, err := startChild(log)
	if err != nil {
		return fmt.Errorf("--detach: %w", err)
	}
	stopForwarding := context.AfterFunc(ctx, func() { _ = interrupt(child.Process) }) // It may have ended.
	defer stopForwarding()

	line, err := bufio.NewReader(fromChild).ReadString('\n')
	if err != nil {
		return relayExit(child, io.NewSectionReader(log, earlier, math.MaxInt64-earlier))
	}
	id, exists := strings.CutSuffix(strings.TrimSpace(line), existsMark)
	if !exists {
		err = os.Rename(log.Name(), store.ConsoleFile(id))
	}
	if err != nil {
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

// copyEarlierOutput copies what a run printed before this resume, if that was kept, and returns its size.
func copyEarlierOutput(log io.Writer, path string) (int64, error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, nil
	}
	defer file.Close()
	return io.Copy(log, file)
}

// startChild runs this command line again in the background, with log as its stderr.
func startChild(log *os.File) (child *exec.Cmd, stdout io.Reader, err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, nil, err
	}
	child = exec.Command(self, os.Args[1:]...)
	child.Args[0] = os.Args[0]
	child.Env = append(os.Environ(), detachedVariable+"=1")
	child.Stderr = log
	child.SysProcAttr = backgroundAttributes()
	stdout, err = child.StdoutPipe()
	if err != nil {
		return nil, nil, err
	}
	return child, stdout, child.Start()
}

// relayExit waits for a child that began no run, shows its output, and returns its exit code as an error.
func relayExit(child *exec.Cmd, output io.Reader) error {
	waitErr := child.Wait()
	if _, err := io.Copy(os.Stderr, output); err != nil {
		return err
	}
	if exit, ok := errors.AsType[*exec.ExitError](waitErr); ok && exit.ExitCode() > 0 {
		return cli.Exit(exit.ExitCode())
	}
	if waitErr != nil {
		return fmt.Errorf("--detach: %w", waitErr)
	}
	return errors.New("--detach: the script has ended, and ran no workflow")
}
