package layout

import (
	"strings"
	"testing"
)

func TestLine(t *testing.T) {
	for text, want := range map[string]string{
		"a\n  b\tc":         "a ↵ b c",
		"\x1b[2J\xff\u202e": `\x1b[2J\xff\u202e`,
		"éééééééé":          "éééééééé",
		"ééééééééé":         "éééééééé…",
	} {
		if got := Line(text, 8); got != want {
			t.Errorf("Line(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestFill(t *testing.T) {
	pieces := []string{"one", "kept whole", "日本語日本語日本語 and more"}
	for width, want := range map[int]string{
		0:  "> one  kept whole  日本語日本語日本語 and more\n",
		14: "> one\n| kept whole\n| 日本語日本語\n| 日本語 and\n| more\n",
	} {
		var b strings.Builder
		if Fill(&b, "> ", "| ", "  ", pieces, width); b.String() != want {
			t.Errorf("at %d columns:\n%s", width, &b)
		}
	}
}
