package server

import (
	"context"
	"runtime"
	"testing"

	"github.com/starflow-lang/starflow"
)

// BenchmarkStartAndWait compares a request for a run with the recorded run alone.
func BenchmarkStartAndWait(b *testing.B) {
	const script = `main = workflow([lambda ctx: 1, lambda ctx: 2, lambda ctx: 3])`
	s := newSite(b, map[string]string{"flow.star": script})
	s.config.Notify = nil
	s.begin(New)
	b.Run("request", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			same(b, s.send(newRequest("POST /api/runs?wait=30s", `{"workflow": "flow"}`)).Code, 201)
		}
	})
	b.Run("16 requests at once", func(b *testing.B) {
		b.ReportAllocs()
		b.SetParallelism(max(1, 16/runtime.GOMAXPROCS(0)))
		b.RunParallel(func(turns *testing.PB) {
			for turns.Next() {
				same(b, s.send(newRequest("POST /api/runs?wait=30s", `{"workflow": "flow"}`)).Code, 201)
			}
		})
	})
	b.Run("run", func(b *testing.B) {
		program, err := starflow.Compile("flow.star", script, starflow.WithStore(s.store))
		if err != nil {
			b.Fatal(err)
		}
		defer program.Close()
		b.ReportAllocs()
		for b.Loop() {
			_, err := program.Run(context.Background())
			same(b, err, nil)
		}
	})
}
