package engine

import (
	"context"
	"slices"
	"sync"
	"time"
)

// A VirtualClock stands still while any strand can make progress, and otherwise
// jumps to the end of the earliest wait. It starts with one strand.
//
// Code that computes or polls without ever waiting would stop it for good, so
// after a second with no jump it runs at the speed of real time until the next.
type VirtualClock struct {
	mu       sync.Mutex
	now      time.Time
	running  int       // strands that are not blocked
	alarms   []*alarm  // latest first
	waiters  []*waiter // in order of arrival
	lastJump time.Time // in real time

	stop, stopped chan struct{}
}

// An alarm ends a sleep or a timeout. ring is called with the clock locked.
type alarm struct {
	at   time.Time
	ring func()
}

// A waiter is a strand that waits for ctx to end, or for ready to hold.
type waiter struct {
	ctx   context.Context
	ready func() bool // called with the clock locked, and never again once it holds
	woken chan bool   // whether ready held
}

// NewVirtualClock returns a clock that reads start. Call Close when done with it.
func NewVirtualClock(start time.Time) *VirtualClock {
	c := &VirtualClock{
		now:      start.Round(0),
		running:  1,
		lastJump: time.Now(),
		stop:     make(chan struct{}),
		stopped:  make(chan struct{}),
	}
	go c.followRealTime()
	return c
}

// Close ends the clock's goroutine.
func (c *VirtualClock) Close() {
	close(c.stop)
	<-c.stopped
}

func (c *VirtualClock) followRealTime() {
	const patience = time.Second
	const tick = 10 * time.Millisecond
	defer close(c.stopped)
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		select {
		case <-c.stop:
			return
		case <-ticker.C:
		}
		c.mu.Lock()
		if time.Since(c.lastJump) > patience {
			c.moveTo(c.now.Add(tick))
			c.wake()
		}
		c.mu.Unlock()
	}
}

func (c *VirtualClock) Now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.now
}

func (c *VirtualClock) Strands(delta int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.running += delta
	c.settle()
}

func (c *VirtualClock) Sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return ctx.Err()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	rung := false
	wakeUp := c.set(d, func() { rung = true })
	defer c.unset(wakeUp)
	c.block(ctx, func() bool { return rung })
	return ctx.Err()
}

func (c *VirtualClock) Acquire(ctx context.Context, slots chan<- struct{}) bool {
	take := func() bool {
		select {
		case slots <- struct{}{}:
			return true
		default:
			return false
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return take() || c.block(ctx, take)
}

func (c *VirtualClock) WithTimeout(
	ctx context.Context, d time.Duration, cause error,
) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	c.mu.Lock()
	defer c.mu.Unlock()
	timeout := c.set(d, func() { cancel(cause) })
	return ctx, func() {
		cancel(nil)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.unset(timeout)
	}
}

// position returns where in c.alarms those that ring at a time begin.
func (c *VirtualClock) position(at time.Time) int {
	i, _ := slices.BinarySearchFunc(c.alarms, at, func(a *alarm, at time.Time) int { return at.Compare(a.at) })
	return i
}

func (c *VirtualClock) set(after time.Duration, ring func()) *alarm {
	a := &alarm{c.now.Add(after), ring}
	c.alarms = slices.Insert(c.alarms, c.position(a.at), a)
	return a
}

func (c *VirtualClock) unset(a *alarm) {
	from := c.position(a.at)
	if i := slices.Index(c.alarms[from:], a); i >= 0 {
		c.alarms = slices.Delete(c.alarms, from+i, from+i+1)
	}
}

// block unlocks the clock until ready holds, which it reports, or until ctx ends.
func (c *VirtualClock) block(ctx context.Context, ready func() bool) (held bool) {
	p := &waiter{ctx, ready, make(chan bool, 1)}
	c.waiters = append(c.waiters, p)
	c.running--
	c.settle()
	c.mu.Unlock()
	select {
	case held = <-p.woken:
		c.mu.Lock()
		return held
	case <-ctx.Done():
		c.mu.Lock()
		if len(p.woken) == 0 {
			c.wake()
		}
		return <-p.woken
	}
}

// settle jumps from alarm to alarm until some strand can go on. A strand whose
// context has ended is one, even if it has not noticed yet.
func (c *VirtualClock) settle() {
	for c.running == 0 {
		c.wake()
		if c.running > 0 || len(c.alarms) == 0 {
			return
		}
		c.lastJump = time.Now()
		c.moveTo(c.alarms[len(c.alarms)-1].at)
	}
}

func (c *VirtualClock) moveTo(now time.Time) {
	c.now = now
	due := c.position(now)
	for _, a := range slices.Backward(c.alarms[due:]) {
		a.ring()
	}
	c.alarms = slices.Delete(c.alarms, due, len(c.alarms))
}

// wake lets each blocked strand that can go on do so.
func (c *VirtualClock) wake() {
	c.waiters = slices.DeleteFunc(c.waiters, func(p *waiter) bool {
		cancelled := p.ctx.Err() != nil
		if !cancelled && !p.ready() {
			return false
		}
		c.running++
		p.woken <- !cancelled
		return true
	})
}
