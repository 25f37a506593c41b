package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// checkCode refuses the placeholders in a shell's code, and holds those in any other code to plain words.
func (s *survey) checkCode(uses []use) {
	for _, u := range uses {
		if u.shell {
			s.refuse("is in the code for "+u.name+", where its value would be run; "+u.advice, u.words...)
		} else {
			s.ask(plainWord("the code for "+u.name, u.advice), u.words...)
		}
	}
}

// checkInput is checkCode for the input of a reader, which is nil if the input is only data.
func (s *survey) checkInput(reader *use, input ...string) {
	switch {
	case reader == nil:
	case reader.runsShell():
		s.refuse("is in the input of a shell, where its value would be run; "+bash.advice+
			`, or give it to sh -s -- {{…}} as "$1" `+
			`(if a $VARIABLE there is a host or a file, put it in double quotes)`, input...)
	default:
		s.ask(plainWord("the code that "+reader.name+" reads", reader.advice), input...)
	}
}

func (u *use) runsShell() bool { return u.shell || u.operands == commandLine }

// usesOfCall finds the code in a simple command, both as it is written and as it
// may turn out. A variable may be only options or a wrapper, as in $SUDO ssh
// $OPTIONS host, and a function may run its arguments, as in retry 3 ssh host.
func (s *survey) usesOfCall(call *syntax.CallExpr) []use {
	if len(call.Args) == 0 {
		return nil
	}
	_, isFunction := s.functions[call.Args[0].Lit()]
	wrapped := isFunction || mayVanish(call.Args[0])
	written := unquoteAll(call.Args)
	uses := usesOf(written, wrapped)
	certain := []string{written[0]}
	for i := 1; i < len(written); i++ {
		if !mayVanish(call.Args[i]) || strings.HasPrefix(written[i-1], "-") {
			certain = append(certain, written[i])
		}
	}
	if len(certain) < len(written) {
		for _, u := range usesOf(certain, wrapped) {
			u.readsInput = u.readsInput && u.runsShell()
			uses = append(uses, u)
		}
	}
	return uses
}

// mayVanish reports whether word is a variable that expands to any number of words.
func mayVanish(word *syntax.Word) bool {
	_, isVariable := word.Parts[0].(*syntax.ParamExp)
	text := unquote(word)
	return isVariable && len(word.Parts) == 1 || strings.HasPrefix(text, "$") && strings.HasSuffix(text, "@")
}

// readerOf returns the first of a command's uses that runs its input, or nil.
func readerOf(uses []use) *use {
	for i, u := range uses {
		if u.readsInput {
			return &uses[i]
		}
		if u.operands != commandLine || !u.input {
			continue
		}
		// The command of ssh gets the input, as in ssh host 'bash -s'.
		for _, code := range u.words {
			if !strings.Contains(code, " ") {
				continue
			}
			if tree, err := parse(code); err == nil {
				if reader := new(survey).readerIn(tree); reader != nil {
					return reader
				}
			}
		}
	}
	return nil
}

// readerIn returns a command under node that runs the input of node, or nil.
func (s *survey) readerIn(node syntax.Node) *use {
	var reader *use
	syntax.Walk(node, func(part syntax.Node) bool {
		if reader != nil {
			return false
		}
		switch part := part.(type) {
		case *syntax.CallExpr:
			reader = readerOf(s.usesOfCall(part))
			return false
		case *syntax.Stmt:
			return len(inputOf(part)) == 0
		case *syntax.BinaryCmd:
			if isPipe(part) && allText(part.X) != "cat" {
				reader = s.readerIn(part.X)
				return false
			}
		}
		return true
	})
	return reader
}

func isPipe(command *syntax.BinaryCmd) bool {
	return command.Op == syntax.Pipe || command.Op == syntax.PipeAll
}

// inputOf returns the text of each input that a statement redirects. That of a file is "".
func inputOf(statement *syntax.Stmt) []string {
	var inputs []string
	for _, redirect := range statement.Redirs {
		switch text := unquote(redirect.Word); {
		case redirect.Hdoc != nil:
			inputs = append(inputs, allText(redirect.Hdoc))
		case redirect.Op == syntax.WordHdoc, redirect.Op == syntax.RdrIn && strings.HasPrefix(text, "<("):
			inputs = append(inputs, text)
		case redirect.Op == syntax.RdrIn:
			inputs = append(inputs, "")
		}
	}
	return inputs
}

// printedBy returns the words and documents that the commands under node write out.
func printedBy(node syntax.Node) []string {
	var printed []string
	for part := range syntax.Preorder(node) {
		switch part := part.(type) {
		case *syntax.Stmt:
			printed = append(printed, inputOf(part)...)
		case *syntax.CallExpr:
			words := unquoteAll(part.Args)
			if slices.Contains(words, "echo") || slices.Contains(words, "printf") {
				printed = append(printed, words...)
			}
		}
	}
	return printed
}
