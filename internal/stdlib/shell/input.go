package shell

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// checkInput refuses the placeholders in input if a command under node runs it.
func (s *survey) checkInput(node syntax.Node, input func() []string) {
	if len(s.slots) == 0 {
		return
	}
	if readsCode(node, asWritten) {
		s.refuseCode("the input of a shell", input()...)
	} else if readsCode(node, s.atWorst) {
		s.refuseCode("what may be the input of a shell (if a $VARIABLE there is a host or a file, put it in double quotes)", input()...)
	}
}

func asWritten(call *syntax.CallExpr) []string { return literals(call.Args) }

// atWorst returns the words of the command that call may turn out to be. A
// function may run its arguments, as in retry 3 ssh host, and an expansion may
// be only options or a wrapper, as in $SUDO ssh $OPTIONS host.
func (s *survey) atWorst(call *syntax.CallExpr) (words []string) {
	for i, word := range call.Args {
		switch text, _ := literal(word); {
		case i == 0 && s.mayVanish(word):
			words = append(words, "exec")
		case !isAnyWords(word) || strings.HasPrefix(call.Args[i-1].Lit(), "-"): // it is an option's value
			words = append(words, text)
		}
	}
	return words
}

// mayVanish reports whether word, at the start of a command, may only hand on to the rest.
func (s *survey) mayVanish(word *syntax.Word) bool {
	_, isFunction := s.functions[word.Lit()]
	return isFunction || isAnyWords(word)
}

// isAnyWords reports whether word is one variable that expands to any number of words.
func isAnyWords(word *syntax.Word) bool {
	if len(word.Parts) != 1 {
		return false
	}
	part := word.Parts[0]
	quotes, quoted := part.(*syntax.DblQuoted)
	if quoted && len(quotes.Parts) == 1 {
		part = quotes.Parts[0]
	}
	p, ok := part.(*syntax.ParamExp)
	if !ok || p.Param == nil {
		return false
	}
	index, indexed := p.Index.(*syntax.Word)
	return !quoted || p.Param.Value == "@" || indexed && index.Lit() == "@"
}

// readsCode reports whether a command under node runs the input of node as shell code.
func readsCode(node syntax.Node, wordsOf func(*syntax.CallExpr) []string) (reads bool) {
	syntax.Walk(node, func(part syntax.Node) bool {
		switch part := part.(type) {
		case *syntax.CallExpr:
			reads = reads || useOf(wordsOf(part)).readsCode
			return false
		case *syntax.Stmt:
			return len(inputOf(part)) == 0
		case *syntax.BinaryCmd:
			if part.Op == syntax.Pipe || part.Op == syntax.PipeAll {
				call, simple := part.X.Cmd.(*syntax.CallExpr)
				copies := simple && len(call.Args) == 1 && call.Args[0].Lit() == "cat"
				reads = reads || readsCode(part.X, wordsOf) || copies && readsCode(part.Y, wordsOf)
				return false
			}
		}
		return true
	})
	return reads
}

// inputOf returns, for each input of stmt, the markers whose values are in it.
func inputOf(stmt *syntax.Stmt) (found []string) {
	for _, r := range stmt.Redirs {
		switch text, _ := literal(r.Word); {
		case r.Hdoc != nil:
			found = append(found, markersIn(r.Hdoc))
		case r.Op == syntax.WordHdoc, r.Op == syntax.RdrIn && strings.HasPrefix(text, someProcess):
			found = append(found, text)
		case r.Op == syntax.RdrIn:
			found = append(found, "")
		}
	}
	return found
}

// printedBy returns the words and documents that commands under node write out.
func printedBy(node syntax.Node) (found []string) {
	for part := range syntax.Preorder(node) {
		switch part := part.(type) {
		case *syntax.Stmt:
			found = append(found, inputOf(part)...)
		case *syntax.CallExpr:
			found = append(found, useOf(asWritten(part)).printed...)
		}
	}
	return found
}
