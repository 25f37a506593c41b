package shell

import (
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A survey finds where each placeholder of a command stands, and what that asks of it.
type survey struct {
	slots []slot
	err   error // the first refusal

	// attributes holds the letters of declare's options, for each variable.
	attributes map[string]string
	// associative is the arguments of declare -A. Any other name=([key]=…) may expand its keys twice.
	associative []*syntax.Assign
	// functions holds the markers in the body of each function.
	functions map[string]string
	// documents is the quoted here-documents that hold a placeholder.
	documents []*syntax.Redirect
	// evaluated is what the shell evaluates as arithmetic, or as a variable's name.
	evaluated []syntax.Node
	// evaluatesNames says that a builtin takes a variable's name from an expansion.
	evaluatesNames bool
}

// refuse records that the first placeholder in texts, if any, cannot stand where it does.
func (s *survey) refuse(why string, texts ...string) {
	for index := range markers(strings.Join(texts, "")) {
		if s.err == nil {
			s.err = fmt.Errorf("%s %s", s.slots[index], why)
		}
	}
}

func (s *survey) refuseCode(place string, texts ...string) {
	s.refuse("is in "+place+`, where its value would be run; pass it in env, as in env = {"VALUE": "{{…}}"}, and write "$VALUE" in the code`, texts...)
}

// ask makes a demand of the placeholders in texts.
func (s *survey) ask(d demand, texts ...string) {
	for index := range markers(strings.Join(texts, "")) {
		if slot := &s.slots[index]; slot.demand != wholeNumber {
			slot.demand = d
		}
	}
}

// examine surveys a script.
func (s *survey) examine(tree *syntax.File) {
	s.noteAttributes(tree)
	var path []syntax.Node
	syntax.Walk(tree, func(node syntax.Node) bool {
		if node == nil {
			path = path[:len(path)-1]
			return true
		}
		path = append(path, node)
		s.visit(path)
		return true
	})
	for i := range s.slots {
		if s.slots[i].quoting == unplaced {
			s.refuse("cannot stand in this part of a command", marker(i))
		}
	}
}

// visit examines the last node of path. Outer nodes come first, so an inner one's demand wins.
func (s *survey) visit(path []syntax.Node) {
	switch node := path[len(path)-1].(type) {
	case *syntax.Comment:
		for index := range markers(node.Text) {
			s.slots[index].quoting = inComment
		}
	case *syntax.Lit, *syntax.SglQuoted:
		if hasMarker(textOf(node)) {
			s.place(path)
		}
	case *syntax.Stmt:
		if node.Cmd != nil && len(node.Redirs) > 0 {
			s.checkInput(node.Cmd, func() []string { return inputOf(node) })
		}
	case *syntax.BinaryCmd:
		if node.Op == syntax.Pipe || node.Op == syntax.PipeAll {
			s.checkInput(node.Y, func() []string { return printedBy(node.X) })
		}
	case *syntax.CallExpr:
		if len(node.Args) > 0 && node.Args[0].Lit() != ":" { // which ignores its words
			s.spread(node.Args...)
		}
		u := useOf(asWritten(node))
		if s.checkUse(u); slices.ContainsFunc(node.Args, s.mayVanish) {
			s.checkUse(useOf(s.atWorst(node)))
		}
		s.askOfWords(node.Args, anyText, u.unsplit...)
		s.askOfWords(node.Args, printfFormat, u.format)
		for _, word := range node.Args[len(node.Args)-len(u.escaped):] {
			for index := range markers(directMarkers(word)) {
				s.slots[index].escaped = true
			}
		}
		s.askOfWords(node.Args, variableName, u.names...)
		s.evaluatesNames = s.evaluatesNames || slices.ContainsFunc(u.names, func(name string) bool { return strings.Contains(name, someExpansion) })
	case *syntax.WordIter:
		s.spread(node.Items...)
	case *syntax.ArrayElem:
		if node.Index == nil && node.Value != nil {
			s.spread(node.Value)
		}
	case *syntax.DeclClause:
		s.checkDeclaration(node)
	case *syntax.Assign:
		if node.Name != nil && node.Value != nil && (node.Name.Value == "PS4" || node.Name.Value == "BASH_ENV") {
			s.refuseCode("the value of "+node.Name.Value, markersIn(node.Value))
		}
	case *syntax.UnaryTest:
		if node.Op == syntax.TsVarSet {
			s.ask(variableName, markersIn(node.X))
			word, _ := node.X.(*syntax.Word)
			s.evaluatesNames = s.evaluatesNames || word == nil || !syntax.ValidName(word.Lit())
		}
	case *syntax.ParamExp:
		s.evaluatesNames = s.evaluatesNames || node.Excl && node.Index == nil
	}
	for _, operand := range s.arithmeticIn(path[len(path)-1]) {
		s.evaluated = append(s.evaluated, operand)
		s.ask(wholeNumber, directMarkers(operand))
	}
}

// checkUse refuses placeholders that a simple command would run.
func (s *survey) checkUse(u use) {
	s.refuseCode("the code for "+u.runner, u.code...)
	s.ask(plainWord, u.remote...)
}

// askOfWords makes a demand of the placeholders that stand in those of words
// whose literal text is among texts, and not in commands inside them.
func (s *survey) askOfWords(words []*syntax.Word, d demand, texts ...string) {
	if !slices.ContainsFunc(texts, hasMarker) {
		return
	}
	for _, word := range words {
		if text, _ := literal(word); hasMarker(text) && slices.Contains(texts, text) {
			s.ask(d, directMarkers(word))
		}
	}
}

// directMarkers returns the markers under node that are in no command of their own,
// and in no pattern such as that of ${x#…}.
func directMarkers(node syntax.Node) (found string) {
	var patterns []syntax.Node
	syntax.Walk(node, func(part syntax.Node) bool {
		if text := textOf(part); hasMarker(text) {
			found += text
		}
		switch part := part.(type) {
		case *syntax.Stmt:
			return false
		case *syntax.ParamExp:
			if part.Repl != nil {
				patterns = append(patterns, part.Repl.Orig)
			} else if part.Exp != nil && defaultOf(part) == nil {
				patterns = append(patterns, part.Exp.Word)
			}
		}
		return !slices.Contains(patterns, part)
	})
	return found
}

// spread notes the unquoted placeholders of words that become separate arguments.
func (s *survey) spread(words ...*syntax.Word) {
	for _, word := range words {
		for _, part := range word.Parts {
			if p, ok := part.(*syntax.ParamExp); ok {
				s.spreadIn(p, len(word.Parts) == 1)
			}
			text, unquoted := part.(*syntax.Lit)
			if !unquoted {
				continue
			}
			for index := range markers(text.Value) {
				switch {
				case s.slots[index].demand != anyText:
				case len(word.Parts) == 1 && text.Value == marker(index):
					s.slots[index].demand = arguments
				default:
					s.slots[index].demand = partOfWord
				}
			}
			for _, braced := range strings.Split(text.Value, "{")[1:] {
				if inside, _, closed := strings.Cut(braced, "}"); closed && strings.Contains(inside, "..") && !strings.ContainsAny(inside, ",/") {
					s.refuse("cannot be a bound of {a..b}, which the shell expands before any value; use $(seq a b)", inside)
				}
			}
		}
	}
}

// spreadIn covers an unquoted expansion. Bash heeds the quotes in ${x:-…}, but
// splits all that ${x:=…} and ${x/a/…} give.
func (s *survey) spreadIn(p *syntax.ParamExp, alone bool) {
	switch word := defaultOf(p); {
	case p.Repl != nil && p.Repl.With != nil:
		s.ask(oneField, directMarkers(p.Repl.With))
	case word == nil:
	case assignsDefault(p):
		s.ask(oneField, directMarkers(word))
	case alone:
		s.spread(word)
	}
}

// place notes the quoting of the placeholders in the text at the end of path.
func (s *survey) place(path []syntax.Node) {
	node, parent := path[len(path)-1], path[len(path)-2]
	found := unplaced
	switch parent := parent.(type) {
	case *syntax.DblQuoted:
		found = inDoubleQuotes
	case *syntax.Word:
		found = bare
		if quotes, ok := node.(*syntax.SglQuoted); ok {
			if found = inSingleQuotes; quotes.Dollar {
				found = inDollarQuotes
			}
		}
		if found != inDollarQuotes && isQuotedDefault(path[:len(path)-1]) {
			// Bash expands what the parser takes for text in single quotes.
			if text := textOf(node); found == bare || !strings.ContainsAny(text, "$`") {
				found = inDefault
			} else {
				found = unplaced
			}
		}
		if r, ok := path[len(path)-3].(*syntax.Redirect); ok && r.Hdoc == parent {
			found = inDoubleQuotes
			if _, known := literal(r.Word); known && (r.Word.Lit() == "" || strings.Contains(r.Word.Lit(), `\`)) {
				s.documents = append(s.documents, r)
			}
		}
	}
	for _, outer := range path {
		if r, ok := outer.(*syntax.Redirect); ok && (r.Op == syntax.Hdoc || r.Op == syntax.DashHdoc) {
			s.refuse("cannot be the delimiter of a here-document", markersIn(r.Word))
		}
	}
	for index := range markers(textOf(node)) {
		s.slots[index].quoting = found
	}
}

// isQuotedDefault reports whether the word at the end of path is the text of
// ${x:-…} or its kin, within double quotes or a here-document.
func isQuotedDefault(path []syntax.Node) bool {
	last := len(path) - 1
	if p, ok := path[last-1].(*syntax.ParamExp); !ok || defaultOf(p) != path[last] {
		return false
	}
	if _, quoted := path[last-2].(*syntax.DblQuoted); quoted {
		return true
	}
	if r, ok := path[last-3].(*syntax.Redirect); ok {
		return r.Hdoc == path[last-2]
	}
	return isQuotedDefault(path[:last-1])
}

// assignsDefault reports whether p is ${x=…} or ${x:=…}.
func assignsDefault(p *syntax.ParamExp) bool {
	return p.Exp != nil && (p.Exp.Op == syntax.AssignUnset || p.Exp.Op == syntax.AssignUnsetOrNull)
}

// defaultOf returns the word that may stand in for p's variable, or nil.
func defaultOf(p *syntax.ParamExp) *syntax.Word {
	if p.Exp != nil {
		switch p.Exp.Op {
		case syntax.DefaultUnset, syntax.DefaultUnsetOrNull, syntax.AlternateUnset, syntax.AlternateUnsetOrNull, syntax.AssignUnset, syntax.AssignUnsetOrNull:
			return p.Exp.Word
		}
	}
	return nil
}
