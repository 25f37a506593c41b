// Package csv is the csv module, and the source of a loop over a file's rows.
// It reads CSV as people and spreadsheets save it, and refuses what it would
// have to guess.
package csv

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/internal/stdlib/grid"
	"github.com/starflow-lang/starflow/internal/stdlib/textfile"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// Module returns the csv module.
func Module() *script.Module {
	path := script.Required("path", "The file.")
	found := script.Optional("delimiter", starlark.None,
		"The character between cells. Without it, a comma, semicolon, tab or `|` is recognised.")
	skip := grid.SkipParam()
	rows := grid.RowsParam()
	columns := grid.ColumnsParam()
	chosen := script.Optional("delimiter", starlark.String(","), "The character between cells.")
	return script.NewModule("csv", "Tables as CSV. A row that is read is a dict of strings, keyed by the header.",
		script.Func("csv.rows",
			"Streams a file's rows, which are read-only: for a loop's `over`, or a `for` loop. "+
				"The file is opened each time that it is read.", streamRows,
			path, found, textfile.EncodingParam(), skip),
		script.Func("csv.read", "Returns a list of all of a file's rows.", read,
			path, found, textfile.EncodingParam(), skip),
		script.Func("csv.decode", "Returns a list of the rows in CSV text.", decode,
			script.Required("text", "A string, or bytes."), found, skip),
		script.Func("csv.write",
			"Replaces a file atomically, creating its folders.", write,
			path, rows, columns, chosen,
			script.Optional("bom", starlark.False, "Start with a byte-order mark, by which Excel recognises UTF-8."),
			EscapeParam()),
		script.Func("csv.encode", "Returns the text that `csv.write` would write.", encode,
			rows, columns, chosen, EscapeParam()),
	)
}

// Delimiter returns the delimiter that a call names, or its default.
func Delimiter(args *script.Args) string {
	d := args.String("delimiter")
	if args.Has("delimiter") && (utf8.RuneCountInString(d) != 1 || strings.ContainsAny(d, "\"\r\n")) {
		args.Reject("delimiter", fmt.Errorf("got %q, want one character that is no quote or line break", d))
	}
	return d
}

func fileStream(t *script.Thread, args *script.Args) *textfile.Stream {
	origin := grid.Origin{
		Builtin:   "csv.rows",
		Path:      args.String("path"),
		Delimiter: Delimiter(args),
		Encoding:  textfile.Encoding(args),
		Skip:      args.Int("skip", 0),
	}
	return origin.Stream(effect.Of(t).Files, Parse)
}

func streamRows(t *script.Thread, args *script.Args) (starlark.Value, error) {
	return fileStream(t, args).Iterable(t), nil
}

func read(t *script.Thread, args *script.Args) (starlark.Value, error) {
	const name = "csv.read"
	// The tapes of runs that version 0.1.0 stored have no readings of csv.read.
	if tape := effect.Of(t).Tape; tape != nil && tape.Replay && !tape.NextIs(name) {
		return grid.ReadUntaped(t, args, fileStream(t, args))
	}
	return grid.Read(t, args, name, fileStream(t, args))
}

func decode(t *script.Thread, args *script.Args) (starlark.Value, error) {
	origin := grid.Origin{Builtin: "csv.decode", Delimiter: Delimiter(args), Skip: args.Int("skip", 0)}
	text := args.Bytes("text")
	if err := args.Err(); err != nil {
		return nil, err
	}
	next, err := Parse(origin, strings.NewReader(text))
	if errors.Is(err, grid.ErrNoHeader) { // some programs print nothing at all for no rows
		return starlark.NewList(nil), nil
	}
	if err != nil {
		return nil, err
	}
	return grid.Collect(t, next, "csv.rows")
}
