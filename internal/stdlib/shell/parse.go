package shell

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"
)

// parsers are kept, as a new one costs more than parsing a short command.
var parsers sync.Pool

// hideReturns gives source as the parser gets it. The parser drops the CR of a
// CRLF, where bash keeps it as part of a word.
func hideReturns(source string) string { return strings.ReplaceAll(source, "\r", "\x01") }

func parse(source string) (*syntax.File, error) {
	source = hideReturns(source)
	parser, ok := parsers.Get().(*syntax.Parser)
	if !ok {
		parser = syntax.NewParser(syntax.Variant(syntax.LangBash), syntax.KeepComments(true))
	}
	defer parsers.Put(parser)
	tree, err := parser.Parse(strings.NewReader(source), "")
	if err == nil {
		if ended := quoteDelimiters(tree, endComments(tree, source)); ended != source {
			return parser.Parse(strings.NewReader(ended), "")
		}
	}
	return tree, err
}

// endComments blanks each backslash that ends a comment. The parser carries the
// command on into the next line there, and bash does not.
func endComments(tree *syntax.File, source string) string {
	if !strings.Contains(source, "\\\n") {
		return source
	}
	text := []byte(source)
	for node := range syntax.Preorder(tree) {
		if comment, ok := node.(*syntax.Comment); ok && strings.HasSuffix(comment.Text, "\\\n") {
			start := min(int(comment.Hash.Offset()), len(source))
			if at := strings.Index(source[start:], "\\\n"); at >= 0 {
				text[start+at] = ' '
			}
		}
	}
	return string(text)
}

// quoteDelimiters puts each partly quoted delimiter, such as 'EOF' before a CR, all
// in quotes, and moves no other text. The parser heeds only the last part's quotes.
func quoteDelimiters(tree *syntax.File, source string) string {
	if !strings.Contains(source, "<<") {
		return source
	}
	text := []byte(source)
	for node := range syntax.Preorder(tree) {
		if r, ok := node.(*syntax.Redirect); ok && r.Hdoc != nil && len(r.Word.Parts) > 1 {
			from, to := int(r.Word.Pos().Offset()), int(r.Word.End().Offset())
			if delimiter, known := literal(r.Word); known && to <= len(text) && len(delimiter)+2 <= to-from {
				copy(text[from:to], "'"+delimiter+"'"+strings.Repeat(" ", to-from))
			}
		}
	}
	return string(text)
}

// endTests puts a semicolon after each [[ … ]] that ends a line on which a
// here-document opens. The parser would take the document's first line for a command.
func endTests(tree *syntax.File, source string) string {
	if !strings.Contains(source, "<<") {
		return source
	}
	var out strings.Builder
	done, opened := 0, uint(0)
	for node := range syntax.Preorder(tree) {
		switch node := node.(type) {
		case *syntax.Redirect:
			if node.Op == syntax.Hdoc || node.Op == syntax.DashHdoc {
				opened = node.OpPos.Line()
			}
		case *syntax.TestClause:
			end := min(int(node.End().Offset()), len(source))
			if rest := strings.TrimLeft(source[end:], " \t"); node.End().Line() == opened && end > done && strings.IndexAny(rest, "#\n") == 0 {
				out.WriteString(source[done:end] + ";")
				done = end
			}
		}
	}
	return out.String() + source[done:]
}

// syntaxError quotes the line of a fault, with its placeholders as they were written.
func syntaxError(err error, marked string, slots []slot) error {
	at, message := syntax.Pos{}, err.Error()
	if fault, ok := errors.AsType[syntax.ParseError](err); ok {
		at = fault.Pos
	} else if fault, ok := errors.AsType[syntax.LangError](err); ok {
		at = fault.Pos
	}
	message = strings.TrimPrefix(message, at.String()+": ")
	if lines := strings.Split(marked, "\n"); at.Line() > 0 && int(at.Line()) <= len(lines) {
		message += fmt.Sprintf(", in line %d", at.Line())
		if line := strings.TrimSpace(lines[at.Line()-1]); len(line) <= 200 { // a cut could halve a secret
			message += ": " + line
		}
	}
	return errors.New("bad shell syntax: " + fill(message, func(i int) string { return slots[i].String() }))
}
