// Package builtins gives scripts task, loop, parallel, route, when and the
// rest. They check their arguments, build the engine's nodes, and adapt Starlark
// functions to the engine's calls. They hold no policy.
package builtins

import (
	"slices"
	"sync"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/stdlib/mcp"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/stdlib"
)

// Globals returns every name that a script has without load. The table is
// shared: clone it before adding to it.
var Globals = sync.OnceValue(func() starlark.StringDict {
	globals := stdlib.Globals()
	globals["MAX_NESTING_DEPTH"] = starlark.MakeInt(engine.MaxNesting)
	others := []*script.Builtin{
		stepResultFunc(), failFunc(), catchFunc(), paramFunc(), mentionsFunc(),
		agentFunc(), embedFunc(), rateLimitFunc(), mcp.Func(),
		scheduleFunc(), webhookFunc(),
	}
	for _, builtin := range append(stepFuncs(), others...) {
		globals[builtin.Name()] = builtin
	}
	return globals
})

// stepFuncs lists the builtins that return a step.
func stepFuncs() []*script.Builtin {
	return append(patternFuncs(), workflowFunc(), taskFunc(), approvalFunc(), askFunc(), waitForFunc(), sleepFunc())
}

var stepFuncNames = sync.OnceValue(func() (names []string) {
	for _, builtin := range stepFuncs() {
		names = append(names, builtin.Name())
	}
	return names
})

// MakesStep reports whether the builtin of that name returns a step.
func MakesStep(name string) bool { return slices.Contains(stepFuncNames(), name) }

func optional(name, help string) script.Param { return script.Optional(name, starlark.None, help) }

func nameParam() script.Param { return optional("name", "Names the pattern in paths and drawings.") }

// immutable supplies what every value of this package has in common.
type immutable struct{}

func (immutable) Freeze()              {}
func (immutable) Truth() starlark.Bool { return true }

// Hash is constant: these values are equal only to themselves.
func (immutable) Hash() (uint32, error) { return 1, nil }
