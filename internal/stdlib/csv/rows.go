package csv

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"go.starlark.net/starlark"
	"golang.org/x/text/encoding"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/stdlib/textfile"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// Rows returns the rows of a CSV file, each a dict of strings.
func Rows(files *effect.Files, path string) engine.Stream { return options{}.stream(files, path) }

// options is what a script says about a file. The zero value says nothing.
type options struct {
	delimiter string
	encoding  encoding.Encoding
	skip      int // lines above the header
}

func (o options) stream(files *effect.Files, path string) *textfile.Stream {
	parse := func(r io.Reader) (textfile.Items, error) { return o.parse(r, path) }
	return &textfile.Stream{Files: files, Path: path, Kind: "csv.rows", Parse: parse}
}

// The layout of a file is judged from this much of its start.
const (
	sampleLines = 100
	sampleBytes = 1 << 20
)

// errNoHeader keeps a failed export from passing for a table with no rows.
var errNoHeader = errors.New("is empty, so it has no header: " +
	"a table with no rows still needs its header line, which csv.write takes from columns")

// parse reads up to the header, and returns the rows after it.
func (o options) parse(r io.Reader, name string) (textfile.Items, error) {
	lines := textfile.NewLines(r, o.encoding, name, "csv.rows")
	s := &splitter{name: name, delimiter: o.delimiter, more: lines.Next}
	err := s.readAhead(o.skip)
	if err == nil && s.delimiter == "" {
		s.delimiter, err = s.findDelimiter()
	}
	if err != nil {
		return nil, err
	}
	sample := s.sample(s.delimiter)
	at, err := findHeader(name, sample)
	if err != nil {
		return nil, err
	}
	var header record
	for range at + 1 {
		header, err = s.next(nil)
		if errors.Is(err, io.EOF) {
			return nil, engine.Fail(engine.Permanent, fmt.Errorf("%s %w", name, errNoHeader))
		}
		if err != nil {
			return nil, err
		}
	}
	s.trim = isSpaced(header)
	t := &table{splitter: s, headerLine: header.line}
	firstRows := sample[min(at+1, len(sample)):]
	return t.nextRow, t.nameColumns(header, firstRows)
}

// readAhead passes over skip lines, blank lines and Excel's "sep=;" line, and
// then reads the sample.
func (s *splitter) readAhead(skip int) error {
	for size := 0; len(s.ahead) < sampleLines && size < sampleBytes; {
		line, err := s.more()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		if len(s.ahead) == 0 {
			named, isHint := separatorHint(line)
			if s.delimiter == "" {
				s.delimiter = named
			}
			if isHint || s.line < skip || isBlank(line) {
				s.line++
				continue
			}
		}
		s.ahead = append(s.ahead, line)
		size += len(line)
	}
	return nil
}

// separatorHint reads a line such as "sep=;", with which Excel names the delimiter.
func separatorHint(line string) (delimiter string, ok bool) {
	key, rest, _ := strings.Cut(strings.Trim(line, `" `), "=")
	_, size := utf8.DecodeRuneInString(rest)
	if !strings.EqualFold(key, "sep") || size == 0 || strings.Trim(rest[size:], delimiters) != "" {
		return "", false
	}
	return rest[:size], true
}

// A table turns the records after a header into dicts.
type table struct {
	*splitter
	headerLine int
	keys       []starlark.Value // by column, up to the last named one; nil for a column with no name
	room       []string         // the memory for a row's cells, which is reused
	begun      bool             // whether a row has been returned
}

// nameColumns takes the keys from header. A column with no name must be empty,
// unless it is the first: pandas and R write their index so, and its key is "".
func (t *table) nameColumns(header record, sample []record) error {
	columns := make(map[string]int, len(header.cells))
	indexed := slices.ContainsFunc(sample, func(r record) bool { return !isBlank(r.cells[0]) })
	for i, cell := range header.cells {
		name := strings.TrimSpace(cell)
		if name == "" && (i > 0 || !indexed) {
			continue
		}
		if other, taken := columns[name]; taken {
			return textfile.Errorf(t.name, header.line,
				"duplicate header: columns %d and %d are both named %q; rename one", other+1, i+1, name)
		}
		columns[name] = i
		t.keys = append(t.keys, make([]starlark.Value, i+1-len(t.keys))...)
		t.keys[i] = starlark.String(name)
	}
	return nil
}

// nextRow returns the next row as a frozen dict, or nil after the last.
func (t *table) nextRow() (starlark.Value, error) {
	r, err := t.next(t.room)
	if errors.Is(err, io.EOF) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	t.room = r.cells
	if len(r.cells) < len(t.keys) {
		return nil, t.misfit(r, "add the missing cells, or quote a cell that holds a line break")
	}
	row := starlark.NewDict(len(t.keys))
	for i, cell := range r.cells {
		switch {
		case i < len(t.keys) && t.keys[i] != nil:
			// A copy, so that keeping a cell does not keep its whole line.
			_ = row.SetKey(t.keys[i], starlark.String(strings.Clone(cell))) // a string key in a new dict cannot fail
		case isBlank(cell):
		case i < len(t.keys):
			return nil, textfile.Errorf(t.name, r.line,
				"column %d holds a value, but has no name in the header on line %d%s",
				i+1, t.headerLine, t.titleHint(r))
		default:
			return nil, t.misfit(r, fmt.Sprintf("name every column, and quote a cell that holds %q", t.delimiter))
		}
	}
	row.Freeze()
	t.begun = true
	return row, nil
}

// misfit returns the error for a row that has too few or too many cells.
func (t *table) misfit(r record, advice string) error {
	cells := "cells"
	if len(r.cells) == 1 {
		cells = "cell"
	}
	return textfile.Errorf(t.name, r.line, "the row has %d %s, but the header on line %d has %d: %s%s",
		len(r.cells), cells, t.headerLine, len(t.keys), advice, t.titleHint(r))
}

// titleHint offers the other reading of a first row that does not fit.
func (t *table) titleHint(r record) string {
	if t.begun {
		return ""
	}
	return fmt.Sprintf("; if line %d is a title above the header, use %s",
		t.headerLine, withOption(t.name, "skip", r.line-1))
}
