package effect

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"slices"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/lang/value"
)

// A Tape holds what a top level reads of files, the environment and the clock,
// so that it builds the same graph when it runs again somewhere else.
type Tape struct {
	Readings []engine.Reading
	// Replay gives the top level the readings, in place of looking at the world.
	Replay bool
	// Fits, unless it is nil, says whether there is room for a reading. One that has none is not kept.
	Fits func(starlark.Value) bool
}

// Take returns what read gives, which is data that holds nothing mutable, and
// keeps it; or when replaying, what was kept.
func (t *Tape) Take(builtin string, read func() (starlark.Value, error)) (starlark.Value, error) {
	if !t.Replay {
		v, err := read()
		if t.Fits != nil && !t.Fits(v) {
			return v, err
		}
		reading := engine.Reading{Builtin: builtin}
		if err != nil {
			reading.Failure = engine.AsFailure(err)
		} else {
			reading.Value = shallowCopy(v)
		}
		t.Readings = append(t.Readings, reading)
		return v, err
	}
	if !t.NextIs(builtin) {
		return nil, engine.Fail(engine.Exhausted,
			fmt.Errorf("the top level calls %s here, which it did not where the run was started", builtin))
	}
	reading := t.Readings[0]
	t.Readings = t.Readings[1:]
	if reading.Failure != nil {
		return nil, reading.Failure
	}
	return shallowCopy(reading.Value), nil
}

// NextIs reports whether the next reading to replay is one that builtin took.
func (t *Tape) NextIs(builtin string) bool {
	return len(t.Readings) > 0 && t.Readings[0].Builtin == builtin
}

func shallowCopy(v starlark.Value) starlark.Value {
	same := func(v starlark.Value) starlark.Value { return v }
	return value.MapParts(v, same, same)
}

// A Body is what a builtin does.
type Body = func(*script.Thread, *script.Args) (starlark.Value, error)

// Taped returns the body of a builtin that reads the world, so that it goes through the world's tape.
func Taped(builtin string, read Body) Body {
	return func(t *script.Thread, args *script.Args) (starlark.Value, error) {
		tape := Of(t).Tape
		if tape == nil {
			return read(t, args)
		}
		return tape.Take(builtin, func() (starlark.Value, error) {
			v, err := read(t, args)
			return v, cmp.Or(args.Err(), err)
		})
	}
}

// Pinned returns how load reads in a top level that runs again: only what it read before.
func Pinned(sources []engine.Source) func(name string, limit int) ([]byte, error) {
	return func(name string, _ int) ([]byte, error) {
		if at := slices.IndexFunc(sources, func(s engine.Source) bool { return s.Name == name }); at >= 0 {
			return sources[at].Text, nil
		}
		return nil, FileError("read", name, fs.ErrNotExist)
	}
}

// Open starts to read a stream for a script's for loop, through the world's tape.
func (w *World) Open(stream engine.Stream) (engine.Cursor, error) {
	if w.Inputs != nil {
		w.Inputs.noteFile(w.Files, stream.Source())
	}
	if w.Tape == nil {
		return stream.Open(context.Background())
	}
	taped := &tapedCursor{tape: w.Tape, builtin: stream.Type()}
	_, err := w.Tape.Take(taped.builtin, func() (_ starlark.Value, err error) {
		taped.cursor, err = stream.Open(context.Background())
		return nil, err
	})
	return taped, err
}

type tapedCursor struct {
	tape    *Tape
	builtin string
	cursor  engine.Cursor // nil when replaying
}

func (c *tapedCursor) Next() (starlark.Value, error) {
	item, err := c.tape.Take(c.builtin, func() (starlark.Value, error) { return c.cursor.Next() })
	if item != nil {
		value.Freeze(item)
	}
	return item, err
}

func (c *tapedCursor) Close() error {
	if c.cursor == nil {
		return nil
	}
	return c.cursor.Close()
}
