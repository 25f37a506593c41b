// Package grid holds what all formats of tables share: how records of cells
// become rows under a header, and how a script's rows become cells.
package grid

import (
	"fmt"
	"io"
	"strings"

	"go.starlark.net/starlark"
	"golang.org/x/text/encoding"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/stdlib/textfile"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/lang/value"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// An Origin is where a table comes from, and what a script says about it.
type Origin struct {
	// Builtin is the function that takes these options, such as "csv.rows".
	Builtin string
	// Path is the file, or "" for text that the script holds.
	Path string

	Sheet     string // "" unless the table is in a workbook
	Delimiter string
	Encoding  encoding.Encoding
	Skip      int // lines above the header
}

// SkipParam returns the parameter for [Origin.Skip].
func SkipParam() script.Param {
	return script.Optional("skip", starlark.MakeInt(0), "How many lines above the header to pass over.")
}

// Call spells the call that reads the table.
func (o Origin) Call() string {
	if o.Path == "" {
		return fmt.Sprintf("%s(text%s)", o.Builtin, o.options())
	}
	return fmt.Sprintf("%s(%q%s)", o.Builtin, o.Path, o.options())
}

func (o Origin) options() string {
	var text strings.Builder
	if o.Sheet != "" {
		fmt.Fprintf(&text, ", sheet = %q", o.Sheet)
	}
	if o.Delimiter != "" {
		fmt.Fprintf(&text, ", delimiter = %q", o.Delimiter)
	}
	text.WriteString(textfile.EncodingOption(o.Encoding))
	if o.Skip != 0 {
		fmt.Fprintf(&text, ", skip = %d", o.Skip)
	}
	return text.String()
}

// skipping spells the call that would pass over so many lines.
func (o Origin) skipping(lines int) string {
	o.Skip = lines
	return o.Call()
}

// Name returns the table's name in errors.
func (o Origin) Name() string {
	switch {
	case o.Path == "":
		return "the CSV text"
	case o.Sheet != "":
		return fmt.Sprintf("%s, sheet %q", o.Path, o.Sheet)
	}
	return o.Path
}

// line names a line of a text, or a row of a sheet.
func (o Origin) line(number int) string {
	if o.Sheet != "" {
		return fmt.Sprint("row ", number)
	}
	return fmt.Sprint("line ", number)
}

// Errorf returns the failure for a fault at a line.
func (o Origin) Errorf(line int, format string, args ...any) error {
	return engine.Fail(engine.Permanent, fmt.Errorf("%s, %s: %w", o.Name(), o.line(line), fmt.Errorf(format, args...)))
}

// Stream returns the rows that parse finds in the file.
func (o Origin) Stream(files *effect.Files, parse func(Origin, io.Reader) (textfile.Items, error)) *textfile.Stream {
	return &textfile.Stream{
		Files:   files,
		Path:    o.Path,
		Kind:    o.Builtin,
		Options: o.options(),
		Parse:   func(r io.Reader) (textfile.Items, error) { return parse(o, r) },
	}
}

// Read returns a list of all the rows of a stream, for the named builtin. It goes
// through the world's tape.
func Read(t *script.Thread, args *script.Args, builtin string, stream *textfile.Stream) (starlark.Value, error) {
	rows, err := effect.Taped(builtin, func(*script.Thread, *script.Args) (starlark.Value, error) {
		return ReadUntaped(t, args, stream)
	})(t, args)
	if err != nil || effect.Of(t).Tape == nil {
		return rows, err
	}
	return mutableCopy(rows), nil // The tape keeps the rows as they were read.
}

// ReadUntaped is [Read] from the file itself, even where a top level is replayed.
func ReadUntaped(t *script.Thread, args *script.Args, stream *textfile.Stream) (rows starlark.Value, err error) {
	if err := args.Err(); err != nil {
		return nil, err
	}
	effect.Of(t).WillRead(stream.Path)
	t.Blocking(func() {
		var cursor engine.Cursor
		cursor, err = stream.Open(t.Context())
		if err == nil {
			defer cursor.Close()
			rows, err = Collect(t, cursor.Next, stream.Kind)
		}
	})
	return rows, err
}

func mutableCopy(v starlark.Value) starlark.Value { return value.MapParts(v, mutableCopy, mutableCopy) }

// Collect returns a list of mutable copies of the rows. If they are too large, the
// error points to streamer, a builtin that streams them.
func Collect(t *script.Thread, next textfile.Items, streamer string) (starlark.Value, error) {
	var rows []starlark.Value
	size := 0
	var measuredCopy func(starlark.Value) starlark.Value
	measuredCopy = func(v starlark.Value) starlark.Value {
		const elementSize = 16
		text, _ := v.(starlark.String)
		size += len(text) + elementSize
		return value.MapParts(v, measuredCopy, measuredCopy)
	}
	for t.Context().Err() == nil {
		row, err := next()
		if err != nil {
			return nil, err
		}
		if row == nil {
			return starlark.NewList(rows), nil
		}
		rows = append(rows, value.MapParts(row, measuredCopy, measuredCopy))
		if err := value.CheckSize(size, t.Instance().Limits().ValueSize); err != nil {
			return nil, fmt.Errorf("%w; %s reads a file of any size", err, streamer)
		}
	}
	return nil, t.Context().Err()
}
