package repl

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
)

// errInterrupted says that Ctrl-C ended the wait for a line.
var errInterrupted = errors.New("interrupted")

// A source gives lines. Its methods are never called at the same time.
type source interface {
	// read returns what was entered, which may be several lines, or io.EOF.
	read(prompt string) (string, error)
	// waiting reports whether more has already been entered, as in a paste.
	waiting() bool
	// discard drops what is waiting.
	discard()
}

// A stream is a source without editing.
type stream struct{ lines *bufio.Scanner }

func newStream(in io.Reader, longestLine int) stream {
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, longestLine)
	return stream{lines}
}

func (s stream) read(string) (string, error) {
	switch {
	case s.lines.Scan():
		return s.lines.Text(), nil
	case s.lines.Err() != nil:
		return "", fmt.Errorf("cannot read a line: %w", s.lines.Err())
	}
	return "", io.EOF
}

func (stream) waiting() bool { return false }
func (stream) discard()      {}

// An input numbers the lines of a source, and lets a context end the wait for one.
type input struct {
	source  source
	prompts io.Writer // where to prompt, unless the source does that or nobody is there
	number  int       // of the last line given

	queued  []string
	reading chan reading // the outcome of a read that has been begun, or nil
}

type reading struct {
	text string
	err  error
}

// line returns the next line. If ctx ends first, that line is left for the next call.
func (in *input) line(ctx context.Context, prompt string) (string, error) {
	if len(in.queued) == 0 {
		if in.prompts != nil {
			_, _ = io.WriteString(in.prompts, prompt)
		}
		if in.reading == nil && ctx.Err() == nil { // a read sets the terminal's mode
			outcome := make(chan reading, 1)
			in.reading = outcome
			go func() {
				text, err := in.source.read(prompt)
				outcome <- reading{text, err}
			}()
		}
		select {
		case <-ctx.Done():
			return "", context.Cause(ctx)
		case read := <-in.reading:
			if in.reading = nil; read.err != nil {
				return "", read.err
			}
			in.queued = strings.Split(read.text, "\n")
		}
	}
	line := in.queued[0]
	if in.queued, in.number = in.queued[1:], in.number+1; in.number == 1 {
		line = strings.TrimPrefix(line, "\uFEFF")
	}
	return line, nil
}

func (in *input) waiting() bool { return len(in.queued) > 0 || in.source.waiting() }

func (in *input) discard() {
	if in.queued = nil; in.reading == nil {
		in.source.discard()
	}
}
