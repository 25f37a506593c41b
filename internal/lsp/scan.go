package lsp

import (
	"sort"
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind int

const (
	noToken   tokenKind = iota
	nameToken           // a name, a keyword or a number
	stringToken
	markToken // an operator or a bracket
)

type token struct {
	span
	kind tokenKind
	text string
	// parent is the index of the bracket that it lies in, or -1. A closing bracket lies in its own.
	parent int
	// next is, for an opening bracket, the index of what ends it: its closing bracket, or the next statement.
	next int
	// indent is the column of a token that starts a statement, and otherwise -1.
	indent int
	// unclosed says that a string lacks its last quotes.
	unclosed bool
}

// A tokenized is Starlark source as tokens. Any text can be one, however broken.
type tokenized struct {
	text     string
	tokens   []token
	comments []span
}

func tokenize(text string) *tokenized {
	t, balanced := scan(text, false)
	if !balanced {
		t, _ = scan(text, true)
	}
	return t
}

// scan splits text into tokens. With mend, open brackets end at a line that is
// indented no more than the start of their statement.
func scan(text string, mend bool) (_ *tokenized, balanced bool) {
	t := &tokenized{text: text}
	var open []int
	closeAll := func() {
		for _, bracket := range open {
			t.tokens[bracket].next = len(t.tokens)
		}
		open = nil
	}
	lineStart := len(text) - len(strings.TrimPrefix(text, "\uFEFF"))
	startsLine := true
	statementIndent := 0
	for at := lineStart; at < len(text); {
		switch text[at] {
		case '\n', '\r':
			at++
			lineStart = at
			startsLine = true
			continue
		case ' ', '\t':
			at++
			continue
		case '\\':
			at = len(text) - len(strings.TrimLeft(text[at+1:], "\r\n"))
			continue
		case '#':
			end := lineEnd(text, at)
			t.comments = append(t.comments, span{at, end})
			at = end
			continue
		}
		next := scanToken(text, at)
		closes := next.text == ")" || next.text == "]" || next.text == "}"
		if mend && startsLine && !closes && at-lineStart <= statementIndent {
			closeAll()
		}
		if len(open) > 0 {
			next.parent = open[len(open)-1]
		} else if startsLine || len(t.tokens) == 0 {
			statementIndent = at - lineStart
			next.indent = statementIndent
		}
		if closes && len(open) > 0 {
			t.tokens[next.parent].next = len(t.tokens)
			open = open[:len(open)-1]
		} else if next.opens() {
			open = append(open, len(t.tokens))
		}
		t.tokens = append(t.tokens, next)
		at = next.end
		startsLine = false
	}
	balanced = len(open) == 0
	closeAll()
	return t, balanced
}

func (t token) opens() bool { return t.text == "(" || t.text == "[" || t.text == "{" }

// scanToken returns the token that starts at an offset.
func scanToken(text string, start int) token {
	t := token{span: span{start, nameEnd(text, start)}, kind: nameToken, parent: -1, indent: -1}
	prefix := text[start:t.end]
	rest := text[t.end:]
	isQuoted := strings.HasPrefix(rest, `"`) || strings.HasPrefix(rest, "'")
	switch {
	case isQuoted && strings.Trim(prefix, "rb") == "":
		t.kind = stringToken
		t.end, t.unclosed = stringEnd(text, t.end)
	case prefix == "":
		t.kind = markToken
		_, size := utf8.DecodeRuneInString(rest)
		isComparisonOrUpdate := strings.Contains("=!<>+-*/%|&^", rest[:1]) && strings.HasPrefix(rest[1:], "=")
		if isComparisonOrUpdate || strings.HasPrefix(rest, "**") {
			size = 2
		}
		t.end += size
	}
	t.text = text[start:t.end]
	return t
}

// stringEnd returns the end of the string whose first quote is at start.
func stringEnd(text string, start int) (end int, unclosed bool) {
	quotes := strings.Repeat(text[start:start+1], 3)
	if !strings.HasPrefix(text[start:], quotes) {
		quotes = quotes[:1]
	}
	for at := start + len(quotes); at < len(text); at++ {
		switch {
		case strings.HasPrefix(text[at:], "\\\r\n"):
			at += 2
		case text[at] == '\\':
			at++
		case strings.HasPrefix(text[at:], quotes):
			return at + len(quotes), false
		case len(quotes) == 1 && (text[at] == '\n' || text[at] == '\r'):
			return at, true
		}
	}
	return len(text), true
}

func isNameRune(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }

// nameStart returns where the name starts that ends at an offset.
func nameStart(text string, end int) int { return len(strings.TrimRightFunc(text[:end], isNameRune)) }

// nameEnd returns where the name ends that starts at an offset.
func nameEnd(text string, start int) int {
	return len(text) - len(strings.TrimLeftFunc(text[start:], isNameRune))
}

func lineEnd(text string, offset int) int {
	if length := strings.IndexAny(text[offset:], "\r\n"); length >= 0 {
		return offset + length
	}
	return len(text)
}

// token returns the token with an index. Outside the list, it is an empty one at the end of the text.
func (t *tokenized) token(i int) token {
	if i < 0 || i >= len(t.tokens) {
		return token{span: span{len(t.text), len(t.text)}, parent: -1}
	}
	return t.tokens[i]
}

// is reports whether the token with an index has that text.
func (t *tokenized) is(i int, text string) bool { return t.token(i).text == text }

// content returns the text between a string's quotes, as it is written. For another token it is "".
func (t *tokenized) content(i int) string {
	if t.token(i).kind != stringToken {
		return ""
	}
	return strings.Trim(strings.TrimLeft(t.token(i).text, "rb"), `"'`)
}

// before returns the index of the last token that starts before an offset, or -1.
func (t *tokenized) before(offset int) int {
	return sort.Search(len(t.tokens), func(i int) bool { return t.tokens[i].start >= offset }) - 1
}

// chainStart returns the index of the first name in the dotted name that ends at last.
func (t *tokenized) chainStart(last int) int {
	for t.is(last-1, ".") && t.token(last-2).kind == nameToken {
		last -= 2
	}
	return last
}

// bracketAfter returns the index of the innermost bracket that is open after the token i, or -1.
func (t *tokenized) bracketAfter(i int) int {
	last := t.token(i)
	switch {
	case last.opens():
		return i
	case last.parent >= 0 && t.token(last.parent).next == i:
		return t.token(last.parent).parent
	}
	return last.parent
}

// callEnd returns the offset at which the bracket ends that the token i opens or lies in.
func (t *tokenized) callEnd(i int) int {
	if bracket := t.bracketAfter(i); bracket >= 0 {
		return t.token(t.token(bracket).next).start
	}
	return t.token(i).end
}

// items returns the index of the first token of each item that commas separate within a bracket.
func (t *tokenized) items(bracket int) (firsts []int) {
	for i := bracket + 1; i < t.token(bracket).next; i++ {
		if t.token(i).parent == bracket && (i == bracket+1 || t.is(i-1, ",")) {
			firsts = append(firsts, i)
		}
	}
	return firsts
}
