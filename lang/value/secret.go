package value

import (
	"fmt"

	"go.starlark.net/starlark"
)

// Secret refers to an environment variable whose text a script cannot see.
type Secret struct{ Name string }

func (s Secret) String() string        { return fmt.Sprintf("secret(%q)", s.Name) }
func (s Secret) Type() string          { return "secret" }
func (s Secret) Freeze()               {}
func (s Secret) Truth() starlark.Bool  { return true }
func (s Secret) Hash() (uint32, error) { return starlark.String(s.Name).Hash() }

// MarshalText makes a Secret that reaches a host's encoder show as masked.
func (s Secret) MarshalText() ([]byte, error) { return []byte(masked), nil }

// HoldsSecret reports whether v, which is data, is a [Secret] or holds one.
func HoldsSecret(v starlark.Value) bool {
	if hasParts(v) && checkShape(v) != nil {
		return false
	}
	return holdsSecret(v)
}

// holdsSecret is HoldsSecret for a value whose shape has been checked.
func holdsSecret(v starlark.Value) bool {
	switch v.(type) {
	case Secret:
		return true
	case *starlark.List, *starlark.Dict, *starlark.Set, starlark.Tuple, *Struct:
		for part := range parts(v) {
			if holdsSecret(part) {
				return true
			}
		}
	}
	return false
}
