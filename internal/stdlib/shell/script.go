package shell

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"

	"github.com/starflow-lang/starflow/lang/value"
)

// The parser recurses, so a script's size and what can nest in it are bounded.
const (
	maxScript  = 1 << 20
	maxOpeners = 20_000
)

// parsers are kept, because a new one costs more than parsing a short command.
var parsers = sync.Pool{New: func() any { return syntax.NewParser(syntax.KeepComments(true)) }}

// parse reads a script as bash would. Offsets in the tree are those of source.
func parse(source string) (*syntax.File, error) {
	openers := 0
	for _, opener := range "({[`|&!" {
		openers += strings.Count(source, string(opener))
	}
	if len(source) > maxScript || openers > maxOpeners {
		return nil, fmt.Errorf("command size %w: a command may have %d bytes, "+
			"and %d brackets and operators; put it in a file",
			value.ErrLimit, maxScript, maxOpeners)
	}
	parser := parsers.Get().(*syntax.Parser)
	defer parsers.Put(parser)

	// The parser drops the CR of a CRLF, which bash keeps as part of a word.
	source = strings.ReplaceAll(source, "\r", "\x01")
	tree, err := parser.Parse(strings.NewReader(source), "")
	if err != nil || !strings.Contains(source, "\\\n") {
		return tree, err
	}
	// The parser carries a command on after a comment that ends in a backslash, and bash does not.
	mended := []byte(source)
	for node := range syntax.Preorder(tree) {
		if comment, ok := node.(*syntax.Comment); ok && strings.HasSuffix(comment.Text, "\\\n") {
			start := min(int(comment.Hash.Offset()), len(source))
			if at := strings.Index(source[start:], "\\\n"); at >= 0 {
				mended[start+at] = ' '
			}
		}
	}
	return parser.Parse(strings.NewReader(string(mended)), "")
}

// syntaxError quotes the line of a fault, with its placeholders as they were written.
func syntaxError(err error, marked string, slots []slot) error {
	var at syntax.Pos
	if fault, ok := errors.AsType[syntax.ParseError](err); ok {
		at = fault.Pos
	} else if fault, ok := errors.AsType[syntax.LangError](err); ok {
		at = fault.Pos
	} else {
		return err
	}
	message := strings.TrimPrefix(err.Error(), at.String()+": ")
	lines := strings.Split(marked, "\n")
	if at.Line() > 0 && int(at.Line()) <= len(lines) {
		message += fmt.Sprintf(", in line %d", at.Line())
		// A long line is left out, because a cut could halve a secret.
		if line := strings.TrimSpace(lines[at.Line()-1]); len(line) <= 200 {
			message += ": " + line
		}
	}
	return errors.New("bad shell syntax: " + asWritten(message, slots))
}

func asWritten(marked string, slots []slot) string {
	return fill(marked, func(i int) string { return slots[i].String() })
}

// isSimple reports whether a script is one program and its arguments, with
// nothing for a shell to do but to remove quotes.
func isSimple(tree *syntax.File, source string) bool {
	// Line continuations and carriage returns are left to bash, which reads them best.
	if len(tree.Stmts) != 1 || strings.Contains(source, "\\\n") || strings.Contains(source, "\r") {
		return false
	}
	for node := range syntax.Preorder(tree.Stmts[0]) {
		simple := false
		switch node := node.(type) {
		case *syntax.CallExpr, *syntax.Lit, *syntax.Comment:
			simple = true
		case *syntax.Stmt:
			simple = !node.Negated && !node.Background
		case *syntax.Word:
			simple = !slices.ContainsFunc(node.Parts, func(part syntax.WordPart) bool {
				text, unquoted := part.(*syntax.Lit)
				return unquoted && strings.ContainsAny(text.Value, "*?[{~$")
			})
		case *syntax.SglQuoted:
			simple = !node.Dollar
		case *syntax.DblQuoted:
			simple = !node.Dollar
		}
		if !simple {
			return false
		}
	}
	return true
}

// wordsOf returns the arguments, assigned values and redirected files of a script.
func wordsOf(tree *syntax.File) []string {
	var words []string
	var documents []*syntax.Word
	for node := range syntax.Preorder(tree) {
		if redirect, ok := node.(*syntax.Redirect); ok {
			documents = append(documents, redirect.Hdoc)
		}
		if word, ok := node.(*syntax.Word); ok && !slices.Contains(documents, word) {
			words = append(words, unquote(word))
		}
	}
	return words
}
