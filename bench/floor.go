package main

import (
	"sync"
	"sync/atomic"
	"time"

	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"
	"go.starlark.net/syntax"
)

// bareHandler returns what calls the handler with no engine, and gives its value.
func bareHandler() func(*starlark.Thread) int {
	predeclared := starlark.StringDict{"workflow": starlark.None, "task": starlark.None}
	options := &syntax.FileOptions{Recursion: true}
	fn := must(starlark.ExecFileOptions(options, new(starlark.Thread), "bare.star", handler, predeclared))["handler"]
	variables := starlark.NewDict(1)
	check(variables.SetKey(starlark.String("n"), starlark.MakeInt(1)))
	args := starlark.Tuple{
		starlarkstruct.FromStringDict(starlarkstruct.Default, starlark.StringDict{"variables": variables}),
	}
	args.Freeze()
	return func(thread *starlark.Thread) int {
		n, _ := must(starlark.Call(thread, fn, args, nil)).(starlark.Int).Int64()
		return int(n)
	}
}

func bareCalls(calls int) func() job {
	return func() job {
		call := bareHandler()
		thread := new(starlark.Thread)
		return counted(func() (done int) {
			for range calls {
				done += call(thread)
			}
			return done
		})
	}
}

// barePool has each worker draw indexes from a counter, and store its outputs.
func barePool(calls int) func() job {
	return func() job {
		call := bareHandler()
		return counted(func() int {
			outputs := make([]int, calls)
			var next atomic.Int64
			var pool sync.WaitGroup
			for range workers {
				pool.Go(func() {
					thread := new(starlark.Thread)
					for i := next.Add(1) - 1; i < int64(calls); i = next.Add(1) - 1 {
						outputs[i] = call(thread)
					}
				})
			}
			pool.Wait()
			return sum(outputs)
		})
	}
}

func bareWaits(waits int) func() job {
	return func() job {
		call := bareHandler()
		return counted(func() int {
			outputs := make([]int, waits)
			var all sync.WaitGroup
			for i := range outputs {
				all.Go(func() {
					time.Sleep(wait)
					outputs[i] = call(new(starlark.Thread))
				})
			}
			all.Wait()
			return sum(outputs)
		})
	}
}

func sum(numbers []int) (total int) {
	for _, n := range numbers {
		total += n
	}
	return total
}
