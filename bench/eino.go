package main

import (
	"context"
	"strconv"
	"time"

	"github.com/cloudwego/eino/compose"
)

// Eino's steps are Go functions that add one to a count.

func einoStep(wait time.Duration) *compose.Lambda {
	return compose.InvokableLambda(func(_ context.Context, done int) (int, error) {
		time.Sleep(wait)
		return done + 1, nil
	})
}

func einoJob(chain *compose.Chain[int, int]) job {
	runnable := must(chain.Compile(context.Background()))
	return counted(func() int { return must(runnable.Invoke(context.Background(), 0)) })
}

func einoChain(steps int) func() job {
	return func() job {
		chain := compose.NewChain[int, int]()
		for range steps {
			chain.AppendLambda(einoStep(0))
		}
		return einoJob(chain)
	}
}

// einoLoop is a graph with a cycle, which is eino's loop. It goes round until the count is a multiple of total.
func einoLoop(
	rounds, total int,
	addBody func(*compose.Graph[int, int]) error,
) (*compose.Graph[int, int], compose.GraphAddNodeOpt) {
	graph := compose.NewGraph[int, int]()
	check(addBody(graph))
	check(graph.AddEdge(compose.START, "body"))
	check(graph.AddBranch("body", compose.NewGraphBranch(func(_ context.Context, done int) (string, error) {
		if done%total == 0 {
			return compose.END, nil
		}
		return "body", nil
	}, map[string]bool{"body": true, compose.END: true})))
	return graph, compose.WithGraphCompileOptions(compose.WithMaxRunSteps(rounds + 1))
}

func einoLoops(side int) func() job {
	return func() job {
		inner, bound := einoLoop(
			side,
			side,
			func(g *compose.Graph[int, int]) error { return g.AddLambdaNode("body", einoStep(0)) },
		)
		outer, bound := einoLoop(
			side,
			side*side,
			func(g *compose.Graph[int, int]) error { return g.AddGraphNode("body", inner, bound) },
		)
		return einoJob(compose.NewChain[int, int]().AppendGraph(outer, bound))
	}
}

func einoRoute(items int, keys ...string) func() job {
	return func() job {
		branch := compose.NewChainBranch(
			func(_ context.Context, done int) (string, error) { return keys[done%len(keys)], nil },
		)
		for _, key := range keys {
			branch.AddLambda(key, einoStep(0))
		}
		route := must(compose.NewChain[int, int]().AppendBranch(branch).Compile(context.Background()))
		return counted(func() (done int) {
			for range items {
				done = must(route.Invoke(context.Background(), done))
			}
			return done
		})
	}
}

// einoFanOut starts every branch at once: eino has no bound on workers.
func einoFanOut(branches int, wait time.Duration) func() job {
	return func() job {
		parallel := compose.NewParallel()
		for i := range branches {
			parallel.AddLambda(strconv.Itoa(i), einoStep(wait))
		}
		count := compose.InvokableLambda(
			func(_ context.Context, outputs map[string]any) (int, error) { return len(outputs), nil },
		)
		return einoJob(compose.NewChain[int, int]().AppendParallel(parallel).AppendLambda(count))
	}
}
