package tty

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/mattn/go-runewidth"
)

var colourCodes = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("\x1b\\[[0-9;:]*m") })

// Harmless returns text that a terminal shows and does not obey. Line breaks and
// tabs stay, colours go, and other control characters are spelt out, as in \x07.
func Harmless(text string) string {
	if strings.Contains(text, "\x1b") {
		text = colourCodes().ReplaceAllLiteralString(text, "")
	}
	return spellOut(text)
}

// HarmlessInColour is [Harmless], but keeps colours, up to the end of text.
func HarmlessInColour(text string) string {
	if !strings.Contains(text, "\x1b") {
		return spellOut(text)
	}
	var b strings.Builder
	from := 0
	for _, code := range colourCodes().FindAllStringIndex(text, -1) {
		b.WriteString(spellOut(text[from:code[0]]) + text[code[0]:code[1]])
		from = code[1]
	}
	return b.String() + spellOut(text[from:]) + reset
}

func isControl(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' && r != '\n' && r != '\t' || r == 0x7f
	}
	// The overrides and isolates of direction can make a line read as another.
	return unicode.IsControl(r) || r >= 0x202a && r <= 0x202e || r >= 0x2066 && r <= 0x2069
}

func spellOut(text string) string {
	if !strings.ContainsFunc(text, isControl) && utf8.ValidString(text) {
		return text
	}
	var b strings.Builder
	for _, r := range strings.ReplaceAll(text, "\r\n", "\n") {
		switch {
		case !isControl(r):
			b.WriteRune(r)
		case r <= 0xff:
			fmt.Fprintf(&b, `\x%02x`, r)
		default:
			fmt.Fprintf(&b, `\u%04x`, r)
		}
	}
	return b.String()
}

// OneLine returns [Harmless] text with a space for each run of blanks and line breaks.
func OneLine(text string) string {
	if text = Harmless(text); strings.ContainsAny(text, "\n\t") {
		return strings.Join(strings.Fields(text), " ")
	}
	return text
}

// Gist returns the start of text as [OneLine], in at most width columns. Its
// cost does not grow with the text.
func Gist(text string, width int) string {
	return CutEnd(OneLine(strings.ToValidUTF8(text[:min(len(text), 16*width)], "\uFFFD")), width)
}

// Width returns the columns that a line without colours takes.
func Width(line string) int { return runewidth.StringWidth(line) }

// CutEnd shortens a line without colours to width columns.
func CutEnd(line string, width int) string { return runewidth.Truncate(line, max(width, 1), "…") }

// CutStart is like [CutEnd], but keeps the end.
func CutStart(line string, width int) string {
	if excess := Width(line) - max(width, 1); excess > 0 {
		return runewidth.TruncateLeft(line, excess+Width("…"), "…")
	}
	return line
}

// A Colour is a style of text.
type Colour string

// The colours, from the terminal's own palette.
const (
	Red    Colour = "\x1b[31m"
	Green  Colour = "\x1b[32m"
	Yellow Colour = "\x1b[33m"
	Cyan   Colour = "\x1b[36m"
	Faint  Colour = "\x1b[2m"

	reset = "\x1b[0m"
)
