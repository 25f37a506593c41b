package tty

import (
	"regexp"
	"strings"
	"sync"

	"github.com/mattn/go-runewidth"

	"github.com/starflow-lang/starflow/internal/lang/layout"
)

var colourCodes = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("\x1b\\[[0-9;:]*m") })

// Harmless returns text that a terminal shows and does not obey. Line breaks and
// tabs stay, colours go, and other control characters are escaped, as in \x1b.
func Harmless(text string) string {
	if strings.Contains(text, "\x1b") {
		text = colourCodes().ReplaceAllLiteralString(text, "")
	}
	return escape(text)
}

// HarmlessInColour is like [Harmless], but keeps colours. They end with the text.
func HarmlessInColour(text string) string {
	if !strings.Contains(text, "\x1b") {
		return escape(text)
	}
	var b strings.Builder
	from := 0
	for _, code := range colourCodes().FindAllStringIndex(text, -1) {
		start := code[0]
		end := code[1]
		b.WriteString(escape(text[from:start]))
		b.WriteString(text[start:end])
		from = end
	}
	return b.String() + escape(text[from:]) + reset
}

// escape escapes control characters, but takes a Windows line break for a line break.
func escape(text string) string {
	return layout.Printable(strings.ReplaceAll(text, "\r\n", "\n"))
}

// OneLine returns [Harmless] text. If that has line breaks or tabs, each run of
// white space becomes one space.
func OneLine(text string) string {
	text = Harmless(text)
	if strings.ContainsAny(text, "\n\t") {
		return strings.Join(strings.Fields(text), " ")
	}
	return text
}

// Preview returns the start of text as [OneLine], in at most width columns. Its
// cost does not grow with the text.
func Preview(text string, width int) string {
	const maxBytesPerColumn = 16
	start := text[:min(len(text), maxBytesPerColumn*width)]
	return CutEnd(OneLine(strings.ToValidUTF8(start, "\uFFFD")), width)
}

// CutEnd shortens a line without colours to width columns.
func CutEnd(line string, width int) string {
	return runewidth.Truncate(line, max(width, 1), "…")
}

// CutStart is like [CutEnd], but keeps the end.
func CutStart(line string, width int) string {
	excess := layout.Width(line) - max(width, 1)
	if excess <= 0 {
		return line
	}
	return runewidth.TruncateLeft(line, excess+layout.Width("…"), "…")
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
