package engine

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"unsafe"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/lang/value"
)

// A deferred stands for the outputs of a fork, as a list or as joined text, and
// builds that only if something reads it. It never leaves the engine.
type deferred struct {
	outputs   []starlark.Value // which may be deferred too
	separator string           // "" for the list
	limit     int

	once  sync.Once
	built starlark.Value
	err   error
}

func (*deferred) String() string        { return "<outputs>" }
func (*deferred) Type() string          { return "outputs" }
func (*deferred) Freeze()               {}
func (*deferred) Truth() starlark.Bool  { return true }
func (*deferred) Hash() (uint32, error) { return 0, errors.New("unhashable type: outputs") }

// force returns what v stands for.
func force(v starlark.Value) (starlark.Value, error) {
	d, ok := v.(*deferred)
	if !ok {
		return v, nil
	}
	d.once.Do(func() {
		if d.separator == "" {
			d.built, d.err = d.list()
		} else {
			d.built, d.err = d.text()
		}
	})
	return d.built, d.err
}

func (d *deferred) list() (starlark.Value, error) {
	elements := d.outputs // a frozen list can share them
	if slices.ContainsFunc(elements, func(v starlark.Value) bool { _, ok := v.(*deferred); return ok }) {
		elements = make([]starlark.Value, len(d.outputs))
		for i, output := range d.outputs {
			var err error
			if elements[i], err = force(output); err != nil {
				return nil, err
			}
		}
	}
	list := starlark.NewList(slices.Clip(elements))
	value.Freeze(list)
	return list, nil
}

func (d *deferred) text() (starlark.Value, error) {
	buf, err := d.appendText(make([]byte, 0, min(d.textSize(), d.limit)))
	if err != nil {
		return nil, fmt.Errorf("joining %d outputs as text: %w", len(d.outputs), err)
	}
	return starlark.String(unsafe.String(unsafe.SliceData(buf), len(buf))), nil
}

// textSize is a guess that is exact for outputs that are text.
func (d *deferred) textSize() int {
	size := 0
	for i := 0; i < len(d.outputs) && size < d.limit; i++ {
		switch output := d.outputs[i].(type) {
		case starlark.NoneType:
		case starlark.String:
			size += len(output) + len(d.separator)
		case *deferred:
			size += output.textSize() + len(d.separator)
		default:
			size += 8
		}
	}
	return size
}

func (d *deferred) appendText(buf []byte) (_ []byte, err error) {
	first := true
	for _, output := range d.outputs {
		if output == starlark.None {
			continue
		}
		if !first {
			buf = append(buf, d.separator...)
		}
		first = false
		if inner, ok := output.(*deferred); ok {
			buf, err = inner.appendText(buf)
		} else {
			buf = value.AppendText(buf, output)
			err = value.CheckSize(len(buf), d.limit)
		}
		if err != nil {
			return nil, err
		}
	}
	return buf, nil
}
