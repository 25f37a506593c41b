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
	if s.lines.Scan() {
		return s.lines.Text(), nil
	}
	if err := s.lines.Err(); err != nil {
		return "", fmt.Errorf("cannot read a line: %w", err)
	}
	return "", io.EOF
}

func (stream) waiting() bool { return false }
func (stream) discard()      {}

// An input numbers the lines of a source, and lets a context end the wait for one.
type input struct {
	source  source
	prompts io.Writer // It gets the prompts. It is nil if the source shows them, or nobody is there.
	number  int       // The number of the last line that was returned.

	queued  []string        // Lines that have been read, but not yet returned.
	pending chan readResult // It gets the result of the read in progress. It is nil if there is none.
}

type readResult struct {
	text string
	err  error
}

// line returns the next line. If ctx ends first, that line is left for the next call.
func (in *input) line(ctx context.Context, prompt string) (string, error) {
	if len(in.queued) == 0 {
		text, err := in.read(ctx, prompt)
		if err != nil {
			return "", err
		}
		in.queued = strings.Split(text, "\n")
	}
	line := in.queued[0]
	in.queued = in.queued[1:]
	in.number++
	if in.number == 1 {
		line = strings.TrimPrefix(line, "\uFEFF") // Some editors start a file with a byte order mark.
	}
	return line, nil
}

// read waits for the source. A read cannot be cancelled, so it goes on in the background if ctx ends.
func (in *input) read(ctx context.Context, prompt string) (string, error) {
	if in.prompts != nil {
		_, _ = io.WriteString(in.prompts, prompt)
	}
	// No read starts once ctx has ended, because it would change the terminal's mode.
	if in.pending == nil && ctx.Err() == nil {
		pending := make(chan readResult, 1)
		in.pending = pending
		go func() {
			text, err := in.source.read(prompt)
			pending <- readResult{text: text, err: err}
		}()
	}
	select {
	case <-ctx.Done():
		return "", context.Cause(ctx)
	case result := <-in.pending:
		in.pending = nil
		return result.text, result.err
	}
}

// waiting reports whether more lines have already been entered.
func (in *input) waiting() bool { return len(in.queued) > 0 || in.source.waiting() }

// discard drops the lines that have already been entered.
func (in *input) discard() {
	in.queued = nil
	if in.pending == nil {
		in.source.discard()
	}
}
