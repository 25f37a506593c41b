package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/process"
	"github.com/starflow-lang/starflow/lang/expr"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// A job is one run of a command.
type job struct {
	command *Command
	timeout time.Duration

	values [][]string // These are the values of the command's slots.
	words  []string
	env    environ
	dir    string
	stdin  string
	// valuesFile is a file to remove when the job has ended. Only Windows needs one.
	valuesFile string

	stdout, stderr stream
	code           int
}

// perform runs the job as an effect of t. what names it for the user.
func (j *job) perform(t *script.Thread, vars expr.Vars, what string) error {
	env := effect.Of(t)
	if !env.Commands {
		return effect.Denied(what, "commands")
	}
	j.env = inherited(&env.Grants)
	err := j.render(env, vars)
	if err != nil {
		return err
	}
	// The effect begins after the wait, so that a command which never got its turn is not in doubt.
	ctx := t.Context()
	var turn process.Turn
	t.Blocking(func() { turn, err = process.TakeTurn(ctx) })
	if err != nil {
		return err
	}
	defer turn.End()
	if err := env.Begin(effect.Command, what, j.words...); err != nil {
		return err
	}
	if j.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, j.timeout, fmt.Errorf("%s timed out after %s", what, j.timeout))
		defer cancel()
	}
	t.Blocking(func() { err = j.run(ctx, env, t.Instance().Limits().ValueSize) })
	for _, output := range []*stream{&j.stdout, &j.stderr} {
		if env.Attempt != nil && len(output.tail) > 0 {
			env.Attempt.Note(&engine.Note{Role: output.name, Name: j.command.Source(), Text: output.noted()})
		}
	}
	if err == nil && j.command.okCodes != nil && !slices.Contains(j.command.okCodes, j.code) {
		return j.failure()
	}
	return err
}

// failure describes an unwanted exit code. As a mistake, it is retried only on request.
func (j *job) failure() error {
	failure := engine.Fail(engine.Mistake, errors.New("command failed with "+j.ending()))
	failure.Status = j.code
	if j.code == 128+int(syscall.SIGPIPE) {
		failure.Hint = "a program was still writing to a pipe whose reader had ended, " +
			"which pipefail counts as a failure: " +
			"in place of head -n 5, write sed -n 1,5p, or start the script with set +o pipefail"
	}
	return failure
}

// ending gives the exit code, and the end of stderr.
func (j *job) ending() string {
	return strings.TrimSuffix(fmt.Sprintf("exit code %d: %s", j.code, j.stderr.ending()), ": ")
}

// enter sets the job's folder. If dir is "", that is the working folder.
func (j *job) enter(dir string) error {
	if dir != "" {
		info, err := os.Stat(dir)
		if err != nil {
			return effect.FileError("run a command in", dir, err)
		}
		if !info.IsDir() {
			return fmt.Errorf("cannot run a command in %s: it is not a folder", dir)
		}
	}
	var err error
	j.dir, err = filepath.Abs(dir)
	j.env.set("PWD", j.dir)
	return err
}

func (j *job) removeValuesFile() {
	if j.valuesFile != "" {
		os.Remove(j.valuesFile)
	}
}

// run returns once the command has ended and its outputs are closed, as $(…) does.
func (j *job) run(ctx context.Context, env *effect.Env, limit int) error {
	j.stdout.name = "stdout"
	j.stdout.keep = true
	j.stderr.name = "stderr"
	mark := ""
	if env.Attempt != nil {
		j.stdout.live = &display{output: env.Attempt.Output}
		j.stderr.live = j.stdout.live
		mark = env.Attempt.Mark()
	}
	if mark != "" {
		j.env.set(process.MarkVariable, mark)
	}
	defer j.removeValuesFile()
	child, err := j.start(ctx, j.stdin != "")
	if failed, ok := errors.AsType[*startError](err); ok {
		j.code = failed.code
		return j.stderr.drain(strings.NewReader(failed.message+"\n"), limit, &env.Secrets)
	}
	if err != nil {
		return err
	}
	defer child.Close()
	if mark != "" {
		// Where the system gives no identity, the mark alone finds the process.
		if identity, _ := child.Identity(); identity != "" {
			env.Attempt.Started(identity)
		}
	}
	return j.follow(ctx, child, env.World, limit)
}

// awaitBriefly gives a command that is being stopped a moment, such as for the last words in its pipes.
func awaitBriefly(done <-chan struct{}) {
	select {
	case <-done:
	case <-time.After(100 * time.Millisecond):
	}
}

// follow feeds and reads a process to its end, and stops it if ctx ends first.
func (j *job) follow(ctx context.Context, child *process.Process, world *effect.World, limit int) error {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	stopped := make(chan struct{})
	drained := make(chan struct{})
	keepRunning := context.AfterFunc(ctx, func() {
		defer close(stopped)
		child.Stop(world.Hurry)
		awaitBriefly(drained)
		child.Close() // This frees the readers from a process that got away.
	})

	if child.Stdin != nil {
		go func() {
			_, _ = io.WriteString(child.Stdin, j.stdin) // A command need not read its input.
			child.Stdin.Close()
		}()
	}
	var readers sync.WaitGroup
	read := func(into *stream, from *os.File) {
		if err := into.drain(from, limit, &world.Secrets); err != nil {
			abort(err)
			from.Close()
		}
	}
	readers.Go(func() { read(&j.stdout, child.Stdout) })
	readers.Go(func() { read(&j.stderr, child.Stderr) })

	var err error
	j.code, err = child.Wait()
	if err != nil {
		abort(err)
	}
	j.await(&readers)
	close(drained)
	if !keepRunning() {
		<-stopped
	}
	return context.Cause(ctx)
}

// await waits for the end of the outputs, and says so if a background job holds it up.
func (j *job) await(readers *sync.WaitGroup) {
	said := make(chan struct{})
	notice := time.AfterFunc(2*time.Second, func() {
		defer close(said)
		j.stderr.live.show([]byte("(waiting for a background job that still has the command's stdout or stderr open)"))
	})
	readers.Wait()
	if !notice.Stop() {
		<-said
	}
}
