//go:build !race

package apitest_test

import (
	"context"
	"testing"
)

// Starlark allocates one frame for each call, and the engine should add next to nothing.
func TestAllocationsOfAStep(t *testing.T) {
	for _, c := range []struct {
		name, src string
		most      float64
	}{
		{"three steps", chainOf(3), 20},
		{"a chain of 1,000", chainOf(1000), 1020},
		{"100 loops of 100", loopsOf(100), 10_500},
		{"1,000 routes", readsVariable + `main = workflow([loop(route({"a": handler, "b": handler}, on = "{{item}}"), over = ["a"] * 1000)], variables = {"n": 1})`, 2100},
	} {
		prog := compile(t, c.src)
		got := testing.AllocsPerRun(20, func() {
			if _, err := prog.Run(context.Background()); err != nil {
				t.Fatal(err)
			}
		})
		if got > c.most {
			t.Errorf("%s: %v allocations, want at most %v", c.name, got, c.most)
		}
	}
}
