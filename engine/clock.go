package engine

import (
	"context"
	"time"
)

// A Clock is where every wait and timeout of a local run comes from.
type Clock interface {
	Now() time.Time
	// Sleep waits for d, or returns ctx's error as soon as it has one.
	Sleep(ctx context.Context, d time.Duration) error
	// WithTimeout returns a context that ends after d, with the given cause.
	WithTimeout(ctx context.Context, d time.Duration, cause error) (context.Context, context.CancelFunc)
	// Acquire waits until it can send on slots, or reports that ctx ended first.
	Acquire(ctx context.Context, slots chan<- struct{}) bool
	// Strands reports a change in how many goroutines can make progress, apart
	// from those in Sleep or Acquire. A virtual clock moves on when none can.
	Strands(delta int)
}

// WallClock is real time.
type WallClock struct{}

func (WallClock) Now() time.Time { return time.Now() }
func (WallClock) Strands(int)    {}

func (WallClock) Sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return ctx.Err()
	}
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (WallClock) Acquire(ctx context.Context, slots chan<- struct{}) bool {
	select {
	case slots <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (WallClock) WithTimeout(
	ctx context.Context, d time.Duration, cause error,
) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, d, cause)
}
