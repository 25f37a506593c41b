package process

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// Commands must not use up the descriptors or the processes that this user may
// have. The rest of the program needs some too, and Go dies if it cannot start a thread.
const (
	// descriptorsEach counts a running command's three pipes and its process handle.
	descriptorsEach = 4
	// processesEach allows for bash, a short pipeline, and the thread that waits for them.
	processesEach = 6
	// patience is how long a shortage is waited out once no other command runs.
	patience = 5 * time.Second
)

var (
	// firstTurn is always there, so that commands which run one by one never look at the limits.
	firstTurn = make(chan struct{}, 1)
	moreTurns = sync.OnceValue(func() chan struct{} {
		return make(chan struct{}, turnsFor(descriptorLimit(), spareProcesses())-1)
	})
	// starting bounds the commands that are being started, each of which briefly takes six more descriptors.
	starting = sync.OnceValue(func() chan struct{} { return make(chan struct{}, 1+descriptorLimit()/128) })
	// running counts the commands that have a turn, less those that wait for room.
	running atomic.Int64
)

// unlimited stands for a limit that is too high to matter.
const unlimited = 1 << 20

// turnsFor returns how many commands may run at once.
func turnsFor(descriptors, processes int) int {
	descriptors = descriptors*3/4 - 24
	processes -= 8 + 2*runtime.GOMAXPROCS(0)
	return max(1, min(descriptors/descriptorsEach, processes/processesEach))
}

// A Turn is the right to run one command.
type Turn struct{ from chan struct{} }

// TakeTurn waits until this process's limits leave room for one more command, or until ctx ends.
func TakeTurn(ctx context.Context) (Turn, error) {
	turn := Turn{firstTurn}
	select {
	case firstTurn <- struct{}{}:
	default:
		select {
		case firstTurn <- struct{}{}:
		case moreTurns() <- struct{}{}:
			turn.from = moreTurns()
		case <-ctx.Done():
			return Turn{}, context.Cause(ctx)
		}
	}
	running.Add(1)
	return turn, nil
}

// End passes the turn on.
func (t Turn) End() {
	running.Add(-1)
	<-t.from
}

// IsShortage reports whether err is for a lack of descriptors or processes, or
// for a program's file that a fork elsewhere in this process briefly holds open.
func IsShortage(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) ||
		errors.Is(err, syscall.EAGAIN) || errors.Is(err, syscall.ETXTBSY)
}

// WhenRoom calls start, and again for as long as it meets a shortage that may
// pass, which others than commands can cause. If start fails, it must have run nothing.
func WhenRoom(ctx context.Context, start func() (*Process, error)) (*Process, error) {
	p, err := startInTurn(ctx, start)
	if !IsShortage(err) {
		return p, err
	}
	running.Add(-1)
	defer running.Add(1)
	deadline := time.Now().Add(patience)
	for pause := time.Millisecond; IsShortage(err); pause = min(2*pause, 100*time.Millisecond) {
		if running.Load() > 0 {
			deadline = time.Now().Add(patience)
		} else if time.Now().After(deadline) {
			break
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
		p, err = startInTurn(ctx, start)
	}
	return p, err
}

func startInTurn(ctx context.Context, start func() (*Process, error)) (*Process, error) {
	starting() <- struct{}{}
	defer func() { <-starting() }()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return start()
}
