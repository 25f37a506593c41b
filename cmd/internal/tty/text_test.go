package tty

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/starflow-lang/starflow/internal/lang/layout"
)

func TestHarmless(t *testing.T) {
	for _, c := range []struct{ text, plain, coloured string }{
		{"a\tb\r\nü 日本", "a\tb\nü 日本", "a\tb\nü 日本"},
		{"שלום\u200f", "שלום\u200f", "שלום\u200f"},
		{"\x1b[1;31mred", "red", "\x1b[1;31mred\x1b[0m"},
		{"\x1b]0;title\a", `\x1b]0;title\a`, `\x1b]0;title\a` + reset},
		{"\x1b[2J\rgone\b", `\x1b[2J\rgone\b`, `\x1b[2J\rgone\b` + reset},
		{"\u009b2J \x9b \u202eabc", `\u009b2J \x9b \u202eabc`, `\u009b2J \x9b \u202eabc`},
	} {
		if plain, coloured := Harmless(c.text), HarmlessInColour(c.text); plain != c.plain || coloured != c.coloured {
			t.Errorf("%q became %q and %q, want %q and %q", c.text, plain, coloured, c.plain, c.coloured)
		}
	}
}

func TestAnyTextFitsOnOneLine(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"\x1b", "[", "31", "m", "\n", "\t", "\r", "\x9b", "\xc2", "a", " ", "日", "e\u0301", "👍"})
	rapid.Check(t, func(t *rapid.T) {
		line := OneLine(strings.Join(rapid.SliceOf(pieces).Draw(t, "text"), ""))
		width := rapid.IntRange(1, 12).Draw(t, "width")
		for _, cut := range []string{CutStart(line, width), CutEnd(line, width)} {
			if !utf8.ValidString(cut) || strings.ContainsFunc(cut, unicode.IsControl) || layout.Width(cut) > width {
				t.Fatalf("%q is not text of at most %d columns", cut, width)
			}
		}
	})
}
