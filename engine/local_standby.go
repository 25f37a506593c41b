package engine

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// A branch that would end as waiting stands by while others keep the process busy,
// so that a long command does not hold up the wait beside it. It has a goroutine,
// and no place among its fork's workers.

const (
	mostStandingBy = 1000
	// standByCheck is how often a branch that stands by asks whether its wait is over.
	standByCheck = 200 * time.Millisecond
)

// A Stander is a [Host] whose branches can stand by.
type Stander interface {
	// StandByUntil reports true once isOver does. It reports false once no other
	// branch is at work, and if the strand is cancelled, suspended or cannot stand by.
	StandByUntil(isOver func() bool) bool
}

// A crew is all the goroutines within an outermost concurrent fork.
type crew struct {
	atWork atomic.Int64

	mu       sync.Mutex
	standing map[*localHost]context.CancelFunc
}

func (f *localFork) joinCrew() {
	if outer := f.parent.fork; outer != nil {
		f.crew = outer.crew
		return
	}
	f.crew = &f.ownCrew
	f.crew.atWork.Store(1)
}

// rest takes the caller out of those at work. The last one dismisses all who stand by.
func (c *crew) rest() {
	if c.atWork.Add(-1) > 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, dismiss := range c.standing {
		dismiss()
	}
}

// enlist reports whether there is room for another to stand by.
func (c *crew) enlist(h *localHost, dismiss context.CancelFunc) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.standing) >= mostStandingBy {
		return false
	}
	if c.standing == nil {
		c.standing = map[*localHost]context.CancelFunc{}
	}
	c.standing[h] = dismiss
	return true
}

func (c *crew) backToWork(h *localHost) {
	c.atWork.Add(1)
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.standing, h)
}

// mayStandBy is false where that would use up a timeout, or a place in an outer fork that a branch needs.
func (h *localHost) mayStandBy() bool {
	if h.fork == nil || h.isTimed {
		return false
	}
	for outer := h.fork.parent.fork; outer != nil; outer = outer.parent.fork {
		if outer.isCrowded.Load() {
			return false
		}
	}
	return true
}

// noteCrowding writes only a change, since it is called for every branch.
func (f *localFork) noteCrowding(isCrowded bool) {
	if isCrowded != f.isCrowded.Load() {
		f.isCrowded.Store(isCrowded)
	}
}

// StandByUntil implements [Stander].
func (h *localHost) StandByUntil(isOver func() bool) (over bool) {
	if !h.mayStandBy() {
		return false
	}
	ctx, done := h.untilSuspended()
	defer done()
	ctx, dismiss := context.WithCancel(ctx)
	defer dismiss()
	crew := h.fork.crew
	if !crew.enlist(h, dismiss) {
		return false
	}
	h.fork.leavePlace()
	crew.rest()
	for !over && h.mayStandBy() && h.Clock.Sleep(ctx, standByCheck) == nil {
		over = isOver()
	}
	crew.backToWork(h)
	h.fork.regainPlace()
	return over && !h.Cancelled() && !h.isSuspended()
}
