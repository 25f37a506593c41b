package grid

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/stdlib/textfile"
	"github.com/starflow-lang/starflow/lang/value"
)

// ErrNoHeader keeps a failed export from passing for a table with no rows.
var ErrNoHeader = errors.New("is empty, so it has no header: " +
	"a table with no rows still needs its header line, which csv.write and table.write take from columns")

// NoHeader returns the failure for a table that has no record at all.
func (o Origin) NoHeader() error {
	return engine.Fail(engine.Permanent, fmt.Errorf("%s %w", o.Name(), ErrNoHeader))
}

// A Body is the records after a header.
type Body struct {
	// First is a sample of the records that Next will return.
	First []Record
	// Next returns the next record that is not blank, or io.EOF. It may reuse room for the cells.
	Next func(room []string) (Record, error)
	// Delimiter is the one that parts the cells, or "" in a sheet.
	Delimiter string
}

// Rows returns the records of body as frozen dicts, keyed by header.
func (o Origin) Rows(header Record, body Body) (textfile.Items, error) {
	t := &table{Origin: o, body: body, headerLine: header.Line}
	return t.nextRow, t.nameColumns(header)
}

// A table turns the records after a header into dicts.
type table struct {
	Origin
	body       Body
	headerLine int
	keys       []starlark.Value // by column, up to the last named one; nil for a column with no name
	room       []string         // the memory for a row's cells, which is reused
	begun      bool             // whether a row has been returned
}

// nameColumns takes the keys from header. A column with no name must be empty,
// unless it is the first: pandas and R write their index so, and its key is "".
func (t *table) nameColumns(header Record) error {
	columns := make(map[string]int, len(header.Cells))
	indexed := slices.ContainsFunc(t.body.First, func(r Record) bool { return !IsBlank(r.Cells[0]) })
	for i, cell := range header.Cells {
		name := strings.TrimSpace(cell)
		if name == "" && (i > 0 || !indexed) {
			continue
		}
		if other, taken := columns[name]; taken {
			return t.Errorf(header.Line, "duplicate header: columns %s and %s are both named %.200q; rename one",
				t.column(other), t.column(i), name)
		}
		columns[name] = i
		t.keys = append(t.keys, make([]starlark.Value, i+1-len(t.keys))...)
		t.keys[i] = starlark.String(name)
	}
	return nil
}

// nextRow returns the next row as a frozen dict, or nil after the last.
func (t *table) nextRow() (starlark.Value, error) {
	r, err := t.body.Next(t.room)
	if errors.Is(err, io.EOF) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	t.room = r.Cells
	if len(r.Cells) < len(t.keys) {
		return nil, t.misfit(r, "add the missing cells, or quote a cell that holds a line break")
	}
	row := value.NewDict(len(t.keys))
	for i, cell := range r.Cells {
		switch {
		case i < len(t.keys) && t.keys[i] != nil:
			// A copy, so that keeping a cell does not keep its whole line.
			_ = row.SetKey(t.keys[i], starlark.String(strings.Clone(cell))) // a string key in a new dict cannot fail
		case IsBlank(cell):
		case i < len(t.keys) || t.Sheet != "":
			return nil, t.unnamed(r, i)
		default:
			return nil, t.misfit(r, fmt.Sprintf("name every column, and quote a cell that holds %q", t.body.Delimiter))
		}
	}
	row.Freeze()
	t.begun = true
	return row, nil
}

// unnamed returns the error for a value in a column that has no name.
func (t *table) unnamed(r Record, column int) error {
	merged := ""
	if t.Sheet != "" {
		merged = " (a merged cell names only its first column)"
	}
	return t.Errorf(r.Line, "column %s holds a value, but has no name in the header on %s%s%s",
		t.column(column), t.line(t.headerLine), merged, t.titleHint(r))
}

// misfit returns the error for a row that has too few or too many cells.
func (t *table) misfit(r Record, advice string) error {
	cells := "cells"
	if len(r.Cells) == 1 {
		cells = "cell"
	}
	return t.Errorf(r.Line, "the row has %d %s, but the header on %s has %d: %s%s",
		len(r.Cells), cells, t.line(t.headerLine), len(t.keys), advice, t.titleHint(r))
}

// titleHint offers the other reading of a first row that does not fit.
func (t *table) titleHint(r Record) string {
	if t.begun {
		return ""
	}
	return fmt.Sprintf("; if %s is a title above the header, use %s", t.line(t.headerLine), t.skipping(r.Line-1))
}

// column names the column at an index: by its letters in a sheet, and otherwise by its number.
func (t *table) column(index int) string {
	if t.Sheet != "" {
		return ColumnLetters(index)
	}
	return fmt.Sprint(index + 1)
}

// ColumnLetters returns a spreadsheet's name for the column at an index: A for 0, AA for 26.
func ColumnLetters(index int) string {
	const letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	last := letters[index%len(letters):][:1]
	if index < len(letters) {
		return last
	}
	return ColumnLetters(index/len(letters)-1) + last
}
