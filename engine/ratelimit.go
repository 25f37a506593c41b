package engine

import (
	"context"
	"sync"
	"time"
)

// A RateLimit lets at most Count calls begin in any window of Per. It is safe
// for concurrent use, also by several runs.
//
// What matters is when a server sees a call, which is some time after it
// begins and before it ends. So a call holds its place until Per after it ends,
// or, if it is slow, until Per after a margin for connecting.
type RateLimit struct {
	Count int
	Per   time.Duration
	// Tokens, unless it is nil, also bounds the tokens of model requests.
	Tokens *TokenLimit `json:"-"`
	// Shared, unless it is nil, does the waiting, for a limit that other processes hold too.
	Shared func(context.Context) (done func(), err error) `json:"-"`

	mu      sync.Mutex
	places  []place // the latest Count calls, as a ring
	granted int     // how many calls have begun
	waiting int     // how many sleep in Wait
}

// A place is a call, which a server saw no earlier than begun and no later than seen.
type place struct{ begun, seen time.Time }

// Margin is how long after it begins a call is taken to reach its server, at most.
func (r *RateLimit) Margin() time.Duration { return connectMargin(r.Per) }

func connectMargin(per time.Duration) time.Duration { return min(per/2, time.Second) }

// Wait blocks until a call may begin. The caller calls done when that call ends.
func (r *RateLimit) Wait(ctx context.Context, clock Clock) (done func(), err error) {
	if r.Shared != nil {
		return r.Shared(ctx)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	// The first sleep allows for those ahead, so that waiters do not all wake for each place.
	for ahead := r.waiting; ; ahead = 0 {
		wait := r.untilFree(clock.Now(), ahead)
		if wait <= 0 && ahead == 0 {
			return r.take(clock), nil
		}
		r.waiting++
		r.mu.Unlock()
		err := clock.Sleep(ctx, wait)
		r.mu.Lock()
		r.waiting--
		if err != nil {
			return nil, err
		}
	}
}

// WaitWith blocks until a call may begin under both r and other. It takes the
// two places at one moment, since a place that is held during a second wait no
// longer spaces the calls.
func (r *RateLimit) WaitWith(ctx context.Context, clock Clock, other *RateLimit) (done func(), err error) {
	if r.Shared != nil || other.Shared != nil {
		return r.waitInTurn(ctx, clock, other)
	}
	for {
		done, wait := r.tryWith(clock, other)
		if done != nil {
			return done, nil
		}
		if err := clock.Sleep(ctx, wait); err != nil {
			return nil, err
		}
	}
}

// pairLock is held by whoever holds the locks of two limits, so that no two
// calls can take them in opposite orders.
var pairLock sync.Mutex

// tryWith takes a place under both limits, or says how long to wait for them.
func (r *RateLimit) tryWith(clock Clock, other *RateLimit) (done func(), wait time.Duration) {
	pairLock.Lock()
	defer pairLock.Unlock()
	r.mu.Lock()
	defer r.mu.Unlock()
	other.mu.Lock()
	defer other.mu.Unlock()
	now := clock.Now()
	wait = max(r.untilFree(now, 0), other.untilFree(now, 0))
	if wait > 0 {
		return nil, wait
	}
	return both(r.take(clock), other.take(clock)), 0
}

// waitInTurn is the most that can be done for limits which another process keeps.
func (r *RateLimit) waitInTurn(ctx context.Context, clock Clock, other *RateLimit) (func(), error) {
	first, err := r.Wait(ctx, clock)
	if err != nil {
		return nil, err
	}
	second, err := other.Wait(ctx, clock)
	if err != nil {
		first()
		return nil, err
	}
	return both(first, second), nil
}

func both(first, second func()) func() {
	return func() {
		first()
		second()
	}
}

// untilFree returns how long a call with so many ahead of it should wait before
// it asks again. It allows for a call that may yet end early. The caller holds mu.
func (r *RateLimit) untilFree(now time.Time, ahead int) time.Duration {
	if len(r.places) < r.Count {
		return 0
	}
	held := r.places[(r.granted+ahead)%r.Count]
	windows := 1 + ahead/r.Count
	if wait := held.begun.Add(r.Per * time.Duration(windows)).Sub(now); wait > 0 {
		return wait
	}
	return held.seen.Add(r.Per).Sub(now)
}

// take gives the next place to a call that begins now. The caller holds mu.
func (r *RateLimit) take(clock Clock) (done func()) {
	ticket := r.granted
	r.granted++
	if len(r.places) < r.Count {
		r.places = append(r.places, place{})
	}
	now := clock.Now()
	r.places[ticket%r.Count] = place{begun: now, seen: now.Add(r.Margin())}
	return func() { r.end(ticket, clock) }
}

// end notes that a call has reached its server, if it still holds its place.
func (r *RateLimit) end(ticket int, clock Clock) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := clock.Now()
	held := &r.places[ticket%r.Count]
	if r.granted <= ticket+r.Count && now.Before(held.seen) {
		held.seen = now
	}
}
