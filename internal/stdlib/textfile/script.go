package textfile

import (
	"fmt"
	"strings"

	"go.starlark.net/starlark"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/lang/diag"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// EncodingParam returns the parameter that [Encoding] reads.
func EncodingParam() script.Param {
	return script.Optional("encoding", starlark.String("utf-8"),
		"Such as `\"windows-1252\"`, `\"utf-16le\"` or `\"shift_jis\"`. A byte-order mark overrules it.")
}

// Encoding returns the encoding that a call names. For UTF-8 it returns nil, because a
// decoder would replace invalid bytes where they must be reported.
func Encoding(args *script.Args) encoding.Encoding {
	name := args.String("encoding")
	fromPython := strings.NewReplacer("latin-", "latin", "-sig", "") // as in latin-1 and utf-8-sig
	enc, err := htmlindex.Get(fromPython.Replace(strings.ToLower(name)))
	if err != nil {
		args.Reject("encoding", fmt.Errorf(`unknown encoding %q: want a name such as "utf-8" or "windows-1252"`, name))
	}
	if enc == unicode.UTF8 {
		return nil
	}
	return enc
}

// EncodingOption spells an encoding for [Stream.Options].
func EncodingOption(enc encoding.Encoding) string {
	if enc == nil {
		return ""
	}
	name, _ := htmlindex.Name(enc) // It came from that index.
	return fmt.Sprintf(", encoding = %q", name)
}

// Change runs change, a script's change to the file or folder at path, if it may happen.
func Change(
	t *script.Thread, args *script.Args, what, path string, change func(*effect.Files) error,
) (_ starlark.Value, err error) {
	env := effect.Of(t)
	if err = args.Err(); err != nil {
		return nil, err
	}
	if err = env.Files.CheckWritable(what); err != nil {
		return nil, err
	}
	// A top level that is replayed does not change the files again.
	return effect.Taped(what, func(t *script.Thread, _ *script.Args) (starlark.Value, error) {
		t.Blocking(func() {
			if !env.Files.IsDraft() {
				err = env.Begin(effect.Write, what, path)
			}
			if err == nil {
				err = change(env.Files)
			}
		})
		return starlark.None, err
	})(t, args)
}

// Iterable returns s as a value that a for loop can read too. A fault in the
// file fails the loop, and is shown at the call that t is running.
func (s *Stream) Iterable(t *script.Thread) starlark.Value {
	if attempt := effect.Of(t).Attempt; attempt != nil {
		attempt.ReadFile()
	}
	return &iterable{s, t.CallerPos(), effect.Of(t).World}
}

// An iterable is a stream that a for loop can read.
type iterable struct {
	*Stream
	pos   diag.Pos
	world *effect.World
}

func (s *iterable) Iterate() starlark.Iterator {
	cursor, err := s.world.Open(s.Stream)
	s.raise(err)
	return iterator{s, cursor}
}

func (s *iterable) raise(err error) {
	if err != nil {
		script.Raise(&diag.Error{Pos: s.pos, Message: err.Error(), Cause: err})
	}
}

type iterator struct {
	source *iterable
	cursor engine.Cursor
}

func (it iterator) Done() { it.cursor.Close() }

func (it iterator) Next(item *starlark.Value) bool {
	next, err := it.cursor.Next()
	if err != nil {
		it.Done()
		it.source.raise(err)
	}
	if next != nil {
		*item = next
	}
	return next != nil
}
