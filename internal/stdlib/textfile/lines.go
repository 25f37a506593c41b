// Package textfile reads text files line by line, however they were saved.
package textfile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/lang/value"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// MaxLine is the most bytes in one line, and in one row of a CSV file.
const MaxLine = 16 << 20

// Decoder returns a transformer to UTF-8 from the encoding that a byte-order
// mark names, or else from enc. A nil enc leaves the bytes as they are.
func Decoder(enc encoding.Encoding) transform.Transformer {
	if enc == nil {
		return unicode.BOMOverride(transform.Nop)
	}
	return unicode.BOMOverride(enc.NewDecoder())
}

// Errorf returns the failure for a fault at a line of the named file.
func Errorf(name string, line int, format string, args ...any) error {
	return engine.Fail(engine.Permanent, fmt.Errorf("%s, line %d: %w", name, line, fmt.Errorf(format, args...)))
}

// The first bytes of files that are often mistaken for text.
const (
	ZipSignature    = "PK\x03\x04"
	OfficeSignature = "\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1"
)

// OldWorkbook returns the failure for a file that starts with [OfficeSignature].
func OldWorkbook(name string) error {
	return engine.Fail(engine.Permanent, fmt.Errorf("%s is in the old format of Office, such as .xls, "+
		"or has a password: save it as .xlsx with no password, and read it with from_table or table.rows", name))
}

// CheckText returns the failure for a decoded line that is not text, or nil. The name and
// number place the line. The advice names reader, the builtin that takes an encoding for
// such a file.
func CheckText(line, name string, number int, reader string) error {
	switch {
	case number == 1 && strings.HasPrefix(line, ZipSignature):
		return engine.Fail(engine.Permanent, fmt.Errorf("%s is not text, but a workbook or another zip file: "+
			"read a workbook with from_table or table.rows, under a name that ends in .xlsx", name))
	case number == 1 && strings.HasPrefix(line, OfficeSignature):
		return OldWorkbook(name)
	case strings.IndexByte(line, 0) >= 0:
		return Errorf(name, number,
			`there is a NUL byte, so the file is damaged, binary or UTF-16: `+
				`for the last, use %s(%q, encoding = "utf-16le")`, reader, name)
	case !utf8.ValidString(line):
		return Errorf(name, number,
			`the text is not UTF-8: save the file as UTF-8, or name its encoding, as in %s(%q, `+
				`encoding = "windows-1252")`, reader, name)
	}
	return nil
}

// Lines reads lines that end in LF, CRLF or CR.
type Lines struct {
	name, reader string
	scanner      *bufio.Scanner
	number       int
}

// NewLines returns the lines of r. name and reader are as for [CheckText].
func NewLines(r io.Reader, enc encoding.Encoding, name, reader string) *Lines {
	scanner := bufio.NewScanner(transform.NewReader(r, Decoder(enc)))
	scanner.Buffer(nil, MaxLine+len("\r\n"))
	scanner.Split(lineSplitter())
	return &Lines{name: name, reader: reader, scanner: scanner}
}

// Next returns the next line without its ending, or io.EOF after the last.
func (l *Lines) Next() (string, error) {
	l.number++
	more := l.scanner.Scan()
	switch err := l.scanner.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return "", Errorf(l.name, l.number, "line length %w: a line may hold %d bytes", value.ErrLimit, MaxLine)
	case err != nil:
		return "", effect.FileError("read", l.name, err)
	case !more:
		return "", io.EOF
	}
	line := l.scanner.Text()
	return line, CheckText(line, l.name, l.number, l.reader)
}

// lineSplitter returns a split function that looks at each byte only once, even
// if a line arrives in many reads.
func lineSplitter() bufio.SplitFunc {
	searched := 0 // how much of the data is known to hold no line break
	return func(data []byte, atEOF bool) (int, []byte, error) {
		end := searched
		for end < len(data) && data[end] != '\n' && data[end] != '\r' {
			end++
		}
		next := end + 1
		mayGoOn := end == len(data) || data[end] == '\r' && next == len(data) // an LF may follow a CR
		if mayGoOn && !atEOF {
			searched = end
			return 0, nil, nil
		}
		if len(data) == 0 {
			return 0, nil, nil
		}
		if next < len(data) && data[end] == '\r' && data[next] == '\n' {
			next++
		}
		searched = 0
		return min(next, len(data)), data[:end], nil
	}
}
