package engine

import (
	"context"

	"go.starlark.net/starlark"
)

// A Stream is a loop's source whose items are read as they are needed. It is
// immutable, and can be opened any number of times.
type Stream interface {
	starlark.Value
	Open(context.Context) (Cursor, error)
	// Source names what is read, such as a file, and Digest identifies its
	// contents, so that a resumed run can tell that they have changed.
	Source() string
	Digest() (string, error)
}

// A Cursor reads a stream once. It is never used by two goroutines at once.
type Cursor interface {
	// Next returns the next item, which is frozen data, or nil after the last.
	Next() (starlark.Value, error)
	Close() error
}
