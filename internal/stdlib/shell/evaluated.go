package shell

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// arithmeticIn returns the children of node that the shell evaluates as numbers.
func (s *survey) arithmeticIn(node syntax.Node) (operands []syntax.Node) {
	add := func(nodes ...syntax.Node) {
		operands = append(operands, slices.DeleteFunc(nodes, func(n syntax.Node) bool { return n == nil })...)
	}
	switch node := node.(type) {
	case *syntax.ArithmExp, *syntax.ArithmCmd, *syntax.LetClause, *syntax.CStyleLoop:
		add(node)
	case *syntax.ParamExp:
		if add(s.subscript(node.Param, node.Index)); node.Slice != nil {
			add(node.Slice.Offset, node.Slice.Length)
		}
	case *syntax.Assign:
		if node.Array != nil && !slices.Contains(s.associative, node) {
			for _, element := range node.Array.Elems {
				add(element.Index)
			}
		}
		if add(s.subscript(node.Name, node.Index)); node.Name != nil && s.has(node.Name.Value, "i") {
			add(node)
		}
	case *syntax.WordIter:
		if s.has(node.Name.Value, "i") {
			add(node)
		}
	case *syntax.BinaryTest:
		switch node.Op {
		case syntax.TsEql, syntax.TsNeq, syntax.TsLeq, syntax.TsGeq, syntax.TsLss, syntax.TsGtr:
			add(node)
		}
	case *syntax.Redirect:
		if node.Op == syntax.DplIn || node.Op == syntax.DplOut {
			add(node.Word)
		}
	}
	return operands
}

// subscript returns index, unless it is a placeholder's key in an associative array.
func (s *survey) subscript(array *syntax.Lit, index syntax.ArithmExpr) syntax.Node {
	if index != nil && array != nil && s.has(array.Value, "A") && directMarkers(index) != "" {
		s.evaluatesNames = true // the name may be an indexed array's elsewhere in the script
		return nil
	}
	return index
}

// has reports whether the variable has one of the attributes, anywhere in the script.
func (s *survey) has(name, letters string) bool {
	return strings.ContainsAny(s.attributesOf(name), letters)
}

func (s *survey) attributesOf(name string) string {
	switch name {
	case "RANDOM", "SRANDOM", "SECONDS", "OPTIND", "HISTCMD":
		return s.attributes[name] + "i"
	}
	return s.attributes[name]
}

func (s *survey) noteAttributes(tree *syntax.File) {
	s.attributes, s.functions = map[string]string{}, map[string]string{}
	for node := range syntax.Preorder(tree) {
		switch node := node.(type) {
		case *syntax.FuncDecl:
			if node.Name != nil {
				s.functions[node.Name.Value] += markersIn(node.Body)
			}
		case *syntax.DeclClause:
			options := optionsOf(node)
			s.evaluatesNames = s.evaluatesNames || strings.ContainsAny(options, "in")
			for _, arg := range node.Args {
				if arg.Name != nil {
					s.attributes[arg.Name.Value] += options
				}
				if strings.Contains(options, "A") {
					s.associative = append(s.associative, arg)
				}
			}
		case *syntax.Assign:
			if node.Name != nil && (node.Array != nil || node.Index != nil) {
				s.attributes[node.Name.Value] += "a"
			}
		}
	}
}

// optionsOf returns the option letters of declare and its kin.
func optionsOf(decl *syntax.DeclClause) (letters string) {
	for _, arg := range decl.Args {
		if arg.Name == nil && arg.Value != nil {
			if text, _ := literal(arg.Value); strings.HasPrefix(text, "-") {
				letters += text[1:]
			}
		}
	}
	return letters
}

// checkDeclaration covers declare and its kin, which parse their arguments again.
func (s *survey) checkDeclaration(decl *syntax.DeclClause) {
	if strings.Contains(optionsOf(decl), "f") {
		s.checkSharedFunctions(decl.Args)
	}
	for _, arg := range decl.Args {
		if arg.Index != nil {
			s.ask(wholeNumber, directMarkers(arg.Index)) // even an associative array's is expanded again
		}
		if arg.Value == nil {
			continue
		}
		var name string
		assigned := directMarkers(arg.Value)
		if arg.Name != nil {
			name = arg.Name.Value
		} else {
			text, _ := literal(arg.Value)
			name, assigned, _ = strings.Cut(text, "=")
			s.ask(variableName, name)
		}
		switch letters := optionsOf(decl) + s.attributesOf(name); {
		case strings.ContainsAny(letters, "aA") && arg.Index == nil:
			s.refuse("would be parsed as the code of an array; put it in parentheses, as in name=({{…}})", assigned)
		case strings.Contains(letters, "i"):
			s.ask(wholeNumber, assigned)
		case strings.Contains(letters, "n"):
			s.ask(variableName, assigned)
		}
	}
}

// checkSharedFunctions covers export -f and declare -f, which hand the named
// functions, or else all, to a shell that lacks the values of placeholders.
func (s *survey) checkSharedFunctions(args []*syntax.Assign) {
	var names []string
	for _, arg := range args {
		if arg.Name != nil {
			names = append(names, arg.Name.Value)
		} else if name, _ := literal(arg.Value); !strings.HasPrefix(name, "-") {
			names = append(names, name)
		}
	}
	if names == nil {
		names = slices.Sorted(maps.Keys(s.functions))
	}
	for _, name := range names {
		s.refuse("is in the function "+name+`, which goes to another shell without the value; pass it in env, or as an argument`, s.functions[name])
	}
}

// evaluatesData reports whether a value could reach arithmetic by way of a
// variable or a command's output, as in n={{count}}; echo $((n + 1)).
func (s *survey) evaluatesData(tree *syntax.File) bool {
	if s.evaluatesNames || len(s.evaluated) == 0 {
		return s.evaluatesNames
	}
	// fixed says, of the variables that the script sets, whether it only ever gives them numbers of its own.
	fixed := map[string]bool{"#": true, "?": true, "$": true, "!": true, "RANDOM": true, "SECONDS": true}
	set := func(name string, isFixed bool) {
		before, seen := fixed[name]
		fixed[name] = isFixed && (before || !seen)
	}
	for node := range syntax.Preorder(tree) {
		switch node := node.(type) {
		case *syntax.Assign:
			if node.Name != nil && !node.Naked {
				set(node.Name.Value, node.Array == nil && (node.Value == nil || isNumber(node.Value)))
			}
		case *syntax.WordIter:
			set(node.Name.Value, node.InPos.IsValid() && isNumber(node.Items...))
		case *syntax.BinaryArithm:
			if target, ok := node.X.(*syntax.Word); ok && node.Op == syntax.Assgn {
				set(target.Lit(), true)
			}
		case *syntax.CallExpr:
			for _, name := range useOf(asWritten(node)).names {
				set(name, false)
			}
		case *syntax.ParamExp:
			if node.Param != nil && assignsDefault(node) {
				set(node.Param.Value, false)
			}
		}
	}
	return slices.ContainsFunc(s.evaluated, func(operand syntax.Node) bool { return !isFixed(operand, fixed) })
}

// isNumber reports whether words give only numbers. Arithmetic takes any other
// text for a variable's name, and evaluates that variable in turn.
func isNumber(words ...*syntax.Word) bool {
	for _, word := range words {
		for _, part := range word.Parts {
			_, computed := part.(*syntax.ArithmExp)
			if text, plain := part.(*syntax.Lit); !computed && (!plain || strings.Trim(text.Value, "0123456789-{.}") != "") {
				return false
			}
		}
	}
	return true
}

// isFixed reports whether an operand uses no command, and only fixed variables.
func isFixed(operand syntax.Node, fixed map[string]bool) bool {
	is := true
	syntax.Walk(operand, func(part syntax.Node) bool {
		switch part := part.(type) {
		case *syntax.CmdSubst:
			is = false
		case *syntax.ParamExp:
			is = is && (part.Length || part.Param != nil && fixed[part.Param.Value])
			return !part.Length
		}
		for _, name := range strings.FieldsFunc(textOf(part), func(r rune) bool { return r != '_' && !isAlphanumeric(r) }) {
			is = is && (!syntax.ValidName(name) || fixed[name])
		}
		return is
	})
	return is
}

var errSubscript = errors.New("holds text of the form name[$…], which bash would run if it reached this command's arithmetic; do the arithmetic in a handler, or pass the text through stdin")

// holdsSubscript reports whether evaluating text as arithmetic could run a command.
// Only the expansions in an array's subscript can.
func holdsSubscript(text string) bool {
	for at := 1; at < len(text); at++ {
		if text[at] != '[' || text[at-1] != '_' && !isAlphanumeric(rune(text[at-1])) {
			continue
		}
		// A quote or an escape can hide the bracket that seems to close it.
		end := strings.IndexAny(text[at+1:], "]$`'\"\\[")
		switch {
		case end < 0:
			return false
		case text[at+1+end] != ']':
			return strings.ContainsAny(text[at:], "$`")
		}
		at += end
	}
	return false
}
