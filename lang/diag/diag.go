// Package diag describes a fault in a script: where it is, what caused it,
// and what to write instead.
package diag

import (
	"fmt"
	"strings"

	"go.starlark.net/syntax"
)

// Pos is a place in a source file. Line and Col count from 1, Col in
// characters. The zero Pos is nowhere.
type Pos struct {
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
	Col  int    `json:"column,omitempty"`
}

// At converts a Starlark position.
func At(p syntax.Position) Pos {
	if !p.IsValid() || p.Line == 0 {
		return Pos{}
	}
	return Pos{File: p.Filename(), Line: int(p.Line), Col: int(p.Col)}
}

// Known reports whether p names a place.
func (p Pos) Known() bool { return p.Line > 0 }

func (p Pos) String() string { return fmt.Sprintf("%s:%d:%d", p.File, p.Line, max(p.Col, 1)) }

// Frame is a call that led to a fault.
type Frame struct {
	Function string `json:"function"`
	Pos      Pos    `json:"pos"`
}

// Error is one fault. Only Message is always set.
type Error struct {
	Pos     Pos
	Message string
	Hint    string  // what to write instead
	Source  string  // the text of the line at Pos
	Step    string  // the path of the step that was running
	Callers []Frame // innermost first
	Cause   error
}

// Errorf returns a fault at pos. A %w verb keeps its operand as the cause.
func Errorf(pos Pos, format string, args ...any) *Error {
	cause := fmt.Errorf(format, args...)
	return &Error{Pos: pos, Message: cause.Error(), Cause: cause}
}

func (e *Error) Unwrap() error { return e.Cause }

// Error renders the fault over several lines, with a caret under its place.
func (e *Error) Error() string {
	var b strings.Builder
	if e.Pos.Known() {
		b.WriteString(e.Pos.String() + ": ")
	}
	b.WriteString(e.Message)
	if e.Source != "" {
		line, indent := excerpt(e.Source, e.Pos.Col)
		number := fmt.Sprint(e.Pos.Line)
		fmt.Fprintf(&b, "\n  %s | %s\n  %*s | %s^", number, line, len(number), "", indent)
	}
	for _, caller := range e.Callers {
		fmt.Fprintf(&b, "\n  called from %s, in %s", caller.Pos, caller.Function)
	}
	if e.Step != "" {
		b.WriteString("\n  step: " + e.Step)
	}
	if e.Hint != "" {
		b.WriteString("\n  hint: " + e.Hint)
	}
	return b.String()
}

// excerpt cuts a long line down to the part around col, and returns it with
// the blanks that put a caret under col.
func excerpt(source string, col int) (line, indent string) {
	const reach = 80
	runes := []rune(source)
	at := min(max(col-1, 0), len(runes))
	if len(runes) > at+reach {
		runes = append(runes[:at+reach], '…')
	}
	if at > reach {
		runes = runes[at-reach:]
		at = reach
		runes[0] = '…'
	}
	indent = strings.Map(func(r rune) rune {
		if r == '\t' {
			return r
		}
		return ' '
	}, string(runes[:at]))
	return string(runes), indent
}

// List is several faults, reported together.
type List []*Error

func (l List) Error() string {
	texts := make([]string, len(l))
	for i, e := range l {
		texts[i] = e.Error()
	}
	return strings.Join(texts, "\n")
}

func (l List) Unwrap() []error {
	errs := make([]error, len(l))
	for i, e := range l {
		errs[i] = e
	}
	return errs
}

// Err returns l as an error, or nil if it is empty.
func (l List) Err() error {
	if len(l) == 0 {
		return nil
	}
	return l
}
