// Package layout fits text to a terminal. Widths are in columns, and a width of
// zero is no bound.
package layout

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/mattn/go-runewidth"
)

// Width returns how many columns a line takes.
func Width(line string) int { return runewidth.StringWidth(line) }

// Printable returns text with escapes in place of what a terminal would obey or
// cannot show. Line breaks and tabs stay.
func Printable(text string) string {
	if !strings.ContainsFunc(text, isControl) && utf8.ValidString(text) {
		return text
	}
	var b strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		isInvalid := r == utf8.RuneError && size == 1
		if isControl(r) || isInvalid {
			b.WriteString(strings.Trim(strconv.Quote(text[:size]), `"`))
		} else {
			b.WriteString(text[:size])
		}
		text = text[size:]
	}
	return b.String()
}

// isControl reports whether a terminal would obey r. That includes the overrides
// and isolates of direction, which can make a line read as another, but not the
// marks of direction, which ordinary Arabic and Hebrew text has.
func isControl(r rune) bool {
	if r == '\n' || r == '\t' {
		return false
	}
	return unicode.IsControl(r) || (r >= 0x202a && r <= 0x202e) || (r >= 0x2066 && r <= 0x2069)
}

// Cut returns text cut after limit characters, with "…" in place of the rest.
func Cut(text string, limit int) string {
	for at := range text {
		limit--
		if limit < 0 {
			return text[:at] + "…"
		}
	}
	return text
}

// Line returns text as one printable line, cut after limit characters.
func Line(text string, limit int) string {
	lines := strings.Split(Cut(text, limit), "\n")
	for i := 1; i < len(lines); i++ {
		lines[i] = strings.TrimLeft(lines[i], " \t")
	}
	return Printable(strings.ReplaceAll(strings.Join(lines, " ↵ "), "\t", " "))
}

// Fill writes pieces with gap between them, on as many lines as width needs.
// The first line starts with first, and the others with rest. A piece that is too
// wide is broken at its spaces, or else anywhere.
func Fill(b *strings.Builder, first, rest, gap string, pieces []string, width int) {
	const leastRoom = 12
	f := filler{
		out:      b,
		rest:     rest,
		room:     max(width-Width(first), leastRoom),
		restRoom: max(width-Width(rest), leastRoom),
	}
	b.WriteString(first)
	if width == 0 {
		b.WriteString(strings.Join(pieces, gap))
		pieces = nil
	}
	for _, piece := range pieces {
		if Width(piece) <= f.restRoom {
			f.add(gap, piece)
			continue
		}
		before := gap
		for word := range strings.SplitSeq(piece, " ") {
			for part := range strings.SplitSeq(runewidth.Wrap(word, f.restRoom), "\n") {
				f.add(before, part)
			}
			before = " "
		}
	}
	b.WriteByte('\n')
}

// Paragraph is [Fill] for the words of text.
func Paragraph(b *strings.Builder, first, rest, text string, width int) {
	Fill(b, first, rest, " ", strings.Fields(text), width)
}

// A filler writes pieces of text, and starts a new line when one is full.
type filler struct {
	out            *strings.Builder
	rest           string
	room, restRoom int // what is left of this line, and what a new one has
	begun          bool
}

func (f *filler) add(gap, text string) {
	switch {
	case !f.begun:
		gap = ""
	case len(gap)+Width(text) > f.room:
		f.out.WriteString("\n" + f.rest)
		gap = ""
		f.room = f.restRoom
	}
	f.out.WriteString(gap + text)
	f.room -= len(gap) + Width(text)
	f.begun = true
}
