package engine

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/lang/value"
)

// Outputs stands for the outputs of a fork, as a list or as joined text, and
// builds that only if something reads it. User code never sees one.
type Outputs struct {
	unbuilt
	Values    []starlark.Value // which may be *Outputs too
	Separator string           // "" for the list
	Limit     int              // the most bytes of text

	once  sync.Once
	built starlark.Value
	err   error
}

// A Lazy stands for a value that a host fetches only if code reads it. User
// code never sees one.
type Lazy struct {
	unbuilt
	// Fetch is called for each read.
	Fetch func() (starlark.Value, error)
}

// unbuilt lets a scope hold something in place of a value.
type unbuilt struct{}

func (unbuilt) String() string        { return "<unbuilt>" }
func (unbuilt) Type() string          { return "unbuilt" }
func (unbuilt) Freeze()               {}
func (unbuilt) Truth() starlark.Bool  { return true }
func (unbuilt) Hash() (uint32, error) { return 0, errors.New("unhashable type: unbuilt") }

// force returns what v stands for. v may be nil.
func force(v starlark.Value) (starlark.Value, error) {
	switch v := v.(type) {
	case *Outputs:
		v.once.Do(v.build)
		return v.built, v.err
	case *Lazy:
		fetched, err := v.Fetch()
		if err != nil {
			return nil, err
		}
		return force(fetched)
	}
	return v, nil
}

func (o *Outputs) build() {
	if o.Separator == "" {
		o.built, o.err = o.list()
	} else {
		o.built, o.err = o.text()
	}
}

func isOutputs(v starlark.Value) bool {
	_, ok := v.(*Outputs)
	return ok
}

func (o *Outputs) list() (starlark.Value, error) {
	elements := o.Values // A frozen list can share them.
	if slices.ContainsFunc(elements, isOutputs) {
		elements = make([]starlark.Value, len(o.Values))
		for i, output := range o.Values {
			element, err := force(output)
			if err != nil {
				return nil, err
			}
			elements[i] = element
		}
	}
	list := starlark.NewList(slices.Clip(elements))
	value.Freeze(list)
	return list, nil
}

func (o *Outputs) text() (starlark.Value, error) {
	buf := make([]byte, 0, min(o.textSize(), o.Limit))
	buf, err := o.appendText(buf)
	if err != nil {
		return nil, fmt.Errorf("joining %d outputs as text: %w", len(o.Values), err)
	}
	return starlark.String(buf), nil
}

// textSize is a guess that is exact for outputs that are text.
func (o *Outputs) textSize() int {
	const otherSize = 8
	size := 0
	for _, output := range o.Values {
		if size >= o.Limit {
			break
		}
		switch output := output.(type) {
		case starlark.NoneType:
		case starlark.String:
			size += len(output) + len(o.Separator)
		case *Outputs:
			size += output.textSize() + len(o.Separator)
		default:
			size += otherSize
		}
	}
	return size
}

// appendText leaves out each None.
func (o *Outputs) appendText(buf []byte) ([]byte, error) {
	first := true
	for _, output := range o.Values {
		if output == starlark.None {
			continue
		}
		if !first {
			buf = append(buf, o.Separator...)
		}
		first = false

		var err error
		if inner, ok := output.(*Outputs); ok {
			buf, err = inner.appendText(buf)
		} else {
			buf = value.AppendText(buf, output)
			err = value.CheckSize(len(buf), o.Limit)
		}
		if err != nil {
			return nil, err
		}
	}
	return buf, nil
}
