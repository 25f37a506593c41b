// Package expr parses and evaluates templates, conditions and route keys.
//
// Parsing never sees data, and evaluation never parses, so no value can act as
// syntax. Everything parsed here is immutable and safe for concurrent use.
package expr

import (
	"fmt"
	"strconv"

	"go.starlark.net/starlark"
)

// Vars supplies the values of names.
type Vars interface {
	// Lookup returns nil for a name that is not set.
	Lookup(name string) (starlark.Value, error)
	// Names is called only to suggest a name in an error.
	Names() []string
}

// Ref is one use of a name.
type Ref struct {
	Name string
	// Optional is set where an unset name need not be an error: it has a
	// default, or lies in a part of a condition that may be skipped.
	Optional bool
}

const (
	maxSource   = 64 << 10 // one condition or placeholder
	maxNesting  = 100
	maxRendered = 1 << 30
)

// brief quotes the start of a text for a message.
func brief(text string) string {
	if short := fmt.Sprintf("%.60s", text); short != text {
		return strconv.Quote(short + "…")
	}
	return strconv.Quote(text)
}
