package xlsx

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/starflow-lang/starflow/internal/stdlib/grid"
	"github.com/starflow-lang/starflow/internal/stdlib/textfile"
	"github.com/starflow-lang/starflow/lang/value"
)

// Rows reads the rows of one sheet.
type Rows struct {
	book  *Workbook
	part  *part
	line  int // the number of the last row
	ended bool
}

// Rows starts to read a sheet.
func (w *Workbook) Rows(sheet Sheet) (*Rows, error) {
	if err := w.loadShared(); err != nil {
		return nil, err
	}
	p, err := w.openPart(sheet.part)
	if err != nil {
		return nil, err
	}
	_, err = p.seek("sheetData", "worksheet")
	if errors.Is(err, io.EOF) {
		return &Rows{ended: true}, nil
	}
	return &Rows{book: w, part: p}, err
}

// Next returns the next row that is not blank, or io.EOF. The row ends at its last
// cell that is not empty. It reuses the memory of room for the cells.
func (r *Rows) Next(room []string) (grid.Record, error) {
	for !r.ended {
		start, err := r.part.seek("row", "sheetData")
		if errors.Is(err, io.EOF) {
			r.ended = true
			err = r.part.finish()
		} else if err == nil {
			room, err = r.readRow(start, room[:0])
		}
		if err != nil {
			return grid.Record{}, err
		}
		if record := (grid.Record{Line: r.line, Cells: room}); !r.ended && !record.IsBlank() {
			return record, nil
		}
	}
	return grid.Record{}, io.EOF
}

// readRow appends the cells of the row that has just started. A row or a cell
// that does not give its place follows the one before it.
func (r *Rows) readRow(row xml.StartElement, cells []string) ([]string, error) {
	r.line++
	if number, err := strconv.Atoi(attribute(row, "r")); err == nil {
		r.line = number
	}
	size := 0
	for column := 0; ; column++ {
		start, err := r.part.child("c", "row")
		if errors.Is(err, io.EOF) {
			return cells, nil
		}
		if err != nil {
			return nil, err
		}
		if reference := attribute(start, "r"); reference != "" {
			column = columnOf(reference)
		}
		if column < len(cells) || column >= maxColumns {
			return nil, damaged(fmt.Errorf("row %d has a cell out of place", r.line))
		}
		c, err := r.part.readCell(start)
		if err != nil {
			return nil, err
		}
		text, err := r.book.textOf(c)
		if err != nil {
			return nil, fmt.Errorf("cell %s%d %w", grid.ColumnLetters(column), r.line, err)
		}
		size += len(text)
		if size > textfile.MaxLine {
			return nil, fmt.Errorf("row size %w: row %d holds over %d bytes", value.ErrLimit, r.line, textfile.MaxLine)
		}
		if text != "" {
			cells = append(cells, make([]string, column-len(cells))...)
			cells = append(cells, text)
		}
	}
}

// columnOf returns the index of the column in a reference such as "AB12", or -1.
func columnOf(reference string) int {
	number := 0
	for _, letter := range []byte(strings.TrimRight(reference, "0123456789")) {
		if letter < 'A' || letter > 'Z' || number > maxColumns {
			return -1
		}
		number = number*26 + int(letter-'A') + 1
	}
	return number - 1
}

// A cell is one as the file stores it.
type cell struct {
	kind      string
	style     int
	value     string
	hasValue  bool
	isFormula bool
}

// readCell reads the cell that has just started.
func (p *part) readCell(start xml.StartElement) (cell, error) {
	c := cell{kind: attribute(start, "t")}
	if style := attribute(start, "s"); style != "" {
		c.style, _ = strconv.Atoi(style)
	}
	for {
		token, err := p.Token()
		if err != nil {
			return c, err
		}
		if end, ok := token.(xml.EndElement); ok && end.Name.Local == "c" {
			return c, nil
		}
		child, _ := token.(xml.StartElement)
		switch child.Name.Local {
		case "f":
			c.isFormula = true
		case "v":
			c.hasValue = true
			c.value, err = p.text()
		case "is":
			c.hasValue = true
			c.value, err = p.richText("is")
		}
		if err != nil {
			return c, err
		}
	}
}

var errNotCalculated = errors.New("holds a formula whose result was never saved: " +
	"open the workbook in a spreadsheet program, and save it")

// textOf returns a cell's text. Its error follows the cell's name.
func (w *Workbook) textOf(c cell) (string, error) {
	isText := c.kind == "str" || c.kind == "inlineStr"
	if c.isFormula && (!c.hasValue || c.value == "" && !isText) {
		return "", errNotCalculated
	}
	if c.value == "" {
		return "", nil
	}
	switch c.kind {
	case "s":
		index, err := strconv.Atoi(strings.TrimSpace(c.value))
		text, found := w.strings.at(index)
		if err != nil || !found {
			return "", errors.New("refers to a text that the workbook lacks, so the file is damaged")
		}
		return text, nil
	case "str":
		return unescape(c.value), nil
	case "b":
		if c.value == "1" || c.value == "true" {
			return "TRUE", nil
		}
		return "FALSE", nil
	case "", "n":
		var format numberFormat
		if c.style >= 0 && c.style < len(w.formats) {
			format = w.formats[c.style]
		}
		return format.spell(strings.TrimSpace(c.value), w.calendar), nil
	}
	return c.value, nil // inline text, an error such as #N/A, or a date that is in ISO form already
}
