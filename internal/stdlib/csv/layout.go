package csv

import (
	"cmp"
	"slices"
	"strings"

	"github.com/starflow-lang/starflow/internal/stdlib/grid"
)

// sample returns the records in the lines that s has read ahead, as the given delimiter
// cuts them. It stops at the first fault, and leaves s as it was.
func (s splitter) sample(delimiter string) (records []grid.Record) {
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
	for delimiter := range strings.SplitSeq(grid.Delimiters, "") {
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
		named := s.origin
		named.Delimiter = rival.delimiter
		return "", s.origin.Errorf(s.line+1, "both %q and %q could separate the cells: name one, as in %s",
			best.delimiter, rival.delimiter, named.Call())
	}
	return best.delimiter, nil
}

// fitOf judges the records that a delimiter has cut. It reports false if the
// delimiter is only text, because it cuts neither the first record nor most of them.
func fitOf(delimiter string, records []grid.Record) (fit, bool) {
	f := fit{delimiter: delimiter}
	counts := map[int]int{} // of records, by their width
	for _, r := range records {
		width := len(r.Cells)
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
	cutsFirst := len(records[0].Cells) > 1
	cutsMost := f.agreeing*2 > len(records)
	return f, cutsFirst || cutsMost
}

// isSpaced reports whether a header was typed with a space after each delimiter.
func isSpaced(header grid.Record) bool {
	lacksSpace := func(cell string) bool { return !strings.HasPrefix(cell, " ") }
	return len(header.Cells) > 1 && !slices.ContainsFunc(header.Cells[1:], lacksSpace)
}
