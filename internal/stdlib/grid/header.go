package grid

import (
	"slices"
	"strings"
	"unicode"
)

// Delimiters are those that are recognised in CSV without being named.
const Delimiters = ",;\t|"

// The layout of a table is judged from this much of its start.
const (
	SampleLines = 100
	SampleBytes = 1 << 20
)

// A Record is the cells of one row, and the line on which it starts.
type Record struct {
	Line  int
	Cells []string
}

// IsBlank reports whether all the cells are blank.
func (r Record) IsBlank() bool {
	return !slices.ContainsFunc(r.Cells, func(cell string) bool { return !IsBlank(cell) })
}

// filled counts the cells that are not blank.
func (r Record) filled() (n int) {
	for _, cell := range r.Cells {
		if !IsBlank(cell) {
			n++
		}
	}
	return n
}

// IsBlank reports whether a cell holds only white space.
func IsBlank(cell string) bool { return strings.TrimSpace(cell) == "" }

// FindHeader returns the index of the header among the first records of a
// file. Records of one cell above wider ones are a title, unless they could be
// the start of a single column whose text holds the delimiter.
func (o Origin) FindHeader(records []Record) (int, error) {
	at := slices.IndexFunc(records, func(r Record) bool { return r.filled() > 1 })
	if at <= 0 {
		return 0, nil
	}
	first := records[0]
	header := records[at]
	rows := records[at+1:]
	if len(first.Cells) == 2 && len(header.Cells) == 2 && IsBlank(first.Cells[0]) {
		return 0, nil // one column, after the unnamed index that pandas and R write
	}
	setApart := len(first.Cells) == len(header.Cells) && header.Line > records[at-1].Line+1
	isComment := strings.HasPrefix(first.Cells[0], "# ")
	if namesColumns(header, rows) && (setApart || isComment || headsNumbers(header, rows)) {
		return at, nil
	}
	otherwise := "if the file has one column, put this row in quotes"
	if o.Sheet != "" {
		otherwise = "if not, give each column a name, in a cell that is not merged"
	}
	return 0, o.Errorf(header.Line,
		"the row has %d cells, but the header on %s has 1: if that is a title above the header, use %s; %s",
		len(header.Cells), o.line(first.Line), o.skipping(header.Line-1), otherwise)
}

// namesColumns reports whether header could be the header of rows.
func namesColumns(header Record, rows []Record) bool {
	for _, cell := range header.Cells {
		if startsWithDigit(cell) || strings.ContainsAny(cell, Delimiters) {
			return false
		}
	}
	for _, r := range rows {
		if len(r.Cells) != len(header.Cells) {
			return false
		}
	}
	return len(rows) > 0
}

// headsNumbers reports whether some column has digits in every row, but none in header.
func headsNumbers(header Record, rows []Record) bool {
	for i, name := range header.Cells {
		lacksDigit := func(r Record) bool { return !hasDigit(r.Cells[i]) }
		if !IsBlank(name) && !hasDigit(name) && !slices.ContainsFunc(rows, lacksDigit) {
			return true
		}
	}
	return false
}

func hasDigit(cell string) bool { return strings.ContainsFunc(cell, unicode.IsDigit) }

func startsWithDigit(cell string) bool {
	return strings.IndexFunc(strings.TrimSpace(cell), unicode.IsDigit) == 0
}
