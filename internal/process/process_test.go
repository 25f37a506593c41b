//go:build unix

package process

import (
	"context"
	"errors"
	"syscall"
	"testing"
	"time"
)

func TestStopKillsWhatIgnoresTerm(t *testing.T) {
	hurry := make(chan struct{})
	close(hurry)
	for name, stop := range map[string]func(*Process){
		"after the grace period": func(p *Process) { p.stop(20*time.Millisecond, nil) },
		"when hurried":           func(p *Process) { p.stop(time.Hour, hurry) },
	} {
		p, err := Start(Spec{Path: "/bin/sh", Args: []string{"sh", "-c", "trap '' TERM; echo; sleep 600"}})
		if err != nil {
			t.Fatal(err)
		}
		go func() {
			_, _ = p.Stdout.Read(make([]byte, 1))
			stop(p)
		}()
		if code, err := p.Wait(); code != 128+int(syscall.SIGKILL) {
			t.Errorf("%s: got the exit code %d, %v", name, code, err)
		}
		p.Close()
	}
}

func TestAShortageIsWaitedOut(t *testing.T) {
	failures := []error{syscall.EMFILE, syscall.ENFILE, syscall.EAGAIN, syscall.ETXTBSY, syscall.EACCES, nil}
	_, err := WhenRoom(t.Context(), func() (*Process, error) {
		next := failures[0]
		failures = failures[1:]
		return nil, next
	})
	if !errors.Is(err, syscall.EACCES) {
		t.Errorf("got %v, want the first error that is no shortage", err)
	}

	ctx, cancel := context.WithCancel(t.Context())
	_, err = WhenRoom(ctx, func() (*Process, error) {
		cancel()
		return nil, syscall.EMFILE
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want a cancelled wait", err)
	}
}

func TestWaitingForATurnIsCancellable(t *testing.T) {
	before := moreTurns
	defer func() { moreTurns = before }()
	none := make(chan struct{})
	moreTurns = func() chan struct{} { return none }

	turn, err := TakeTurn(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	if _, err := TakeTurn(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v while the only turn was taken", err)
	}
	go turn.End()
	turn, err = TakeTurn(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	turn.End()
}
