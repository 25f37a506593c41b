package csv

import (
	"errors"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/stdlib/grid"
	"github.com/starflow-lang/starflow/internal/stdlib/textfile"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// Rows returns the rows of a CSV file, each a dict of strings.
func Rows(files *effect.Files, path string) engine.Stream {
	return grid.Origin{Builtin: "csv.rows", Path: path}.Stream(files, Parse)
}

// Parse reads up to the header, and returns the rows after it.
func Parse(origin grid.Origin, r io.Reader) (textfile.Items, error) {
	lines := textfile.NewLines(r, origin.Encoding, origin.Name(), origin.Builtin)
	s := &splitter{origin: origin, delimiter: origin.Delimiter, more: lines.Next}
	err := s.readAhead(origin.Skip)
	if err == nil && s.delimiter == "" {
		s.delimiter, err = s.findDelimiter()
	}
	if err != nil {
		return nil, err
	}
	sample := s.sample(s.delimiter)
	at, err := origin.FindHeader(sample)
	if err != nil {
		return nil, err
	}
	var header grid.Record
	for range at + 1 {
		header, err = s.next(nil)
		if errors.Is(err, io.EOF) {
			return nil, origin.NoHeader()
		}
		if err != nil {
			return nil, err
		}
	}
	s.trim = isSpaced(header)
	body := grid.Body{First: sample[min(at+1, len(sample)):], Next: s.next, Delimiter: s.delimiter}
	return origin.Rows(header, body)
}

// readAhead passes over skip lines, blank lines and Excel's "sep=;" line, and
// then reads the sample.
func (s *splitter) readAhead(skip int) error {
	for size := 0; len(s.ahead) < grid.SampleLines && size < grid.SampleBytes; {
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
			if isHint || s.line < skip || grid.IsBlank(line) {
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
	if !strings.EqualFold(key, "sep") || size == 0 || strings.Trim(rest[size:], grid.Delimiters) != "" {
		return "", false
	}
	return rest[:size], true
}
