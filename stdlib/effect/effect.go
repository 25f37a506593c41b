// Package effect is how builtins reach the world: what the host has granted,
// and the bookkeeping around each effect.
package effect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/stdlib/model"
	"github.com/starflow-lang/starflow/internal/stdlib/outbound"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/lang/value"
)

// Grants is what a host lets a script do. The zero value grants nothing.
type Grants struct {
	// Files is the files that a script may reach, or nil.
	Files *Files

	// Commands allows starting processes.
	Commands bool

	// Environ lists the variables that commands inherit, as os.Environ does. If
	// it is nil, they get only what is needed to find programs.
	Environ func() []string

	// Hurry, once closed, ends the 5 s that a cancelled command has to exit.
	// It may be nil.
	Hurry <-chan struct{}

	// HTTP makes the requests of the http module, or is nil.
	HTTP outbound.Doer

	// NewMCPClient makes the client of one MCP server. It comes with Commands and
	// with HTTP, so that a program which grants neither does not link it.
	NewMCPClient func() Resource

	// Model answers agents, or is nil.
	Model model.Model
	// Resolve tells where Model sends a request. It is nil if Model is the host's own.
	Resolve func(context.Context, *model.Request) (model.Target, error)

	// LookupEnv reads an environment variable, or is nil.
	LookupEnv func(name string) (string, bool)

	// Print receives each line that the script prints, or is nil.
	// Like Log, it is never called concurrently, and gets masked text.
	Print func(line string)

	// Log receives the script's log lines and warnings, or is nil.
	Log func(level, message string)
}

// A World is what all the threads of one program share.
type World struct {
	Grants
	Clock engine.Clock
	// Mode says whether effects are real.
	Mode Mode
	// Secrets holds the text of every secret that has been read.
	Secrets value.Secrets

	// TopLevelEffect names the first effect that happened outside any task, if one did.
	TopLevelEffect atomic.Pointer[string]
	// Tape, unless it is nil, takes all that the top level reads.
	Tape *Tape
	// Inputs is nil unless a top level is running whose runs may be recorded.
	Inputs *Inputs

	console   sync.Mutex
	resources resources
}

// Target returns where a request to the world's model goes.
func (w *World) Target(ctx context.Context, r *model.Request) (model.Target, error) {
	if w.Resolve == nil {
		return model.Target{Server: r.BaseURL, Model: cmp.Or(r.Model, "default")}, nil
	}
	return w.Resolve(ctx, r)
}

// Printed masks a line that the script printed, and passes it to Print.
func (w *World) Printed(line string) {
	if w.Print != nil {
		w.console.Lock()
		defer w.console.Unlock()
		w.Print(w.Secrets.Mask(line))
	}
}

// Logged masks a message, and passes it to Log. level is "debug", "info",
// "warn" or "error".
func (w *World) Logged(level, message string) {
	if w.Log != nil {
		w.console.Lock()
		defer w.console.Unlock()
		w.Log(level, w.Secrets.Mask(message))
	}
}

// Mode is how much of what is granted really happens.
type Mode uint8

const (
	// Live lets every granted effect happen.
	Live Mode = iota
	// Inspecting allows reading files and the environment, and nothing else.
	Inspecting
	// Testing refuses commands, requests and model calls, which tests must mock.
	Testing
)

// Kind is a class of effect.
type Kind uint8

// The classes of effect.
const (
	Read    Kind = iota // files, the environment
	Write               // files
	Command             // processes
	Request             // HTTP
	Model               // model calls
)

// ErrInspecting is wrapped by the error for an effect while a script is only inspected.
var ErrInspecting = errors.New("the script is only being inspected")

// An Attempt is the call of user code that a thread is running.
type Attempt interface {
	// BeginEffect must return nil before the attempt changes anything outside the run.
	BeginEffect(engine.Effect) error
	// ReadFile says that the attempt has looked at a file or a folder.
	ReadFile()
	// Mark returns the text by which the processes that the attempt starts can be
	// found after a crash. It is "" if the run is not recorded.
	Mark() string
	// Started says that the attempt has started a process, which the text identifies.
	Started(process string)
	// Spend counts a model's tokens against the run.
	Spend(engine.Usage)
	// Note adds to the attempt's transcript, if the run is recorded.
	Note(*engine.Note)
	// Output reports a whole line that a command wrote, for live display.
	Output(line string)
	// HasVariable reports whether the task can read a variable of that name.
	HasVariable(name string) bool
}

// Env is one thread's access to the world.
type Env struct {
	*World
	// Attempt is nil at the top level of a file.
	Attempt Attempt
	// Say, unless it is nil, gets the thread's lines in place of Log, and with
	// the level "" in place of Print. It must mask them.
	Say func(level, text string)
}

// Printed is [World.Printed] for this thread.
func (e *Env) Printed(line string) {
	if e.Say != nil {
		e.Say("", line)
	} else {
		e.World.Printed(line)
	}
}

// Logged is [World.Logged] for this thread.
func (e *Env) Logged(level, message string) {
	if e.Say != nil {
		e.Say(level, message)
	} else {
		e.World.Logged(level, message)
	}
}

const envKey = "starflow.env"

// Attach gives t access to world, and returns its Env.
func Attach(t *script.Thread, world *World) *Env {
	env := &Env{World: world}
	t.Starlark.SetLocal(envKey, env)
	return env
}

// Of returns the Env that was attached to t.
func Of(t *script.Thread) *Env { return t.Starlark.Local(envKey).(*Env) }

// Begin must return nil before each effect, once its grant has been checked.
// what names the effect for the user, as in "sh.run". The targets are the paths
// that it writes, or the words of its command with their values filled in.
func (e *Env) Begin(kind Kind, what string, targets ...string) error {
	switch {
	case kind == Read:
		return nil
	case e.Mode == Inspecting:
		return engine.Fail(engine.Permanent, fmt.Errorf("%s has an effect, and %w", what, ErrInspecting))
	case e.Mode == Testing && kind != Write:
		return FailTest(fmt.Errorf("%s is %w, and a test has no real effects", what, ErrNotMocked))
	case e.Attempt != nil:
		change := engine.Effect{Command: kind == Command, MayWrite: kind == Command || kind == Write, Targets: targets}
		return e.Attempt.BeginEffect(change)
	}
	e.TopLevelEffect.CompareAndSwap(nil, new(what))
	return nil
}

// Reveal returns a secret's text, which is masked from then on. An unset
// variable is an error when effects are real, and otherwise empty.
func (e *Env) Reveal(secret value.Secret) (string, error) {
	if e.LookupEnv == nil {
		return "", Denied(secret.String(), "the environment")
	}
	text, set := e.LookupEnv(secret.Name)
	if !set && e.Mode == Live {
		return "", engine.Fail(engine.Permanent,
			fmt.Errorf("%s: the environment variable %s is not set", secret, secret.Name))
	}
	e.Secrets.Add(secret.Name, text)
	return text, nil
}

// ErrNotGranted is wrapped by the error for an effect that the host has not granted.
var ErrNotGranted = errors.New("the host has not granted")

// Denied returns the error for an effect whose capability, such as "files",
// the host has not granted.
func Denied(what, capability string) error {
	return engine.Fail(engine.Permanent, fmt.Errorf("%s needs access to %s, which %w", what, capability, ErrNotGranted))
}
