package engine

import (
	"context"
	"testing"
	"time"

	"go.starlark.net/starlark"
)

func TestAVirtualClockJumpsOverWaits(t *testing.T) {
	start := time.Unix(0, 0)
	clock := NewVirtualClock(start)
	defer clock.Close()
	waitsAnHour := code(func(ctx context.Context, _ *Call) Outcome {
		if err := clock.Sleep(ctx, time.Hour); err != nil {
			return Outcome{Failure: AsFailure(err)}
		}
		return Outcome{Value: starlark.None}
	})
	// Six hours' work in two slots, and then two attempts of half an hour each, an hour apart.
	plan := planOf(t, flow(
		loop(atOnce, items("a", "b", "c", "d", "e", "f"), task("a", waitsAnHour)),
		taskOf("b", Task{Body: waitsAnHour, Timeout: time.Hour / 2, MaxRetries: 1, FixedDelay: true, RetryDelay: time.Hour}),
	))
	local := &Local{Clock: clock, NewRunner: func() Runner { return goRunner{} }, MaxParallel: 2}
	var result *Result
	local.Serve(t.Context(), func(host Host) { result = plan.Run(host, usualOptions) })
	took := clock.Now().Sub(start).Round(time.Minute)
	if took != 5*time.Hour || result.Reason != "step b failed: timed out after 30m0s" {
		t.Errorf("it took %s, and came to %q", took, result.Reason)
	}
}
