package value

import (
	"fmt"
	"slices"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// Struct is an immutable record whose fields keep their order. Unlike
// starlarkstruct's, it can be printed when a field leads back to it.
type Struct struct{ fields []Entry }

// NewStruct returns a struct that owns fields, whose keys must differ.
func NewStruct(fields ...Entry) *Struct { return &Struct{fields} }

// Fields returns the fields in order. The caller must not change them.
func (s *Struct) Fields() []Entry { return s.fields }

func (s *Struct) Type() string         { return "struct" }
func (s *Struct) Truth() starlark.Bool { return true }
func (s *Struct) Freeze()              { Freeze(s) }

func (s *Struct) Hash() (uint32, error) { return 0, fmt.Errorf("unhashable type: struct") }

func (s *Struct) Attr(name string) (starlark.Value, error) {
	for _, f := range s.fields {
		if f.Key == name {
			return f.Value, nil
		}
	}
	return nil, nil
}

func (s *Struct) AttrNames() []string {
	names := make([]string, len(s.fields))
	for i, f := range s.fields {
		names[i] = f.Key
	}
	slices.Sort(names)
	return names
}

func (s *Struct) String() string {
	var b strings.Builder
	b.WriteString("struct(")
	for i, f := range s.fields {
		if i > 0 {
			b.WriteString(", ")
		}
		b.WriteString(f.Key + " = ")
		if checkShape(f.Value) == nil {
			b.WriteString(f.Value.String())
		} else {
			b.WriteString("...")
		}
	}
	return b.String() + ")"
}

// CompareSameType implements == and !=. The order of the fields does not matter.
func (s *Struct) CompareSameType(op syntax.Token, other starlark.Value, depth int) (bool, error) {
	if op != syntax.EQL && op != syntax.NEQ {
		return false, fmt.Errorf("struct %s struct not implemented", op)
	}
	equal, err := s.equal(other.(*Struct), depth)
	if err != nil {
		return false, err
	}
	return equal == (op == syntax.EQL), nil
}

func (s *Struct) equal(other *Struct, depth int) (bool, error) {
	if len(s.fields) != len(other.fields) {
		return false, nil
	}
	for _, field := range s.fields {
		theirs, _ := other.Attr(field.Key)
		if theirs == nil {
			return false, nil
		}
		equal, err := starlark.EqualDepth(field.Value, theirs, depth-1)
		if err != nil || !equal {
			return false, err
		}
	}
	return true, nil
}
