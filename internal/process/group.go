// Package process starts programs, and stops them along with all that they started.
package process

import (
	"errors"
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

// ErrStopped is the error for a program that was to run in a stopped [Group].
var ErrStopped = errors.New("the command was stopped")

// A Group is the processes of one command. The zero value is empty. It is safe
// for concurrent use.
type Group struct {
	// Started, unless it is nil, gets each program's identity for [EndLeftovers].
	// It is never called concurrently.
	Started func(identity string)

	mu      sync.Mutex
	stopped bool
	family  family
}

// Run runs the program at path to its end, and returns its exit code: 128 plus
// the signal's number if a signal ended it. It sets attr.Sys.
func (g *Group) Run(path string, argv []string, attr *os.ProcAttr) (code int, err error) {
	unreleased.Store(g, nil)
	blockIfExiting()
	defer blockIfExiting()
	child, err := g.start(path, argv, attr)
	// A fork elsewhere in this process briefly holds a file that was just written.
	for wait := time.Millisecond; errors.Is(err, syscall.ETXTBSY) && wait < time.Second; wait *= 2 {
		time.Sleep(wait)
		child, err = g.start(path, argv, attr)
	}
	if err != nil {
		return 0, err
	}
	state, err := child.Wait()
	if err != nil {
		return 0, err
	}
	if status := state.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal()), nil
	}
	return state.ExitCode(), nil
}

func (g *Group) start(path string, argv []string, attr *os.ProcAttr) (*os.Process, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.stopped {
		return nil, ErrStopped
	}
	child, err := g.family.start(path, argv, attr)
	if err == nil && g.Started != nil {
		if identity, _ := identify(child.Pid); identity != "" {
			g.Started(identity)
		}
	}
	return child, err
}

// Stop sends TERM to every process, and KILL after 5 s or once hurry is closed.
// It returns as soon as they are gone. Nothing starts afterwards.
func (g *Group) Stop(hurry <-chan struct{}) { g.stop(grace, hurry) }

func (g *Group) stop(grace time.Duration, hurry <-chan struct{}) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.stopped = true
	g.family.terminate()
	if !await(g.family.alive, grace, hurry) {
		await(func() bool { g.family.kill(); return g.family.alive() }, killWait, nil)
	}
}

// Release lets go of the processes that still run, and leaves them running.
func (g *Group) Release() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.family.release()
	unreleased.Delete(g)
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
