package agent

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/stdlib/model"
)

const (
	// Each refusal adds one to the strain, and each success takes relief off. At
	// mostStrain the server counts as full, so a stray refusal changes nothing.
	relief     = 0.1
	mostStrain = 5
	// Refusals at under half a pace that the server has borne are hardly the pace's
	// doing. A success then takes this much off, or they would slow it without end.
	greatRelief = 0.5

	// A new pace is this share of what the server has been admitting. From there it
	// grows by a share for each request and for each second, to find more room.
	caution          = 0.95
	growthPerRequest = 0.001
	growthPerSecond  = 0.02

	// While the server is full, single requests try it after pauses that grow.
	shortestPause = 25 * time.Millisecond
	longestPause  = 5 * time.Second

	// memory is how long a pace is kept after the server was last full.
	memory = 2 * time.Minute
	// patience is how long refusals spend no retries, if nothing succeeds.
	patience = 10 * time.Minute
)

// A pacer finds the pace that one model's server takes, for all workers.
//
// It lets requests through freely until the server is full. Then it stops all but
// one at a time, until the server admits again. That ends a cycle. The requests
// that were admitted in it, over its length, are the server's rate, whether that
// counts by the second or by the minute. The next cycle spaces requests evenly at
// a little less. Beside this, it waits whenever the headers say that nothing is left.
type pacer struct {
	turn chan struct{} // held by the one request that waits for its time

	mu   sync.Mutex
	next time.Time // the earliest time for a request
	rate float64   // requests a second at the start of the cycle; zero for any number
	best float64   // the highest rate that the server has borne over a paced cycle

	cycle    int
	began    time.Time
	admitted int // the cycle's requests that have not been refused
	strain   float64

	pause    time.Duration // zero unless the server is full
	probedAt time.Time     // when a request tried the full server, unless that was refused

	requests, tokens allowance

	// The refusals since the last success began at refusedSince, and last until refusedUntil.
	refusedSince, refusedUntil time.Time
}

// A ticket is the pacer's leave for one request.
type ticket struct {
	cycle int
	// requests and tokens are the totals that have had leave, with this one.
	requests, tokens int
}

func newPacer() *pacer { return &pacer{turn: make(chan struct{}, 1)} }

// wait blocks until a request of about so many tokens may be sent.
func (p *pacer) wait(ctx context.Context, clock engine.Clock, tokens int) (ticket, error) {
	if !clock.Acquire(ctx, p.turn) {
		return ticket{}, ctx.Err()
	}
	defer func() { <-p.turn }()
	for {
		granted, wait := p.grant(clock.Now(), tokens)
		if wait <= 0 {
			return granted, nil
		}
		// A reply that comes meanwhile may tell of more room.
		if err := clock.Sleep(ctx, min(wait, time.Second)); err != nil {
			return ticket{}, err
		}
	}
}

// grant returns a ticket, or else how long to wait for one.
func (p *pacer) grant(now time.Time, tokens int) (ticket, time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	wait := max(p.next.Sub(now), p.requests.wait(now, 1), p.tokens.wait(now, tokens))
	if wait > 0 {
		return ticket{}, wait
	}
	if !p.probedAt.IsZero() { // The probe has had its pause in which to be refused.
		p.reopen()
	}
	if p.pause > 0 {
		p.cycle++
		p.probedAt = now
		p.next = now.Add(p.pause)
	} else {
		p.space(now)
	}
	p.requests.taken++
	p.tokens.taken += tokens
	return ticket{cycle: p.cycle, requests: p.requests.taken, tokens: p.tokens.taken}, 0
}

// space counts a request to a server that is not full, and sets the time of the next.
func (p *pacer) space(now time.Time) {
	if now.Sub(p.began) > memory {
		p.cycle++
		p.best = 0
		p.beginCycle(now, 0)
	}
	p.admitted++
	if p.rate == 0 {
		return
	}
	// A timer that fires late must not slow the pace, but idle time is not saved up.
	const lateness = 10 * time.Millisecond
	if now.Sub(p.next) > lateness {
		p.next = now.Add(-lateness)
	}
	p.next = p.next.Add(time.Duration(float64(time.Second) / p.rateAt(now)))
}

func (p *pacer) rateAt(now time.Time) float64 {
	const most = 10 // keeps the result finite
	growth := growthPerRequest*float64(p.admitted) + growthPerSecond*now.Sub(p.began).Seconds()
	return p.rate * math.Exp(min(growth, most))
}

// reopen ends a cycle, now that a probe has been admitted.
func (p *pacer) reopen() {
	measured := float64(max(p.admitted, 1)) / p.probedAt.Sub(p.began).Seconds()
	rate := caution * measured
	// A short cycle says little, so it may only halve the pace.
	const fairSample = 20
	if p.admitted < fairSample {
		rate = max(rate, p.rate/2)
	} else if p.rate > 0 {
		p.best = max(p.best, measured)
	}
	p.beginCycle(p.probedAt, rate)
	p.admitted = 1
}

func (p *pacer) beginCycle(at time.Time, rate float64) {
	p.began = at
	p.rate = rate
	p.admitted = 0
	p.strain = 0
	p.pause = 0
	p.probedAt = time.Time{}
}

// succeeded notes a reply.
func (p *pacer) succeeded(now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.rateAt(now) < p.best/2 {
		p.strain = max(p.strain-greatRelief, 0)
	} else {
		p.strain = max(p.strain-relief, 0)
	}
	p.refusedUntil = time.Time{}
}

// refused notes a 429, which took so long to come, and perhaps asked for a wait.
func (p *pacer) refused(t ticket, now time.Time, took, retryAfter time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if now.Sub(p.refusedUntil) > patience {
		p.refusedSince = now
	}
	p.refusedUntil = now.Add(retryAfter)

	// Retry-After cannot say less than a second, so only more than that stops every worker.
	if retryAfter > time.Second {
		p.holdUntil(now.Add(retryAfter))
	}
	switch {
	case t.cycle != p.cycle: // The pace has changed since.
	case !p.probedAt.IsZero():
		p.probedAt = time.Time{}
		p.pause = min(p.pause*3/2, longestPause)
	default:
		p.admitted--
		p.strain++
		if p.strain >= mostStrain && p.pause == 0 {
			p.pause = min(max(shortestPause, 2*took), longestPause)
			p.holdUntil(now.Add(p.pause))
		}
	}
}

func (p *pacer) holdUntil(at time.Time) {
	if at.After(p.next) {
		p.next = at
	}
}

// hopeless reports whether the server has refused for too long, with no success.
func (p *pacer) hopeless(now time.Time) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return !p.refusedUntil.IsZero() && now.Sub(p.refusedSince) >= patience
}

// told notes what a reply's headers said of the time when its request was sent.
func (p *pacer) told(t ticket, sent time.Time, reply *model.Reply) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.requests.update(t.requests, sent, reply.RequestsLeft)
	p.tokens.update(t.tokens, sent, reply.TokensLeft)
}

// An allowance follows one limit that a server states in its headers.
type allowance struct {
	taken int // by all requests so far
	asOf  int // what was taken when the server last told
	// Until the reset, taken may rise to most. Then there is the whole limit again.
	most, limit int
	reset       time.Time
}

func (a *allowance) update(takenThen int, sent time.Time, told model.Allowance) {
	if told.Reset == 0 || takenThen < a.asOf {
		return
	}
	a.asOf = takenThen
	a.most = takenThen + told.Remaining
	a.limit = told.Limit
	// A daily limit comes back bit by bit, so it is worth asking long before its reset.
	a.reset = sent.Add(min(told.Reset, time.Minute))
}

// wait returns how long it is until so much may be taken.
func (a *allowance) wait(now time.Time, amount int) time.Duration {
	if now.Before(a.reset) {
		if a.taken+amount > a.most {
			return a.reset.Sub(now)
		}
	} else if a.limit > 0 {
		// This guess holds until a reply tells more, or for a second.
		a.asOf = a.taken + 1
		a.most = a.taken + a.limit
		a.limit = 0
		a.reset = now.Add(time.Second)
	}
	return 0
}
