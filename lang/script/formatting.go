package script

import (
	"errors"
	"fmt"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/starflow-lang/starflow/internal/lang/textformat"
	"github.com/starflow-lang/starflow/lang/value"
)

// Starlark's own formats have no widths or precisions, and print a value of any
// depth. It has no hook to replace them, so each file is rewritten to use ours.

// formatterName is the predeclared name of the [formatter]. No script can spell it.
const formatterName = "<formatter>"

// guardFormatting rewrites an unresolved file so that the x of each x % y and x.format
// passes through the formatter. It uses an operator, which is cheaper than a call.
func guardFormatting(file *syntax.File) *syntax.File {
	through := func(pos syntax.Position, x syntax.Expr) syntax.Expr {
		start, _ := x.Span()
		return &syntax.BinaryExpr{X: &syntax.Ident{NamePos: start, Name: formatterName}, OpPos: pos, Op: syntax.PIPE, Y: x}
	}
	syntax.Walk(file, func(n syntax.Node) bool {
		switch n := n.(type) {
		case *syntax.AssignStmt:
			if name, ok := n.LHS.(*syntax.Ident); ok && n.Op == syntax.PERCENT_EQ {
				n.Op = syntax.EQ
				n.RHS = &syntax.BinaryExpr{X: new(*name), OpPos: n.OpPos, Op: syntax.PERCENT, Y: n.RHS}
			}
		case *syntax.BinaryExpr:
			if n.Op == syntax.PERCENT {
				n.X = through(n.OpPos, n.X)
			}
		case *syntax.DotExpr:
			if n.Name.Name == "format" {
				n.X = through(n.Dot, n.X)
			}
		}
		return true
	})
	return file
}

// A formatter is the value for which formatter | x is x, or a [formatString] if x is a string.
type formatter struct{}

func (formatter) String() string        { return formatterName }
func (formatter) Type() string          { return "formatter" }
func (formatter) Freeze()               {}
func (formatter) Truth() starlark.Bool  { return true }
func (formatter) Hash() (uint32, error) { return 0, errors.New("unhashable type: formatter") }

func (formatter) Binary(_ syntax.Token, x starlark.Value, _ starlark.Side) (starlark.Value, error) {
	if text, ok := x.(starlark.String); ok {
		return formatString(text), nil
	}
	return x, nil
}

// A formatString is a string that has only % and the method format. No script can keep one.
type formatString string

func (f formatString) String() string        { return starlark.String(f).String() }
func (f formatString) Type() string          { return "string" }
func (f formatString) Freeze()               {}
func (f formatString) Truth() starlark.Bool  { return f != "" }
func (f formatString) Hash() (uint32, error) { return starlark.String(f).Hash() }
func (f formatString) AttrNames() []string   { return []string{"format"} }

func (f formatString) Binary(_ syntax.Token, operand starlark.Value, _ starlark.Side) (starlark.Value, error) {
	if err := value.CheckPrintable(operand); err != nil {
		return nil, err
	}
	text, err := textformat.Percent(string(f), operand)
	return starlark.String(text), err
}

func (f formatString) Attr(string) (starlark.Value, error) {
	return starlark.NewBuiltin("format", formatMethod).BindReceiver(starlark.String(f)), nil
}

func formatMethod(
	_ *starlark.Thread, method *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple,
) (starlark.Value, error) {
	if err := checkPrintable(args, kwargs); err != nil {
		return nil, fmt.Errorf("format: %w", err)
	}
	text, err := textformat.Braces(string(method.Receiver().(starlark.String)), args, kwargs)
	if err != nil {
		return nil, fmt.Errorf("format: %w", err)
	}
	return starlark.String(text), nil
}
