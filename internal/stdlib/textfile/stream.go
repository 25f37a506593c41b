package textfile

import (
	"context"
	"fmt"
	"io"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// Items returns the next item of a file, or nil after the last.
type Items func() (starlark.Value, error)

// Stream is the [engine.Stream] of the items in a file.
type Stream struct {
	Files *effect.Files
	Path  string
	// Kind is the builtin that makes such a stream, such as "csv.rows".
	Kind string
	// Options spells the call's other arguments, each after a comma. A resumed run
	// tells by them that a task now reads the file in another way.
	Options string
	// Parse starts reading the items of the opened file.
	Parse func(io.Reader) (Items, error)
}

func (s *Stream) String() string        { return fmt.Sprintf("%s(%q%s)", s.Kind, s.Path, s.Options) }
func (s *Stream) Type() string          { return s.Kind }
func (s *Stream) Freeze()               {}
func (s *Stream) Truth() starlark.Bool  { return true }
func (s *Stream) Hash() (uint32, error) { return 0, fmt.Errorf("unhashable type: %s", s.Kind) }
func (s *Stream) Source() string        { return s.Path }

// Open starts reading the items. They all come from one version of the file.
func (s *Stream) Open(context.Context) (engine.Cursor, error) {
	file, contents, err := s.openFile()
	if err != nil {
		return nil, err
	}
	items, err := s.Parse(contents)
	if err != nil {
		file.Close()
		return nil, err
	}
	return cursor{file, items}, nil
}

func (s *Stream) openFile() (io.Closer, io.Reader, error) {
	file, err := s.Files.Open(s.Path)
	if err != nil {
		return nil, nil, err
	}
	contents, err := oneVersion(file)
	if err != nil {
		file.Close()
		return nil, nil, effect.FileError("read", s.Path, err)
	}
	return file, contents, nil
}

// Digest implements [engine.Stream].
func (s *Stream) Digest() (string, error) { return s.Files.Digest(s.Path) }

type cursor struct {
	io.Closer
	items Items
}

func (c cursor) Next() (starlark.Value, error) { return c.items() }
