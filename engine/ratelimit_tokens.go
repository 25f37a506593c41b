package engine

import (
	"context"
	"sync"
	"time"
)

// A TokenLimit bounds the tokens of the model requests that begin in any window
// of time. A request reserves an estimate, and settles it when its reply has come.
// It is safe for concurrent use, within one process.
type TokenLimit struct {
	Tokens int
	per    time.Duration
	turn   chan struct{} // held by the one request that waits for room

	mu   sync.Mutex
	held []*Reservation
	used int // the sum of held
	// excess is by how much requests have lately passed their prompts' estimates.
	excess int
}

// NewTokenLimit returns a limit of so many tokens in each window of per.
func NewTokenLimit(tokens int, per time.Duration) *TokenLimit {
	const firstGuess = 500
	return &TokenLimit{Tokens: tokens, per: per, turn: make(chan struct{}, 1), excess: firstGuess}
}

// A Reservation is one request's share of a [TokenLimit].
type Reservation struct {
	limit          *TokenLimit
	prompt, tokens int
	expires        time.Time // zero until the request is sent
}

// Reserve waits until there is room for a request whose prompt has about so many
// tokens, and whose reply has at most maxReply, if that is not zero. A request that
// is larger than the limit goes alone. The caller must settle the reservation.
func (l *TokenLimit) Reserve(ctx context.Context, clock Clock, prompt, maxReply int) (*Reservation, error) {
	if !clock.Acquire(ctx, l.turn) {
		return nil, ctx.Err()
	}
	defer func() { <-l.turn }()
	for {
		if reserved := l.tryReserve(clock.Now(), prompt, maxReply); reserved != nil {
			return reserved, nil
		}
		// Any reply may make room, so the wait is not known beforehand.
		if err := clock.Sleep(ctx, min(l.per/100, time.Second)); err != nil {
			return nil, err
		}
	}
}

func (l *TokenLimit) tryReserve(now time.Time, prompt, maxReply int) *Reservation {
	l.mu.Lock()
	defer l.mu.Unlock()
	tokens := prompt + max(l.excess, maxReply)
	for len(l.held) > 0 && l.held[0].expired(now) {
		l.used -= l.held[0].tokens
		l.held = l.held[1:]
	}
	if l.used > 0 && l.used+tokens > l.Tokens {
		return nil
	}
	reserved := &Reservation{limit: l, prompt: prompt, tokens: tokens}
	l.held = append(l.held, reserved)
	l.used += tokens
	return reserved
}

func (r *Reservation) expired(now time.Time) bool {
	return !r.expires.IsZero() && !now.Before(r.expires)
}

// Send says that the request begins now. Like a call under a [RateLimit], it holds
// its tokens for a window after it has surely reached its server.
func (r *Reservation) Send(now time.Time) {
	l := r.limit
	l.mu.Lock()
	defer l.mu.Unlock()
	r.expires = now.Add(connectMargin(l.per) + l.per)
}

// Settle replaces the estimate with the tokens that the request took. A negative
// count says that they are not known, and leaves the estimate.
func (r *Reservation) Settle(now time.Time, tokens int) {
	l := r.limit
	l.mu.Lock()
	defer l.mu.Unlock()
	if tokens > 0 {
		// The guess rises at once and sinks slowly, since too low a one passes the limit.
		excess := max(tokens-r.prompt, 0)
		l.excess = max(excess, (3*l.excess+excess)/4)
	}
	if tokens >= 0 && !r.expired(now) {
		l.used += tokens - r.tokens
		r.tokens = tokens
	}
	if r.expires.IsZero() {
		r.expires = now
	} else if now.Add(l.per).Before(r.expires) {
		r.expires = now.Add(l.per)
	}
}
