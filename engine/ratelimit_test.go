package engine

import (
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestCallsUnderTwoLimitsKeepToBoth(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limits := []*RateLimit{{Count: 1, Per: time.Second}, {Count: 4, Per: 10 * time.Second}}
		var mu sync.Mutex
		var begun []time.Time
		var all sync.WaitGroup
		for i := range 30 {
			all.Go(func() {
				done, err := limits[i%2].WaitWith(t.Context(), WallClock{}, limits[1-i%2])
				if err != nil {
					t.Error(err)
					return
				}
				defer done()
				mu.Lock()
				defer mu.Unlock()
				begun = append(begun, time.Now())
			})
		}
		all.Wait()
		slices.SortFunc(begun, time.Time.Compare)
		for _, limit := range limits {
			for i := range begun[limit.Count:] {
				if took := begun[i+limit.Count].Sub(begun[i]); took < limit.Per {
					t.Fatalf("%d calls began in %s, and the limit is %d in %s", limit.Count+1, took, limit.Count, limit.Per)
				}
			}
		}
		if took := begun[29].Sub(begun[0]); took != 71*time.Second {
			t.Errorf("the last call began after %s, want 1m11s", took)
		}
	})
}
