// Package tty writes to a terminal: lines that stay, rows below them that are
// redrawn, and users' text in a form that cannot control it.
package tty

import (
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

// A Screen is where progress goes. It is not safe for concurrent use.
//
// The cursor rests on an empty line above the rows. If something else writes to
// the terminal, such as a pipe's other end, the cursor ends up below that text.
// The screen erases only from the cursor down, so that text is never lost.
type Screen struct {
	Out io.Writer
	// Size gives the room for rows. It is nil if Out cannot redraw.
	Size func() (columns, lines int)
	// Coloured says whether Paint has any effect.
	Coloured bool

	pending []byte // The lines that wait for Draw.
	drawn   bool   // Rows are showing.
}

// IsTerminal reports whether file is a terminal.
func IsTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// NewScreen returns a screen that does what file and the environment allow.
func NewScreen(file *os.File) *Screen {
	s := &Screen{Out: file}
	if !IsTerminal(file) || os.Getenv("TERM") == "dumb" || !enableEscapes(file) {
		return s
	}
	s.Coloured = os.Getenv("NO_COLOR") == ""
	s.Size = func() (columns, lines int) {
		if inBackground(file) {
			return 0, 0 // The terminal is the shell's.
		}
		columns, lines, _ = term.GetSize(int(file.Fd()))
		if columns == 0 || lines == 0 {
			return 80, 24
		}
		return columns, lines
	}
	return s
}

// CanRedraw reports whether the screen can show rows.
func (s *Screen) CanRedraw() bool { return s.Size != nil }

// Paint returns text in a colour, if the screen has colours.
func (s *Screen) Paint(colour Colour, text string) string {
	if !s.Coloured || text == "" {
		return text
	}
	return string(colour) + text + reset
}

// Add queues a line for the next Draw, and returns how many bytes are queued.
func (s *Screen) Add(line string) (queued int) {
	s.pending = append(s.pending, line...)
	s.pending = append(s.pending, '\n')
	return len(s.pending)
}

// Draw writes the queued lines, and shows rows in place of the last ones, in one write.
func (s *Screen) Draw(rows []string) {
	const (
		up = "\x1b[A"
		// Erasing from the top left corner would make tmux keep the rows as history.
		erase   = "\r\x1b[K\n\x1b[J" + up
		wrapOff = "\x1b[?7l"
		wrapOn  = "\x1b[?7h"
	)
	out := s.pending
	if s.drawn {
		out = append([]byte(erase), out...)
	}
	s.drawn = len(rows) > 0
	if s.drawn {
		out = append(out, wrapOff+"\r\n"+strings.Join(rows, "\r\n")+wrapOn...)
		out = append(out, "\r"+strings.Repeat(up, len(rows))...)
	}
	if len(out) > 0 {
		_, _ = s.Out.Write(out) // A run must not fail because its progress cannot be shown.
	}
	s.pending = s.pending[:0]
}
