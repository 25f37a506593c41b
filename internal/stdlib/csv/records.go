package csv

import (
	"errors"
	"io"
	"strings"

	"github.com/starflow-lang/starflow/internal/stdlib/grid"
	"github.com/starflow-lang/starflow/internal/stdlib/textfile"
	"github.com/starflow-lang/starflow/lang/value"
)

// A splitter cuts lines into records.
//
// encoding/csv cannot do this job: it either refuses the quote in `5" disk` or,
// with LazyQuotes, lets a quote that is never closed swallow the rows after it.
type splitter struct {
	origin    grid.Origin
	delimiter string
	trim      bool // drop the spaces around cells that are not quoted

	ahead []string               // lines that have been read already
	more  func() (string, error) // the lines after those; nil if there are none
	line  int                    // the number of the last line taken
}

func (s *splitter) nextLine() (string, error) {
	s.line++
	switch {
	case len(s.ahead) > 0:
		line := s.ahead[0]
		s.ahead = s.ahead[1:]
		return line, nil
	case s.more == nil:
		return "", io.EOF
	}
	return s.more()
}

// next returns the next record that is not blank, or io.EOF. It reuses the memory of room
// for the cells.
func (s *splitter) next(room []string) (grid.Record, error) {
	for {
		r, err := s.split(room[:0])
		if err != nil || !r.IsBlank() {
			return r, err
		}
		room = r.Cells
	}
}

// split reads one record, and appends its cells to cells.
func (s *splitter) split(cells []string) (grid.Record, error) {
	rest, err := s.nextLine()
	if err != nil {
		return grid.Record{}, err
	}
	start := s.line
	room := textfile.MaxLine - len(rest)
	for more := true; more; {
		var cell string
		inside, quoted := strings.CutPrefix(strings.TrimLeft(rest, " "), `"`)
		if quoted {
			opened := s.line
			cell, rest, err = s.unquote(inside, &room)
			if err != nil {
				return grid.Record{}, err
			}
			var stray string
			stray, rest, more = strings.Cut(rest, s.delimiter)
			if !grid.IsBlank(stray) {
				return grid.Record{}, s.textAfterQuote(opened, len(cells)+1)
			}
		} else {
			cell, rest, more = strings.Cut(rest, s.delimiter)
			if s.trim {
				cell = strings.Trim(cell, " ")
			}
		}
		cells = append(cells, cell)
		if len(cells) > maxColumns {
			return grid.Record{}, s.origin.Errorf(start, "column %w: a row may have %d cells",
				value.ErrLimit, maxColumns)
		}
	}
	return grid.Record{Line: start, Cells: cells}, nil
}

// textAfterQuote returns the error for a quoted cell that goes on after its closing quote.
func (s *splitter) textAfterQuote(opened, column int) error {
	return s.origin.Errorf(opened,
		`the quote that opens cell %d is closed on line %d by a quote with text after it: `+
			`close the cell, and write a quote inside it as ""`,
		column, s.line)
}

const maxColumns = 100_000

// unquote reads a quoted cell, given the text after its opening quote, and returns the
// text after the closing one. The size of each further line that it reads is taken off
// room.
func (s *splitter) unquote(text string, room *int) (cell, rest string, err error) {
	opened := s.line
	var whole strings.Builder
	for {
		part, after, found := strings.Cut(text, `"`)
		escaped := strings.HasPrefix(after, `"`)
		if found && !escaped && whole.Len() == 0 {
			return part, after, nil
		}
		whole.WriteString(part)
		switch {
		case escaped:
			whole.WriteByte('"')
			text = after[1:]
		case found:
			return whole.String(), after, nil
		default:
			whole.WriteByte('\n')
			text, err = s.nextLine()
			if errors.Is(err, io.EOF) {
				return "", "", s.origin.Errorf(opened, "a cell opens with a quote that is never closed")
			}
			if err != nil {
				return "", "", err
			}
			*room -= len(text) + 1
			if *room < 0 {
				return "", "", s.origin.Errorf(opened,
					"row size %w: a row may hold %d bytes; is a closing quote missing?",
					value.ErrLimit, textfile.MaxLine)
			}
		}
	}
}
