package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/interp"
	"mvdan.cc/sh/v3/syntax"
)

// needsBash names the first thing in a script that is outside the portable
// subset, or returns "". The subset is what the interpreter is known to run
// exactly as bash does. Beyond it the two differ silently: in set -e, in
// splitting, in arithmetic, in most builtins. TestSameAsBash guards each addition.
func needsBash(tree *syntax.File, source string) (need string) {
	if strings.Contains(source, "\r") {
		return "a carriage return"
	}
	if strings.Contains(source, `\\\`+"\n") || strings.Contains(source, "\n\\\n") {
		return "a line continuation that follows a backslash or stands alone"
	}
	loops, exports := false, false
	syntax.Walk(tree, func(node syntax.Node) bool {
		if need != "" {
			return false
		}
		switch node.(type) {
		case *syntax.ForClause:
			loops = true
		case *syntax.DeclClause:
			exports = true
		}
		if node != nil && (!isPortable(node) || loops && exports) {
			text, _, _ := strings.Cut(source[node.Pos().Offset():min(int(node.End().Offset()), len(source))], "\n")
			need = "`" + text + "`"
		}
		switch node := node.(type) {
		case *syntax.ParamExp:
			return false // judged whole
		case *syntax.Redirect:
			if node.Op == syntax.Hdoc {
				return false
			}
		}
		return need == ""
	})
	return need
}

// isPortable judges node itself; its children are judged in their turn.
func isPortable(node syntax.Node) bool {
	switch node := node.(type) {
	case *syntax.File, *syntax.Comment, *syntax.Lit, *syntax.Word:
		return true
	case *syntax.Stmt:
		return !node.Background && !node.Coprocess && !node.Disown &&
			(!node.Negated || neverExits(node.Cmd)) && (len(node.Redirs) == 0 || hasArguments(node.Cmd))
	case *syntax.BinaryCmd:
		return node.Op == syntax.AndStmt || node.Op == syntax.OrStmt || node.Op == syntax.Pipe && isStage(node.X) && isStage(node.Y) && relays(middleOf(node))
	case *syntax.IfClause:
		return endsPlainly(node.Then)
	case *syntax.ForClause:
		return !node.Select && endsPlainly(node.Do)
	case *syntax.Block:
		return endsPlainly(node.Stmts)
	case *syntax.WordIter:
		return node.InPos.IsValid() && !isSpecial(node.Name.Value) && !slices.ContainsFunc(node.Items, expands)
	case *syntax.CallExpr:
		return !slices.ContainsFunc(node.Args, expands) && (len(node.Args) == 0 || isPortableCall(node) && !assignsTwice(node))
	case *syntax.DeclClause:
		return node.Variant.Value == "export" && len(node.Args) == 1 && !node.Args[0].Naked &&
			(node.Args[0].Value == nil || !unquotedHolds(node.Args[0].Value, "{"))
	case *syntax.Assign:
		return node.Name != nil && !isSpecial(node.Name.Value) && !node.Append && node.Index == nil && node.Array == nil &&
			(node.Value == nil || !unquotedHolds(node.Value, `\~`))
	case *syntax.Redirect:
		return isPortableRedirect(node)
	case *syntax.SglQuoted:
		return !node.Dollar
	case *syntax.DblQuoted:
		return !node.Dollar
	case *syntax.ParamExp:
		return isPlainVariable(node)
	}
	return false
}

// neverExits reports whether cmd is a simple command that cannot be exit, whose
// status the interpreter would negate.
func neverExits(cmd syntax.Command) bool {
	if !hasArguments(cmd) {
		return false
	}
	name, known := literal(cmd.(*syntax.CallExpr).Args[0])
	return known && name != "exit"
}

// hasArguments reports whether cmd is a simple command with more than assignments.
// Bash makes lone assignments before their redirections, and the interpreter after.
func hasArguments(cmd syntax.Command) bool {
	call, ok := cmd.(*syntax.CallExpr)
	return ok && len(call.Args) > 0
}

// assignsTwice reports whether a variable is set twice for one command. The
// interpreter would keep the first value afterwards.
func assignsTwice(call *syntax.CallExpr) bool {
	seen := map[string]bool{}
	for _, assign := range call.Assigns {
		if seen[assign.Name.Value] {
			return true
		}
		seen[assign.Name.Value] = true
	}
	return false
}

// isStage reports whether a part of a pipeline is the same with or without a
// subshell: the interpreter gives the last one none.
func isStage(stmt *syntax.Stmt) bool {
	switch cmd := stmt.Cmd.(type) {
	case *syntax.BinaryCmd:
		return true
	case *syntax.CallExpr:
		if len(cmd.Args) == 0 {
			return false
		}
		name, known := literal(cmd.Args[0])
		return known && name != "cd" && name != "exit"
	}
	return false
}

// middleOf returns the stage before the last of a pipeline of three or more, or nil.
func middleOf(pipeline *syntax.BinaryCmd) *syntax.Stmt {
	if head, ok := pipeline.X.Cmd.(*syntax.BinaryCmd); ok && pipeline.Op == syntax.Pipe && head.Op == syntax.Pipe {
		return head.Y
	}
	return nil
}

// relays reports whether a middle stage, if there is one, reaches [job.call] with
// its pipe as its stdout.
func relays(stage *syntax.Stmt) bool {
	if stage == nil {
		return true
	} else if !hasArguments(stage.Cmd) {
		return false
	}
	name, _ := literal(stage.Cmd.(*syntax.CallExpr).Args[0])
	return (isStateless(name) || !interp.IsBuiltin(name)) && !slices.ContainsFunc(stage.Redirs, func(r *syntax.Redirect) bool {
		isInput := r.Op == syntax.RdrIn || r.Op == syntax.Hdoc || r.Op == syntax.WordHdoc
		return !isInput && (r.N == nil || r.N.Value != "2")
	})
}

// middleStages returns where the stages between two pipes start, in a portable script.
func middleStages(tree *syntax.File) (starts map[syntax.Pos]bool) {
	for node := range syntax.Preorder(tree) {
		if pipeline, ok := node.(*syntax.BinaryCmd); ok && middleOf(pipeline) != nil {
			if starts == nil {
				starts = map[syntax.Pos]bool{}
			}
			starts[middleOf(pipeline).Cmd.(*syntax.CallExpr).Args[0].Pos()] = true
		}
	}
	return starts
}

// endsPlainly reports whether a body that ends in failure has already tripped
// set -e. The interpreter trips it once more for the command around the body.
func endsPlainly(body []*syntax.Stmt) bool {
	if len(body) == 0 {
		return false
	}
	last := body[len(body)-1]
	if list, ok := last.Cmd.(*syntax.BinaryCmd); ok && list.Op != syntax.Pipe {
		return list.Op == syntax.OrStmt && endsPlainly([]*syntax.Stmt{list.Y})
	}
	return !last.Negated
}

func isPortableCall(call *syntax.CallExpr) bool {
	name, _ := literal(call.Args[0])
	first, known := "", false
	if len(call.Args) > 1 {
		first, known = literal(call.Args[1])
	}
	switch name {
	case "true", "false", ":", "test", "[", "pwd":
		return first != "-v" && !slices.ContainsFunc(call.Args, func(arg *syntax.Word) bool {
			text, _ := literal(arg)
			return text == "-v" || text == "-o" || text == "-R" // these ask about the shell
		})
	case "echo":
		return !strings.HasPrefix(first, "-") || !strings.Contains(first, "e")
	case "printf":
		_, plain := printf([]string{first})
		return known && plain
	case "cd":
		return len(call.Args) == 2 && len(call.Assigns) == 0 && !strings.HasPrefix(first, "-")
	case "exit":
		return len(call.Args) == 2 && known && isExitCode(first)
	}
	return !interp.IsBuiltin(name) && !strings.HasPrefix(name, "%")
}

func isExitCode(text string) bool {
	return text != "" && len(text) < 4 && strings.Trim(text, "0123456789") == ""
}

func isPortableRedirect(r *syntax.Redirect) bool {
	fd := ""
	if r.N != nil {
		fd = r.N.Value
	}
	target, known := literal(r.Word)
	if r.Op == syntax.Hdoc {
		// The parser ends a document at ${x}EOF.
		return fd == "" && len(r.Word.Parts) == 1 && (r.Hdoc == nil || endsInNewline(r.Hdoc) && !slices.ContainsFunc(r.Hdoc.Parts, func(part syntax.WordPart) bool {
			text, isText := part.(*syntax.Lit)
			variable, isVariable := part.(*syntax.ParamExp)
			return (!isText || strings.HasSuffix(text.Value, `\`)) && (!isVariable || !isPlainVariable(variable))
		}))
	}
	isDevice := strings.HasPrefix(target, "/dev/") || strings.HasPrefix(target, "/proc/")
	if expands(r.Word) || unquotedHolds(r.Word, `\`) || isDevice && target != "/dev/null" {
		return false
	}
	switch r.Op {
	case syntax.RdrIn, syntax.WordHdoc, syntax.RdrAll, syntax.AppAll:
		return fd == ""
	case syntax.RdrOut, syntax.AppOut:
		return fd == "" || fd == "1" || fd == "2"
	case syntax.DplOut:
		return (fd == "" || fd == "1" || fd == "2") && known && (target == "1" || target == "2")
	}
	return false
}

func endsInNewline(word *syntax.Word) bool {
	text, ok := word.Parts[len(word.Parts)-1].(*syntax.Lit)
	return ok && strings.HasSuffix(text.Value, "\n")
}

// expands reports whether word is subject to splitting, globbing, braces or "~".
func expands(word *syntax.Word) bool {
	if text := word.Lit(); text == "[" || text == "{}" {
		return false
	}
	return unquotedHolds(word, "*?[{~") || slices.ContainsFunc(word.Parts, func(part syntax.WordPart) bool {
		_, unquoted := part.(*syntax.ParamExp)
		return unquoted
	})
}

func unquotedHolds(word *syntax.Word, chars string) bool {
	return slices.ContainsFunc(word.Parts, func(part syntax.WordPart) bool {
		text, ok := part.(*syntax.Lit)
		return ok && strings.ContainsAny(text.Value, chars)
	})
}

func isPlainVariable(p *syntax.ParamExp) bool {
	if p.Param == nil || p.Excl || p.Length || p.Slice != nil || p.Repl != nil || p.Exp != nil {
		return false
	}
	_, isSlot := slotIndex(p.Param.Value)
	return isSlot || p.Index == nil && syntax.ValidName(p.Param.Value) && !isSpecial(p.Param.Value)
}

// isSpecial reports whether bash sets, computes or obeys the variable.
func isSpecial(name string) bool {
	switch name {
	case "_", "CDPATH", "DIRSTACK", "EPOCHREALTIME", "EPOCHSECONDS", "EUID", "EXECIGNORE", "FUNCNAME", "GID", "GROUPS",
		"HISTCMD", "HOSTNAME", "HOSTTYPE", "IFS", "LINENO", "MACHTYPE", "OLDPWD", "OPTERR", "OPTIND", "OSTYPE", "PIPESTATUS",
		"POSIXLY_CORRECT", "PPID", "PS1", "PS2", "PS4", "PWD", "RANDOM", "SECONDS", "SHELL", "SHELLOPTS", "SHLVL", "SRANDOM", "TERM", "UID":
		return true
	}
	return strings.HasPrefix(name, "BASH") || strings.HasPrefix(name, "COMP_")
}
