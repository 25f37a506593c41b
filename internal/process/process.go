// Package process starts programs when the system has room for them, and stops
// them along with all that they started.
package process

import (
	"os"
	"sync"
	"syscall"
	"time"
)

const (
	// grace is how long processes get between TERM and KILL.
	grace = 5 * time.Second
	// killWait bounds the wait for processes that even KILL does not end, such as another user's.
	killWait = time.Second
)

// MarkVariable is the environment variable that tells which task started a process.
const MarkVariable = "STARFLOW_TASK"

// A Spec says how to start a program.
type Spec struct {
	Path string
	Args []string // These start with the program's name.
	Dir  string
	Env  []string
	// Input asks for a pipe to the program's stdin. Otherwise its input is empty.
	Input bool
	// Extra, unless it is nil, becomes the program's descriptor 3.
	Extra *os.File
}

// A Process is a running program, and all that it starts. It is safe for concurrent use.
type Process struct {
	// These are the caller's ends of its streams. Stdin is nil unless it was asked for.
	Stdin, Stdout, Stderr *os.File

	leader *os.Process
	mu     sync.Mutex
	family family
}

// Start starts a program with no terminal. If it fails, nothing has run.
// Otherwise the caller must call Wait and Close.
func Start(spec Spec) (*Process, error) {
	p := new(Process)
	files := make([]*os.File, 3, 4)
	defer closeAll(files)
	var err error
	if spec.Input {
		files[0], p.Stdin, err = os.Pipe()
	} else {
		files[0], err = os.Open(os.DevNull)
	}
	if err == nil {
		p.Stdout, files[1], err = os.Pipe()
	}
	if err == nil {
		p.Stderr, files[2], err = os.Pipe()
	}
	if spec.Extra != nil {
		files = append(files, spec.Extra)
	}
	if err == nil {
		err = p.start(spec, files)
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

func (p *Process) start(spec Spec, files []*os.File) error {
	defer blockIfExiting()
	// KillAll either finds the process and waits for the lock, or has already set exiting.
	p.mu.Lock()
	defer p.mu.Unlock()
	unreleased.Store(p, nil)
	if exiting.Load() {
		return nil
	}
	var err error
	p.leader, err = p.family.start(spec.Path, spec.Args, &os.ProcAttr{Dir: spec.Dir, Env: spec.Env, Files: files})
	return err
}

func closeAll(files []*os.File) {
	for _, file := range files {
		if file != nil {
			file.Close()
		}
	}
}

// Identity returns the text by which [EndLeftovers] knows the program's session,
// or "" on a system that has none. It must be called before Wait.
func (p *Process) Identity() (string, error) { return identify(p.leader.Pid) }

// Wait returns the program's exit code, which is 128 plus the signal's number if a signal ended it.
func (p *Process) Wait() (int, error) {
	state, err := p.leader.Wait()
	blockIfExiting()
	if err != nil {
		return 0, err
	}
	if status := state.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal()), nil
	}
	return state.ExitCode(), nil
}

// Stop sends TERM to every process, and KILL after 5 s or once hurry is closed.
// It returns as soon as they are gone.
func (p *Process) Stop(hurry <-chan struct{}) { p.stop(grace, hurry) }

func (p *Process) stop(grace time.Duration, hurry <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.family.terminate()
	if await(p.family.alive, grace, hurry) {
		return
	}
	killAndLook := func() bool {
		p.family.kill()
		return p.family.alive()
	}
	await(killAndLook, killWait, nil)
}

// Close closes the streams, and lets go of the processes that still run. It may be called again.
func (p *Process) Close() {
	closeAll([]*os.File{p.Stdin, p.Stdout, p.Stderr})
	p.mu.Lock()
	defer p.mu.Unlock()
	p.family.release()
	unreleased.Delete(p)
}

// await reports whether alive turned false within limit, and before hurry closed.
func await(alive func() bool, limit time.Duration, hurry <-chan struct{}) bool {
	deadline := time.Now().Add(limit)
	for pause := time.Millisecond; alive(); pause = min(2*pause, 20*time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
		select {
		case <-hurry:
			return false
		case <-time.After(pause):
		}
	}
	return true
}
