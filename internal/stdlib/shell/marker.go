package shell

import (
	"iter"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// While a command is examined, each placeholder is a marker: its index between
// two noncharacters, which the parser takes for plain text anywhere.
const (
	markerStart = "\ufdd0"
	markerEnd   = "\ufdd1"
)

func marker(index int) string { return markerStart + strconv.Itoa(index) + markerEnd }

// markers yields the index of each marker in text.
func markers(text string) iter.Seq[int] {
	return func(yield func(int) bool) {
		for _, piece := range strings.Split(text, markerStart)[1:] {
			number, _, _ := strings.Cut(piece, markerEnd)
			if index, err := strconv.Atoi(number); err == nil && !yield(index) {
				return
			}
		}
	}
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
	var pieces []string
	for index := range markers(text) {
		before, after, _ := strings.Cut(text, marker(index))
		pieces = append(pieces, before, with(index))
		text = after
	}
	return strings.Join(append(pieces, text), "")
}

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

// allText returns the text anywhere under node, run together.
func allText(node syntax.Node) string {
	var text strings.Builder
	for part := range syntax.Preorder(node) {
		text.WriteString(textOf(part))
	}
	return text.String()
}

// ownText returns the text under node that may become part of its value. It
// leaves out inner commands, and patterns such as that of ${x#…}.
func ownText(node syntax.Node) string {
	var text strings.Builder
	var patterns []syntax.Node
	syntax.Walk(node, func(part syntax.Node) bool {
		text.WriteString(textOf(part))
		if p, ok := part.(*syntax.ParamExp); ok && p.Repl != nil {
			patterns = append(patterns, p.Repl.Orig)
		} else if ok && p.Exp != nil && defaultOf(p) == nil {
			patterns = append(patterns, p.Exp.Word)
		}
		_, isCommand := part.(*syntax.Stmt)
		return !isCommand && !slices.Contains(patterns, part)
	})
	return text.String()
}

// literal returns a word's parts without their quotes. An expansion shows as "$"
// and the text inside it, and a process substitution as "<(" and that text.
func literal(parts []syntax.WordPart, inQuotes bool) string {
	var text strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			text.WriteString(unescape(part.Value, inQuotes))
		case *syntax.SglQuoted:
			text.WriteString(part.Value)
		case *syntax.DblQuoted:
			text.WriteString(literal(part.Parts, true))
		case *syntax.ProcSubst:
			text.WriteString("<(" + allText(part))
		default:
			text.WriteString("$" + allText(part))
		}
	}
	return text.String()
}

// unquote returns the literal text of a word.
func unquote(word *syntax.Word) string { return literal(word.Parts, false) }

func unescape(text string, inQuotes bool) string {
	var plain strings.Builder
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) && (!inQuotes || strings.IndexByte("\\\"$`", text[i+1]) >= 0) {
			i++
		}
		plain.WriteByte(text[i])
	}
	return plain.String()
}
