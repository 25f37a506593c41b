package engine

import (
	"context"
	"runtime"
	"sync"
)

// A localFork starts a few workers at a time, each when an earlier one has begun
// and there is still work. Quick branches thus use about a goroutine for each
// core, and slow ones as many as the limit allows.
type localFork struct {
	parent    *localHost
	newWorker func() Worker
	limit     int
	ended     sync.WaitGroup

	// ctx is every worker's, unless the one that halts the others has to go on
	// in the middle of its branch. Then it is nil.
	ctx    context.Context
	cancel context.CancelFunc

	mu       patientMutex // held during Take
	active   int
	starting int // workers that have been started and have not yet asked for a branch

	haltLock sync.Mutex // apart from mu, which a slow stream can hold
	halted   bool
	workers  []*localHost // those with a context of their own
}

// A patientMutex lets its holder keep it for many turns. Where branches take less
// time than handing the fork's state from core to core, one worker at a time is
// the fastest way through them.
type patientMutex struct{ sync.Mutex }

func (m *patientMutex) lockPatiently() {
	const tries, pause = 4, 40_000
	for range tries {
		if m.TryLock() {
			return
		}
		for range pause { // some ten microseconds, in which the lock's memory is left alone
		}
	}
	m.Lock()
}

func (h *localHost) Fork(at Path, limit int, newWorker func() Worker) {
	f := &localFork{parent: h, newWorker: newWorker, limit: limit, active: 1, starting: 1}
	if at.Step.Fork.OnFailure != FailFast {
		f.ctx, f.cancel = context.WithCancel(h.ctx)
		defer f.cancel()
	}
	f.ended.Add(1)
	f.work(h.runner)
	f.ended.Wait()
}

// seasoned is how many branches a worker runs before it may spin for the lock.
// Where each worker has only a few, they are slow ones, and others need the core.
const seasoned = 8

// work is one worker. The first runs on the forking goroutine, with its runner.
func (f *localFork) work(borrowed Runner) {
	h, w := f.newHost(borrowed), f.newWorker()
	defer func() {
		if h.runner != borrowed {
			h.runner.Close()
		}
		if h.cancel != nil {
			h.cancel()
		}
		f.ended.Done()
	}()
	f.mu.Lock()
	f.starting--
	for turns := 0; f.take(w); turns++ {
		if h.runner == nil {
			h.runner = h.NewRunner()
		}
		if w.Run(h); turns < seasoned {
			f.mu.Lock()
		} else {
			f.mu.lockPatiently()
		}
	}
}

// reserveStack grows a new goroutine's stack, while it is empty and cheap to copy,
// to the 8 KB that a call of Starlark needs.
//
//go:noinline
func reserveStack() {
	var room [4 << 10]byte
	runtime.KeepAlive(&room)
}

// take claims a branch for w, unlocks mu, and starts more workers if they are needed.
func (f *localFork) take(w Worker) bool {
	index, more := w.Take()
	if index < 0 {
		// The last worker's place on the clock passes to the forking strand.
		if f.active--; f.active > 0 {
			f.parent.Clock.Strands(-1)
		}
		f.mu.Unlock()
		return false
	}
	// A long queue of new workers keeps every core busy starting them.
	const perStarting = 8
	wanted := 0
	if more {
		wanted = max(min(1+f.active/perStarting-f.starting, f.limit-f.active, 2), 0)
		f.active, f.starting = f.active+wanted, f.starting+wanted
	}
	f.mu.Unlock()
	for range wanted {
		f.parent.Clock.Strands(1)
		f.ended.Add(1)
		go func() {
			reserveStack()
			f.work(nil)
		}()
	}
	return true
}

func (f *localFork) newHost(runner Runner) *localHost {
	h := &localHost{Local: f.parent.Local, ctx: f.ctx, runner: runner, fork: f}
	if f.ctx != nil {
		return h
	}
	h.ctx, h.cancel = context.WithCancel(f.parent.ctx)
	f.haltLock.Lock()
	defer f.haltLock.Unlock()
	if f.workers = append(f.workers, h); f.halted {
		h.cancel()
	}
	return h
}

func (h *localHost) HaltOthers() (first bool) {
	f := h.fork
	f.haltLock.Lock()
	defer f.haltLock.Unlock()
	if f.halted {
		return false
	}
	if f.halted = true; f.ctx != nil {
		f.cancel()
	}
	for _, other := range f.workers {
		if other != h {
			other.cancel()
		}
	}
	return true
}
