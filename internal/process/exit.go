package process

import (
	"sync"
	"sync/atomic"
)

var (
	// unreleased has a key for each *Process that has not been closed.
	unreleased sync.Map
	exiting    atomic.Bool
)

// KillAll kills the processes of every command, and returns when they are gone.
// The caller must then exit: from here on no program starts, and no call of
// [Process.Wait] returns, so that a killed command is not taken for one that failed.
func KillAll() {
	exiting.Store(true)
	var stopping sync.WaitGroup
	for p := range unreleased.Range {
		stopping.Go(func() { p.(*Process).stop(0, nil) })
	}
	stopping.Wait()
}

// blockIfExiting never returns once KillAll has been called.
func blockIfExiting() {
	if exiting.Load() {
		select {}
	}
}
