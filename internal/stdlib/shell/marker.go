package shell

import (
	"iter"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// While a script is examined, each placeholder is a marker: its index between
// two noncharacters, which the parser takes for plain text anywhere.
const (
	markerStart = "\ufdd0"
	markerEnd   = "\ufdd1"
)

func marker(index int) string { return markerStart + strconv.Itoa(index) + markerEnd }

// markers yields the index of each marker in text.
func markers(text string) iter.Seq[int] {
	return func(yield func(int) bool) {
		for rest := text; ; {
			_, after, found := strings.Cut(rest, markerStart)
			if !found {
				return
			}
			number, after, _ := strings.Cut(after, markerEnd)
			if index, err := strconv.Atoi(number); err == nil && !yield(index) {
				return
			}
			rest = after
		}
	}
}

func hasMarker(text string) bool { return strings.Contains(text, markerStart) }

// textOf returns the text that node holds directly.
func textOf(node syntax.Node) string {
	switch node := node.(type) {
	case *syntax.Lit:
		return node.Value
	case *syntax.SglQuoted:
		return node.Value
	}
	return ""
}

// markersIn returns the markers anywhere under node, run together.
func markersIn(node syntax.Node) string {
	var found strings.Builder
	for part := range syntax.Preorder(node) {
		for index := range markers(textOf(part)) {
			found.WriteString(marker(index))
		}
	}
	return found.String()
}

// Stand-ins, in what [literal] returns, for parts whose text is not known.
const (
	someExpansion = "$"
	someProcess   = "<("
)

// literal returns a word without its quotes. If it has expansions, known is
// false, and each shows as a stand-in followed by the markers inside it.
func literal(word *syntax.Word) (text string, known bool) {
	var b strings.Builder
	known = true
	var add func(parts []syntax.WordPart, quoted bool)
	add = func(parts []syntax.WordPart, quoted bool) {
		for _, part := range parts {
			switch part := part.(type) {
			case *syntax.Lit:
				b.WriteString(unescape(part.Value, quoted))
			case *syntax.SglQuoted:
				b.WriteString(part.Value)
			case *syntax.DblQuoted:
				add(part.Parts, true)
			case *syntax.ProcSubst:
				known = false
				b.WriteString(someProcess + markersIn(part))
			default:
				known = false
				b.WriteString(someExpansion)
				if p, ok := part.(*syntax.ParamExp); ok && p.Param != nil {
					b.WriteString(p.Param.Value)
				}
				b.WriteString(markersIn(part))
			}
		}
	}
	add(word.Parts, false)
	return b.String(), known
}

func unescape(text string, quoted bool) string {
	var b strings.Builder
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) && (!quoted || strings.IndexByte("\\\"$`", text[i+1]) >= 0) {
			i++
		}
		b.WriteByte(text[i])
	}
	return b.String()
}

func literals(words []*syntax.Word) []string {
	texts := make([]string, len(words))
	for i, word := range words {
		texts[i], _ = literal(word)
	}
	return texts
}

// soleMarker returns the index of the marker that is all of text.
func soleMarker(text string) (index int, ok bool) {
	for index := range markers(text) {
		return index, text == marker(index)
	}
	return 0, false
}

// fill replaces the markers in text. It does not look at what it puts in.
func fill(text string, with func(index int) string) string {
	var out strings.Builder
	for index := range markers(text) {
		before, rest, _ := strings.Cut(text, marker(index))
		out.WriteString(before)
		out.WriteString(with(index))
		text = rest
	}
	return out.String() + text
}
