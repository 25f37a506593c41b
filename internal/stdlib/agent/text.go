package agent

import (
	"strings"
	"unicode"
)

const (
	thinkStart = "<think>"
	thinkEnd   = "</think>"
)

// withoutReasoning returns the answer in a reply that may begin with the model's
// reasoning. If that never ends, there is no answer.
func withoutReasoning(reply string) string {
	if !strings.HasPrefix(strings.TrimSpace(reply), thinkStart) {
		return reply
	}
	_, answer, _ := strings.Cut(reply, thinkEnd)
	return strings.TrimLeftFunc(answer, unicode.IsSpace)
}

// A liveText passes on the answer in one reply as it arrives. It passes whole
// words only, so that masking never sees part of a key.
type liveText struct {
	show     func(string)
	received strings.Builder
	shown    int // how much of the answer
}

func (l *liveText) add(piece string) {
	l.received.WriteString(piece)
	answer := withoutReasoning(l.received.String())
	words := strings.LastIndexAny(answer[l.shown:], " \n") + 1
	// White space alone may still be followed by reasoning.
	if words > 0 && strings.TrimSpace(answer[:l.shown+words]) != "" {
		l.show(answer[l.shown : l.shown+words])
		l.shown += words
	}
}

// end passes on the rest, and ends the line. If nothing came in pieces, the rest is the whole reply.
func (l *liveText) end(whole string) {
	if l.received.Len() > 0 {
		whole = l.received.String()
	}
	answer := withoutReasoning(whole)
	if answer != "" && !strings.HasSuffix(answer, "\n") {
		answer += "\n"
	}
	if len(answer) > l.shown {
		l.show(answer[l.shown:])
	}
}
