package table

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/internal/stdlib/grid"
	"github.com/starflow-lang/starflow/internal/stdlib/textfile"
	"github.com/starflow-lang/starflow/lang/value"
)

// parseJSONLines returns the object on each line that is not blank.
func parseJSONLines(origin grid.Origin, r io.Reader) textfile.Items {
	const rule = "each line must hold one whole JSON object"
	lines := textfile.NewLines(r, origin.Encoding, origin.Path, origin.Builtin)
	number := 0
	return func() (starlark.Value, error) {
		for {
			number++
			line, err := lines.Next()
			if errors.Is(err, io.EOF) {
				return nil, nil
			}
			if err != nil {
				return nil, err
			}
			if grid.IsBlank(line) {
				continue
			}
			row, err := value.ParseJSON(line)
			if err != nil {
				// The parser counts its lines from this one.
				return nil, origin.Errorf(number, "%s; %s", strings.Replace(err.Error(), "line 1, ", "", 1), rule)
			}
			if _, isObject := row.(*starlark.Dict); !isObject {
				return nil, origin.Errorf(number, "got a value of type %s; %s", row.Type(), rule)
			}
			value.Freeze(row)
			return row, nil
		}
	}
}

// writeJSONLines writes each row as an object: as it is, or with just the chosen columns.
func writeJSONLines(w io.Writer, rows *grid.Output) error {
	var line []byte
	return rows.EachRow(func(row starlark.Value) error {
		object, err := objectOf(row, rows)
		if err != nil {
			return err
		}
		line, err = value.AppendJSON(line[:0], object)
		if err != nil {
			return err
		}
		line = append(line, '\n')
		_, err = w.Write(line)
		return err
	})
}

func objectOf(row starlark.Value, rows *grid.Output) (starlark.Value, error) {
	cells, err := rows.Cells(row)
	_, isList := row.(starlark.Indexable)
	switch {
	case err != nil:
		return nil, err
	case !rows.Chosen && isList:
		return nil, errors.New("a list of cells needs columns, to name the keys of its object")
	case !rows.Chosen:
		return row, nil
	case len(cells) != len(rows.Columns):
		return nil, fmt.Errorf("it has %d cells, want %d", len(cells), len(rows.Columns))
	}
	entries := make([]value.Entry, len(cells))
	for i, cell := range cells {
		entries[i] = value.Entry{Key: value.Text(rows.Columns[i]), Value: cell}
	}
	return value.Dict(entries...), nil
}
