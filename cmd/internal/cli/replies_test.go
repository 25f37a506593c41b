package cli

import (
	"strings"
	"testing"
)

func TestRepliesDoNotMixWithinALine(t *testing.T) {
	var out strings.Builder
	pauses := 0
	w := &replyWriter{out: &out, held: map[string]string{}, pause: func() func() {
		pauses++
		return func() { pauses-- }
	}}
	w.add("a", "one ")
	w.add("b", "uno\ndos ")
	if out.String() != "a | one " || pauses != 1 {
		t.Errorf("got %q and %d pauses", &out, pauses)
	}
	w.add("a", "two\n")
	w.add("a", "three\n")
	w.add("b", "tres\n")
	if out.String() != "a | one two\nb | uno\nb | dos tres\na | three\n" || pauses != 0 {
		t.Errorf("got %q and %d pauses", &out, pauses)
	}
}
