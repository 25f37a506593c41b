package csv

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"github.com/starflow-lang/starflow/internal/stdlib/textfile"
)

// delimiters are those that are recognised without being named.
const delimiters = ",;\t|"

// sample returns the records in the lines that s has read ahead, as the given delimiter
// cuts them. It stops at the first fault, and leaves s as it was.
func (s splitter) sample(delimiter string) (records []record) {
	s.delimiter = delimiter
	s.more = nil
	for {
		r, err := s.next(nil)
		if err != nil {
			return records
		}
		records = append(records, r)
	}
}

// A fit says how well a delimiter explains a sample.
type fit struct {
	delimiter string
	width     int  // the usual number of cells, among records that have several
	agreeing  int  // how many records have that number
	uneven    bool // whether any record has another number
}

// compare is positive if f is the better fit, and negative if g is.
func (f fit) compare(g fit) int {
	if f.uneven && !g.uneven {
		return -1
	}
	if g.uneven && !f.uneven {
		return 1
	}
	return cmp.Or(cmp.Compare(f.agreeing, g.agreeing), cmp.Compare(f.width, g.width))
}

// findDelimiter returns the delimiter that cuts the most records into the same number of cells.
func (s *splitter) findDelimiter() (string, error) {
	best := fit{delimiter: ",", uneven: true}
	var rival fit
	for delimiter := range strings.SplitSeq(delimiters, "") {
		f, ok := fitOf(delimiter, s.sample(delimiter))
		if !ok {
			continue
		}
		if order := f.compare(best); order > 0 {
			best = f
		} else if order == 0 {
			rival = f
		}
	}
	if best.width > 0 && rival.compare(best) == 0 {
		return "", textfile.Errorf(s.name, s.line+1, "both %q and %q could separate the cells: name one, as in %s",
			best.delimiter, rival.delimiter, withOption(s.name, "delimiter", rival.delimiter))
	}
	return best.delimiter, nil
}

// fitOf judges the records that a delimiter has cut. It reports false if the
// delimiter is only text, because it cuts neither the first record nor most of them.
func fitOf(delimiter string, records []record) (fit, bool) {
	f := fit{delimiter: delimiter}
	counts := map[int]int{} // of records, by their width
	for _, r := range records {
		width := len(r.cells)
		if width < 2 {
			continue
		}
		counts[width]++
		candidate := fit{delimiter: delimiter, width: width, agreeing: counts[width]}
		if candidate.compare(f) > 0 {
			f = candidate
		}
	}
	if f.width == 0 {
		return f, false
	}
	f.uneven = f.agreeing < len(records)
	cutsFirst := len(records[0].cells) > 1
	cutsMost := f.agreeing*2 > len(records)
	return f, cutsFirst || cutsMost
}

// findHeader returns the index of the header among the first records of a
// file. Records of one cell above wider ones are a title, unless they could be
// the start of a single column whose text holds the delimiter.
func findHeader(name string, records []record) (int, error) {
	at := slices.IndexFunc(records, func(r record) bool { return r.filled() > 1 })
	if at <= 0 {
		return 0, nil
	}
	first := records[0]
	header := records[at]
	rows := records[at+1:]
	if len(first.cells) == 2 && len(header.cells) == 2 && isBlank(first.cells[0]) {
		return 0, nil // one column, after the unnamed index that pandas and R write
	}
	setApart := len(first.cells) == len(header.cells) && header.line > records[at-1].line+1
	isComment := strings.HasPrefix(first.cells[0], "# ")
	if namesColumns(header, rows) && (setApart || isComment || headsNumbers(header, rows)) {
		return at, nil
	}
	return 0, textfile.Errorf(name, header.line,
		"the row has %d cells, but the header on line %d has 1: if that is a title above the header, use %s; "+
			"if the file has one column, put this row in quotes",
		len(header.cells), first.line, withOption(name, "skip", header.line-1))
}

// namesColumns reports whether header could be the header of rows.
func namesColumns(header record, rows []record) bool {
	for _, cell := range header.cells {
		if startsWithDigit(cell) || strings.ContainsAny(cell, delimiters) {
			return false
		}
	}
	for _, r := range rows {
		if len(r.cells) != len(header.cells) {
			return false
		}
	}
	return len(rows) > 0
}

// headsNumbers reports whether some column has digits in every row, but none in header.
func headsNumbers(header record, rows []record) bool {
	for i, name := range header.cells {
		lacksDigit := func(r record) bool { return !hasDigit(r.cells[i]) }
		if !isBlank(name) && !hasDigit(name) && !slices.ContainsFunc(rows, lacksDigit) {
			return true
		}
	}
	return false
}

func hasDigit(cell string) bool { return strings.ContainsFunc(cell, unicode.IsDigit) }

func startsWithDigit(cell string) bool {
	return strings.IndexFunc(strings.TrimSpace(cell), unicode.IsDigit) == 0
}

// isSpaced reports whether a header was typed with a space after each delimiter.
func isSpaced(header record) bool {
	lacksSpace := func(cell string) bool { return !strings.HasPrefix(cell, " ") }
	return len(header.cells) > 1 && !slices.ContainsFunc(header.cells[1:], lacksSpace)
}
