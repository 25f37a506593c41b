package journal

import (
	"math/rand/v2"
	"testing"
)

func TestItemsAreCountedAsAMapWould(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var counter itemCounter
	counts := map[uint64]int{}
	for range 10_000 {
		digest := 1 + random.Uint64N(3000)<<(random.IntN(2)*32) // Many share their low bits.
		if got := counter.add(digest); got != counts[digest] {
			t.Fatalf("got %d before the item %d, want %d", got, digest, counts[digest])
		}
		counts[digest]++
	}
}
