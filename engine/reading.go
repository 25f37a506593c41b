package engine

import "go.starlark.net/starlark"

// A Reading is what came of one look by a script's top level at a file, the
// environment or the clock.
type Reading struct {
	Builtin string
	Value   starlark.Value // frozen data, or nil
	Failure *Failure
}
