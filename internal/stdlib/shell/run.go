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

	"mvdan.cc/sh/v3/expand"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/process"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// A job is one run of a command, with everything rendered.
type job struct {
	argv   []string // for a command given as a list
	script *program // otherwise
	marked string
	values []expand.Variable

	env     environ
	dir     string
	stdin   string
	timeout time.Duration
	okCodes []int // nil allows any

	group          process.Group
	stdout, stderr stream
	code           int
}

// streams are the standard input, output and error of a program.
type streams [3]*os.File

// perform runs the job as an effect of t. what names it for the user.
func (j *job) perform(t *script.Thread, what string) (err error) {
	env := effect.Of(t)
	if j.dir, err = workingDir(j.dir); err != nil {
		return err
	}
	if err := env.Begin(effect.Command, what, j.words()...); err != nil {
		return err
	}
	j.env.set("PWD", j.dir)
	j.stdout.name, j.stderr.name = "stdout", "stderr"
	j.stdout.keep = true
	if env.Attempt != nil {
		live := &display{output: env.Attempt.Output}
		j.stdout.live, j.stderr.live = live, live
		if mark := env.Attempt.Mark(); mark != "" {
			j.env.set(process.MarkVariable, mark)
			j.group.Started = env.Attempt.Started
		}
	}
	ctx := t.Context()
	if j.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, j.timeout, fmt.Errorf("%s timed out after %s", what, j.timeout))
		defer cancel()
	}
	t.Blocking(func() { err = j.run(ctx, env.World, t.Instance().Limits().ValueSize) })
	if err == nil && j.okCodes != nil && !slices.Contains(j.okCodes, j.code) {
		return j.failure()
	}
	return err
}

// words returns the command's words, with their values filled in.
func (j *job) words() []string {
	if j.script == nil {
		return j.argv
	}
	return strings.Fields(fill(j.marked, func(i int) string {
		return j.values[i].Str + strings.Join(j.values[i].List, " ")
	}))
}

// failure describes an unwanted exit code. As a mistake, it is retried only on request.
func (j *job) failure() error {
	message := fmt.Sprintf("command failed with exit code %d", j.code)
	if ending := j.stderr.ending(); ending != "" {
		message += ": " + ending
	}
	failure := engine.Fail(engine.Mistake, errors.New(message))
	if j.code == 128+int(syscall.SIGPIPE) {
		failure.Hint = "a program was still writing to a pipe whose reader had ended, which pipefail counts as a failure: " +
			"in place of head -n 5, write sed -n 1,5p, or start the script with set +o pipefail"
	}
	return failure
}

func workingDir(dir string) (string, error) {
	if dir == "" {
		return os.Getwd()
	}
	info, err := os.Stat(dir)
	if err != nil {
		return "", effect.FileError("run a command in", dir, err)
	} else if !info.IsDir() {
		return "", fmt.Errorf("cannot run a command in %s: it is not a folder", dir)
	}
	return filepath.Abs(dir)
}

// run returns once the command has ended and its outputs are closed, as $(…) does.
func (j *job) run(ctx context.Context, world *effect.World, limit int) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	theirs, ours, err := connect(j.stdin != "")
	if err != nil {
		return engine.Fail(engine.Transient, fmt.Errorf("cannot start the command: %w", err))
	}
	defer j.group.Release()
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	stopped, drained := make(chan struct{}), make(chan struct{})
	keepRunning := context.AfterFunc(ctx, func() {
		defer close(stopped)
		j.group.Stop(world.Hurry)
		select {
		case <-drained:
		case <-time.After(lastWords):
		}
		ours.close() // frees the readers from a process that got away, and blocked builtins from them
	})

	var pumps sync.WaitGroup
	if ours[0] != nil {
		pumps.Go(func() {
			_, _ = io.WriteString(ours[0], j.stdin) // a command need not read its input
			ours[0].Close()
		})
	}
	var readers sync.WaitGroup
	for i, out := range []*stream{&j.stdout, &j.stderr} {
		readers.Go(func() {
			if err := out.drain(ours[i+1], limit, &world.Secrets); err != nil {
				abort(err)
				ours[i+1].Close()
			}
		})
	}
	j.code, err = j.execute(ctx, theirs)
	theirs.close()
	if err != nil {
		abort(err)
	}
	j.await(&readers)
	close(drained)

	if !keepRunning() {
		<-stopped
	}
	ours.close()
	pumps.Wait()
	return context.Cause(ctx)
}

// lastWords is how long the readers get for what a stopped command left in its pipes.
const lastWords = 100 * time.Millisecond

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

// connect makes the command's streams, and their other ends. With no input, ours[0] is nil.
func connect(withInput bool) (theirs, ours streams, err error) {
	if !withInput {
		theirs[0], err = os.Open(os.DevNull)
	} else {
		theirs[0], ours[0], err = os.Pipe()
	}
	for i := 1; i < len(ours) && err == nil; i++ {
		ours[i], theirs[i], err = os.Pipe()
	}
	if err != nil {
		theirs.close()
		ours.close()
	}
	return theirs, ours, err
}

func (s *streams) close() {
	for _, file := range s {
		if file != nil {
			file.Close()
		}
	}
}

func (j *job) execute(ctx context.Context, std streams) (code int, err error) {
	if j.script == nil {
		return j.spawn(j.argv, j.env, j.dir, std)
	}
	plan, err := j.script.plan()
	switch {
	case err != nil:
		return 0, err
	case plan.needsBash != "":
		return j.runBash(std, plan.needsBash)
	case j.env.changesBash():
		return j.runBash(std, "the environment's settings for bash")
	}
	return j.interpret(ctx, plan, std)
}
