package script

import (
	"fmt"
	"maps"
	"sync"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/starflow-lang/starflow/lang/value"
)

// Starlark turns a value into text by a recursion without a bound, so a long
// chain of containers would kill the process. This file checks the value first.

// Names that no script can spell.
const (
	operandGuard = "<printable>"
	methodGuard  = "<guarded>"
)

// printGuards holds what replaces Starlark's builtins, and what guardFormatting calls.
var printGuards = sync.OnceValue(func() starlark.StringDict {
	guards := starlark.StringDict{
		operandGuard: starlark.NewBuiltin("%", guardOperand),
		methodGuard:  starlark.NewBuiltin("format", guardMethod),
	}
	for _, name := range []string{"str", "repr", "print"} {
		guards[name] = withArgumentCheck(starlark.Universe[name].(*starlark.Builtin))
	}
	return guards
})

// guardOperand returns its argument, which must be printable.
func guardOperand(
	_ *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, _ []starlark.Tuple,
) (starlark.Value, error) {
	return args[0], value.CheckPrintable(args[0])
}

// guardMethod returns its argument, wrapped to check its own arguments if it is a builtin.
func guardMethod(
	_ *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, _ []starlark.Tuple,
) (starlark.Value, error) {
	if method, ok := args[0].(*starlark.Builtin); ok {
		return withArgumentCheck(method), nil
	}
	return args[0], nil
}

// withArgumentCheck returns a builtin that calls builtin once all its arguments prove printable.
func withArgumentCheck(builtin *starlark.Builtin) *starlark.Builtin {
	return starlark.NewBuiltin(builtin.Name(), func(
		thread *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple,
	) (starlark.Value, error) {
		if err := checkPrintable(args, kwargs); err != nil {
			return nil, fmt.Errorf("%s: %w", builtin.Name(), err)
		}
		return builtin.CallInternal(thread, args, kwargs)
	})
}

func checkPrintable(args starlark.Tuple, kwargs []starlark.Tuple) error {
	for _, arg := range args {
		if err := value.CheckPrintable(arg); err != nil {
			return err
		}
	}
	for _, keyword := range kwargs {
		if err := value.CheckPrintable(keyword[1]); err != nil {
			return err
		}
	}
	return nil
}

// withPrintGuards returns a new table of the guards and the given names.
func withPrintGuards(predeclared starlark.StringDict) starlark.StringDict {
	names := make(starlark.StringDict, len(printGuards())+len(predeclared))
	maps.Copy(names, printGuards())
	maps.Copy(names, predeclared)
	return names
}

// guardFormatting rewrites an unresolved file so that the arguments of x.format(…)
// and of "…" % x are checked. Any other % is left alone, to keep arithmetic fast.
func guardFormatting(file *syntax.File) *syntax.File {
	through := func(guard string, pos syntax.Position, x syntax.Expr) syntax.Expr {
		return &syntax.CallExpr{
			Fn:     &syntax.Ident{NamePos: pos, Name: guard},
			Lparen: pos,
			Args:   []syntax.Expr{x},
			Rparen: pos,
		}
	}
	syntax.Walk(file, func(n syntax.Node) bool {
		switch n := n.(type) {
		case *syntax.BinaryExpr:
			if left, ok := n.X.(*syntax.Literal); ok && n.Op == syntax.PERCENT && left.Token == syntax.STRING {
				n.Y = through(operandGuard, n.OpPos, n.Y)
			}
		case *syntax.CallExpr:
			if method, ok := n.Fn.(*syntax.DotExpr); ok && method.Name.Name == "format" {
				n.Fn = through(methodGuard, method.Dot, method)
			}
		}
		return true
	})
	return file
}
