package csv

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/internal/stdlib/textfile"
	"github.com/starflow-lang/starflow/lang/diag"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/lang/value"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

func write(t *script.Thread, args *script.Args) (starlark.Value, error) {
	path := args.String("path")
	var text []byte
	if args.Bool("bom") {
		text = []byte("\uFEFF")
	}
	text = appendTable(text, t, args)
	return textfile.Change(t, args, "csv.write", path, func(files *effect.Files) error { return files.Write(path, text) })
}

func encode(t *script.Thread, args *script.Args) (starlark.Value, error) {
	return starlark.String(appendTable(nil, t, args)), nil
}

// appendTable appends the table that a call describes, or records an error in args.
func appendTable(text []byte, t *script.Thread, args *script.Args) []byte {
	w := writer{text: text, delimiter: delimiter(args), limit: t.Instance().Limits().ValueSize}
	rows := script.As[starlark.Iterable](args, "rows", "list")
	if args.Has("columns") {
		columns, ok := cellsOf(args.Value("columns"))
		w.columns = columns
		w.chosen = true
		if !ok {
			args.Want("columns", "list")
		}
	}
	if args.Err() == nil {
		args.Reject("rows", w.table(t, rows))
	}
	return w.text
}

// A writer builds the text of one table.
type writer struct {
	text      []byte
	delimiter string
	limit     int
	columns   []starlark.Value
	chosen    bool // whether the script named the columns
}

// table appends the header and the rows.
func (w *writer) table(t *script.Thread, rows starlark.Iterable) error {
	keys, keyed, err := keysOf(rows)
	switch {
	case err != nil:
		return err
	case !w.chosen:
		w.columns = keys
	case keyed:
		if err := checkColumns(w.columns, keys); err != nil {
			return err
		}
	}
	if err := w.line(w.columns); err != nil {
		return err
	}
	index := 0
	width := len(w.columns)
	for row := range starlark.Elements(rows) {
		cells := w.cells(row)
		if index == 0 && width == 0 {
			width = len(cells)
		}
		if len(cells) != width {
			return fmt.Errorf("row %d has %d cells, want %d", index, len(cells), width)
		}
		if err := w.line(cells); err != nil {
			return fmt.Errorf("row %d: %w", index, err)
		}
		if err := t.Context().Err(); err != nil {
			return err
		}
		index++
	}
	return nil
}

// keysOf checks that the rows are of one kind, and returns all their keys in
// the order in which they first appear.
func keysOf(rows starlark.Iterable) (keys []starlark.Value, keyed bool, err error) {
	seen := new(starlark.Set)
	index := 0
	for row := range starlark.Elements(rows) {
		mapping, hasKeys := mappingOf(row)
		if _, hasCells := cellsOf(row); !hasKeys && !hasCells {
			return nil, false, fmt.Errorf("row %d is of type %s, want dict, struct or list", index, row.Type())
		}
		if index > 0 && hasKeys != keyed {
			return nil, false, fmt.Errorf("row %d is a %s, unlike the rows before it", index, row.Type())
		}
		keyed = hasKeys
		index++
		if keyed {
			for key := range starlark.Elements(mapping) {
				_ = seen.Insert(key) // a key is hashable
			}
		}
	}
	return slices.Collect(seen.Elements()), keyed, nil
}

// checkColumns refuses a column that looks like a misspelling of a key that
// would otherwise be dropped.
func checkColumns(columns, keys []starlark.Value) error {
	unused := make(map[string]bool, len(keys))
	for _, key := range keys {
		unused[value.Text(key)] = true
	}
	var missing []string
	for _, column := range columns {
		if name := value.Text(column); unused[name] {
			delete(unused, name)
		} else {
			missing = append(missing, name)
		}
	}
	candidates := slices.Collect(maps.Keys(unused))
	for _, name := range missing {
		if hint := diag.DidYouMean(name, candidates); hint != "" {
			return fmt.Errorf("no row has the column %q%s", name, hint)
		}
	}
	return nil
}

func mappingOf(row starlark.Value) (starlark.IterableMapping, bool) {
	if record, ok := row.(*value.Struct); ok {
		return value.Dict(record.Fields()...), true
	}
	mapping, ok := row.(starlark.IterableMapping)
	return mapping, ok
}

func cellsOf(row starlark.Value) ([]starlark.Value, bool) {
	switch row := row.(type) {
	case *starlark.List:
		return slices.Collect(row.Elements()), true
	case starlark.Tuple:
		return row, true
	}
	return nil, false
}

// cells returns a row's cells in the order of the columns.
func (w *writer) cells(row starlark.Value) []starlark.Value {
	mapping, keyed := mappingOf(row)
	if !keyed {
		cells, _ := cellsOf(row)
		return cells
	}
	cells := make([]starlark.Value, len(w.columns))
	for i, column := range w.columns {
		cells[i] = starlark.None
		if cell, found, _ := mapping.Get(column); found {
			cells[i] = cell
		}
	}
	return cells
}

// line appends one row. It quotes a cell that holds any of the usual delimiters, so that a
// reader which guesses another one does not cut the cell. That is why encoding/csv is not
// used.
func (w *writer) line(cells []starlark.Value) error {
	for i, cell := range cells {
		if err := value.CheckExtent(cell, w.limit); err != nil {
			return err
		}
		text := value.Text(cell)
		if isFormula(text) {
			text = "'" + text
		}
		if strings.ContainsAny(text, "\"\r\n"+delimiters) || strings.Contains(text, w.delimiter) ||
			strings.Trim(text, " ") != text {
			text = `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
		}
		end := w.delimiter
		if i == len(cells)-1 {
			end = "\n"
		}
		w.text = append(w.text, text...)
		w.text = append(w.text, end...)
		if err := value.CheckSize(len(w.text), w.limit); err != nil {
			return err
		}
	}
	return nil
}

// isFormula reports whether a spreadsheet could run text. A signed number, in
// any country's spelling, is only a number.
func isFormula(text string) bool {
	text = strings.TrimSpace(text)
	switch {
	case len(text) < 2:
		return false
	case text[0] != '+' && text[0] != '-':
		return text[0] == '=' || text[0] == '@'
	case strings.Trim(text[1:], "0123456789.,%") == "":
		return false
	}
	_, err := strconv.ParseFloat(text, 64)
	return err != nil || strings.Trim(text, "0123456789.eE+-") != ""
}
