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

	"github.com/starflow-lang/starflow/internal/stdlib/textfile"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/lang/value"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// Module returns the csv module.
func Module() *script.Module {
	path := script.Required("path", "The file.")
	found := script.Optional("delimiter", starlark.None,
		"The character between cells. Without it, a comma, semicolon, tab or `|` is recognised.")
	skip := script.Optional("skip", starlark.MakeInt(0), "How many lines above the header to pass over.")
	rows := script.Required("rows", "Dicts or structs, whose keys make the header; or lists of cells.")
	columns := script.Optional("columns", starlark.None, "The header. For dicts, it picks and orders the keys.")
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
			"Replaces a file atomically, creating its folders. Text that a spreadsheet would run as a formula gets "+
				"a leading `'`.", write,
			path, rows, columns, chosen,
			script.Optional("bom", starlark.False, "Start with a byte-order mark, by which Excel recognises UTF-8.")),
		script.Func("csv.encode", "Returns the text that `csv.write` would write.", encode,
			rows, columns, chosen),
	)
}

// delimiter returns the delimiter that a call names, or its default.
func delimiter(args *script.Args) string {
	d := args.String("delimiter")
	if args.Has("delimiter") && (utf8.RuneCountInString(d) != 1 || strings.ContainsAny(d, "\"\r\n")) {
		args.Reject("delimiter", fmt.Errorf("got %q, want one character that is no quote or line break", d))
	}
	return d
}

func textOptions(args *script.Args) options {
	return options{delimiter: delimiter(args), skip: args.Int("skip", 0)}
}

func fileStream(t *script.Thread, args *script.Args) *textfile.Stream {
	o := textOptions(args)
	o.encoding = textfile.Encoding(args)
	return o.stream(effect.Of(t).Files, args.String("path"))
}

func streamRows(t *script.Thread, args *script.Args) (starlark.Value, error) {
	return fileStream(t, args).Iterable(t), nil
}

func read(t *script.Thread, args *script.Args) (rows starlark.Value, err error) {
	stream := fileStream(t, args)
	if err := args.Err(); err != nil {
		return nil, err
	}
	effect.Of(t).WillRead(stream.Path)
	t.Blocking(func() { rows, err = readStream(t, stream) })
	return rows, err
}

func readStream(t *script.Thread, stream *textfile.Stream) (starlark.Value, error) {
	cursor, err := stream.Open(t.Context())
	if err != nil {
		return nil, err
	}
	defer cursor.Close()
	return collect(t, cursor.Next)
}

// textName stands for the file's name in the errors of csv.decode.
const textName = "the CSV text"

// withOption spells the call that reads the named file with an option.
func withOption[T int | string](name, option string, setting T) string {
	if name == textName {
		return fmt.Sprintf("csv.decode(text, %s = %#v)", option, setting)
	}
	return fmt.Sprintf("csv.rows(%q, %s = %#v)", name, option, setting)
}

func decode(t *script.Thread, args *script.Args) (starlark.Value, error) {
	o := textOptions(args)
	text := args.Bytes("text")
	if err := args.Err(); err != nil {
		return nil, err
	}
	next, err := o.parse(strings.NewReader(text), textName)
	if errors.Is(err, errNoHeader) { // some programs print nothing at all for no rows
		return starlark.NewList(nil), nil
	}
	if err != nil {
		return nil, err
	}
	return collect(t, next)
}

// collect returns a list of mutable copies of the rows.
func collect(t *script.Thread, next textfile.Items) (starlark.Value, error) {
	var rows []starlark.Value
	size := 0
	measure := func(v starlark.Value) starlark.Value {
		const elementSize = 16
		size += len(v.(starlark.String)) + elementSize
		return v
	}
	for t.Context().Err() == nil {
		row, err := next()
		if row == nil {
			return starlark.NewList(rows), err
		}
		rows = append(rows, value.MapParts(row, measure, measure))
		if err := value.CheckSize(size, t.Instance().Limits().ValueSize); err != nil {
			return nil, fmt.Errorf("%w; csv.rows reads a file of any size", err)
		}
	}
	return nil, t.Context().Err()
}
