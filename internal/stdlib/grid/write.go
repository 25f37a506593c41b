package grid

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/stdlib/textfile"
	"github.com/starflow-lang/starflow/lang/diag"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/lang/value"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// RowsParam returns one of the parameters that [NewOutput] reads.
func RowsParam() script.Param {
	return script.Required("rows", "Dicts or structs, whose keys make the header; or lists of cells.")
}

// ColumnsParam returns the other parameter that [NewOutput] reads.
func ColumnsParam() script.Param {
	return script.Optional("columns", starlark.None, "The header. For dicts, it picks and orders the keys.")
}

// An Output is the rows that a script wants written.
type Output struct {
	// Columns is the header. It is empty for lists of cells that were given none.
	Columns []starlark.Value
	// Chosen says that the script named the columns.
	Chosen bool

	thread *script.Thread
	rows   starlark.Iterable
	saving bool
}

// NewOutput checks a call's rows and columns, and records any fault in args.
func NewOutput(t *script.Thread, args *script.Args) *Output {
	o := &Output{thread: t, rows: script.As[starlark.Iterable](args, "rows", "list"), Chosen: args.Has("columns")}
	if o.Chosen {
		columns, ok := cellsOf(args.Value("columns"))
		o.Columns = columns
		if !ok {
			args.Want("columns", "list")
		}
		args.Reject("columns", value.CheckExtent(starlark.Tuple(columns), t.Instance().Limits().ValueSize))
	}
	if args.Err() != nil {
		return o
	}
	keys, err := keysOf(t.Context(), o.rows)
	args.Reject("rows", err)
	if o.Chosen {
		args.Reject("rows", checkColumns(o.Columns, keys))
	} else {
		o.Columns = keys
	}
	return o
}

// Save replaces the file at path with what write writes, for the named builtin.
// The file stays as it was if write fails.
func (o *Output) Save(args *script.Args, builtin, path string, write func(io.Writer) error) (starlark.Value, error) {
	o.saving = true
	return textfile.Change(o.thread, args, builtin, path, func(files *effect.Files) error {
		return files.WriteFrom(path, func(w io.Writer) (err error) {
			defer script.CatchRaised(&err)
			o.thread.Holding(func() { err = write(w) })
			return err
		})
	})
}

// EachRow calls use with each row, as the script gave it.
func (o *Output) EachRow(use func(row starlark.Value) error) error {
	next, done, err := o.open()
	if err != nil {
		return err
	}
	defer done()
	for index := 0; o.thread.Context().Err() == nil; index++ {
		row, err := next()
		if row == nil {
			return err
		}
		if err := use(row); err != nil {
			return fmt.Errorf("row %d: %w", index, err)
		}
	}
	return o.thread.Context().Err()
}

// open starts to read the rows. While a file is saved, a stream is read past the tape,
// since a top level that is replayed does not save it again.
func (o *Output) open() (next textfile.Items, done func(), err error) {
	stream, isStream := o.rows.(engine.Stream)
	if isStream && o.saving {
		cursor, err := stream.Open(o.thread.Context())
		if err != nil {
			return nil, nil, err
		}
		return cursor.Next, func() { cursor.Close() }, nil
	}
	iterator := o.rows.Iterate()
	next = func() (row starlark.Value, _ error) {
		if !iterator.Next(&row) {
			return nil, nil
		}
		return row, nil
	}
	return next, iterator.Done, nil
}

// EachLine calls use with the header, if there is one, and then with the cells of each row.
func (o *Output) EachLine(use func(cells []starlark.Value) error) error {
	width := len(o.Columns)
	if width > 0 {
		if err := use(o.Columns); err != nil {
			return fmt.Errorf("the header: %w", err)
		}
	}
	return o.EachRow(func(row starlark.Value) error {
		cells, err := o.Cells(row)
		if err != nil {
			return err
		}
		if width == 0 {
			width = len(cells)
		}
		if len(cells) != width {
			return fmt.Errorf("it has %d cells, want %d", len(cells), width)
		}
		return use(cells)
	})
}

// Cells returns a row's cells in the order of the columns.
func (o *Output) Cells(row starlark.Value) ([]starlark.Value, error) {
	cells, _ := cellsOf(row)
	if mapping, keyed := mappingOf(row); keyed {
		cells = make([]starlark.Value, len(o.Columns))
		for i, column := range o.Columns {
			cells[i] = starlark.None
			if cell, found, _ := mapping.Get(column); found {
				cells[i] = cell
			}
		}
	}
	return cells, value.CheckExtent(starlark.Tuple(cells), o.thread.Instance().Limits().ValueSize)
}

// keysOf checks that the rows are of one kind, and returns all their keys in
// the order in which they first appear.
func keysOf(ctx context.Context, rows starlark.Iterable) ([]starlark.Value, error) {
	seen := new(starlark.Set)
	index := 0
	keyed := false
	for row := range starlark.Elements(rows) {
		mapping, hasKeys := mappingOf(row)
		if _, hasCells := cellsOf(row); !hasKeys && !hasCells {
			return nil, fmt.Errorf("row %d is of type %s, want dict, struct or list", index, row.Type())
		}
		if index > 0 && hasKeys != keyed {
			return nil, fmt.Errorf("row %d is a %s, unlike the rows before it", index, row.Type())
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		keyed = hasKeys
		index++
		if keyed {
			for key := range starlark.Elements(mapping) {
				_ = seen.Insert(key) // a key is hashable
			}
		}
	}
	return slices.Collect(seen.Elements()), nil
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
