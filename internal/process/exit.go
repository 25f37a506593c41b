package process

import (
	"sync"
	"sync/atomic"
)

var (
	// unreleased has a key for each *Group that has run a program and has not been released.
	unreleased sync.Map
	exiting    atomic.Bool
)

// KillAll kills the processes of every group, and returns when they are gone.
// The caller must then exit: from here on no program starts, and no call of
// [Group.Run] returns, so that a killed command is not taken for one that failed.
func KillAll() {
	exiting.Store(true)
	var stopping sync.WaitGroup
	for group := range unreleased.Range {
		stopping.Go(func() { group.(*Group).stop(0, nil) })
	}
	stopping.Wait()
}

// blockIfExiting never returns once KillAll has been called.
func blockIfExiting() {
	if exiting.Load() {
		select {}
	}
}
