// Package lint finds faults in code that has not run, from its text: a member
// that a module or ctx lacks, a wrong argument to a builtin or to a function of
// the host's, and an effect that the host has not granted.
//
// A fault is what would certainly fail if it were reached. The package knows the
// builtins from their own descriptions, and says nothing of any other value.
package lint

import (
	"slices"

	"go.starlark.net/resolve"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/starflow-lang/starflow/builtins"
	"github.com/starflow-lang/starflow/lang/diag"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// A Script is what [Check] looks at. Its top level has run, in whole or in part.
type Script struct {
	Instance *script.Instance
	// Handlers holds the place of each function that the top level gave out to be called with ctx.
	Handlers map[diag.Pos]bool
	// Grants is nil unless missing grants are to be found.
	Grants *effect.Grants
	// Scratch is for [script.Builtin.CheckCall].
	Scratch *script.Thread
}

// A HostFunction is a function of the host's that can check a call without making it.
type HostFunction interface {
	CheckCall(script.WrittenCall) error
}

// Check returns the faults of the script's files, in no order. The doubts are
// those that catch may be there to provoke, what looks like a misspelt member of ctx,
// and the grant that an MCP server would need.
func Check(s Script) (faults, doubts diag.List) {
	c := &checker{Script: s, predeclared: s.Instance.Predeclared()}
	files := s.Instance.Trees()
	for _, file := range files {
		// The top level has reported these errors, and the other names are resolved in spite of them.
		_ = resolve.File(file, c.predeclared.Has, starlark.Universe.Has)
	}
	c.survey = newSurvey(files, s.Handlers)
	for _, file := range files {
		c.walk(file, c.visit)
	}
	return c.faults, c.doubts
}

type checker struct {
	Script
	*survey
	predeclared starlark.StringDict

	faults diag.List
	doubts diag.List
}

func (c *checker) visit(n syntax.Node, at place) {
	switch n := n.(type) {
	case *syntax.DotExpr:
		c.checkMember(n, at)
	case *syntax.CallExpr:
		c.checkCall(n, at)
	}
}

func (c *checker) report(fault *diag.Error, at place) {
	if c.mayBeCaught(at) {
		c.doubts = append(c.doubts, fault)
	} else {
		c.faults = append(c.faults, fault)
	}
}

// holderOf returns the module or the stand-in for ctx that x certainly is, or nil.
func (c *checker) holderOf(x syntax.Expr) starlark.HasAttrs {
	context, variables := builtins.BlankContext()
	if c.isContext(x) {
		return context
	}
	if dot, ok := x.(*syntax.DotExpr); ok && dot.Name.Name == "variables" && c.isContext(dot.X) {
		return variables
	}
	if module, ok := c.predeclared[predeclaredName(x)].(*script.Module); ok {
		return module
	}
	return nil
}

func (c *checker) checkMember(dot *syntax.DotExpr, at place) {
	holder := c.holderOf(dot.X)
	name := dot.Name.Name
	id, _ := dot.X.(*syntax.Ident)
	// A function that no workflow uses yet, as in a library, has only the name of its parameter to go by.
	isGuess := holder == nil && id != nil && id.Name == "ctx"
	if isGuess {
		holder, _ = builtins.BlankContext()
	}
	if holder == nil || c.asked[name] || slices.Contains(holder.AttrNames(), name) {
		return
	}
	fault := script.NoSuchMember(diag.At(dot.Dot), holder, name)
	if !isGuess {
		c.report(fault, at)
	} else if diag.Closest(name, holder.AttrNames()) != "" {
		c.doubts = append(c.doubts, fault)
	}
}

// callee returns the builtin, the module or the host's function that x certainly is, or nil.
func (c *checker) callee(x syntax.Expr) starlark.Value {
	dot, ok := x.(*syntax.DotExpr)
	if !ok {
		return c.predeclared[predeclaredName(x)]
	}
	if module, ok := c.holderOf(dot.X).(*script.Module); ok {
		member, _ := module.Attr(dot.Name.Name)
		return member
	}
	return nil
}

func (c *checker) checkCall(call *syntax.CallExpr, at place) {
	pos := diag.At(call.Lparen)
	callee := c.callee(call.Fn)
	if module, ok := callee.(*script.Module); ok {
		if module.Called() == nil {
			_, err := module.CallInternal(nil, nil, nil)
			c.report(diag.Errorf(pos, "%w", err), at)
		}
		callee = module.Called()
	}
	var errs []error
	switch callee := callee.(type) {
	case *script.Builtin:
		written := writtenCall(call)
		// A call at the top level has been made, and its values have been checked by that.
		scratch := c.Scratch
		if !at.inFunction {
			scratch = nil
		}
		errs = callee.CheckCall(scratch, written)
		if c.Grants != nil && c.mayRun(at) {
			errs = append(errs, missingGrant(c.Grants, callee.Name(), written))
			if err := missingServerGrant(c.Grants, callee.Name(), written); err != nil {
				c.doubts = append(c.doubts, diag.Errorf(pos, "%w", err))
			}
		}
	case HostFunction:
		errs = append(errs, callee.CheckCall(writtenCall(call)))
	default:
		if method := c.method(call.Fn); method != nil {
			errs = method.CheckCall(nil, writtenCall(call))
			if c.Grants != nil && c.mayRun(at) {
				errs = append(errs, missingGrant(c.Grants, method.Name(), writtenCall(call)))
			}
		}
	}
	for _, err := range errs {
		if err != nil {
			c.report(diag.Errorf(pos, "%w", err), at)
		}
	}
}

// method returns the method of ctx or of an agent that x certainly is, or nil.
func (c *checker) method(x syntax.Expr) *script.Builtin {
	dot, ok := x.(*syntax.DotExpr)
	var name string
	switch {
	case ok && c.isContext(dot.X):
		name = "ctx." + dot.Name.Name
	case ok && c.isAgent(dot.X):
		name = "agent." + dot.Name.Name
	default:
		return nil
	}
	for _, t := range builtins.Types() {
		for _, method := range t.Methods {
			if method.Name() == name {
				return method
			}
		}
	}
	return nil
}

func writtenCall(call *syntax.CallExpr) (written script.WrittenCall) {
	for _, argument := range call.Args {
		if name, x := keywordArgument(argument); name != "" {
			written.Keywords = append(written.Keywords, starlark.Tuple{starlark.String(name), constant(x)})
		} else if isSpread(argument) {
			written.Spreads = true
		} else {
			written.Positional = append(written.Positional, constant(argument))
		}
	}
	return written
}

// keywordArgument splits an argument of the form name = x. For any other, name is "".
func keywordArgument(argument syntax.Expr) (name string, x syntax.Expr) {
	if binary, ok := argument.(*syntax.BinaryExpr); ok && binary.Op == syntax.EQ {
		return binary.X.(*syntax.Ident).Name, binary.Y
	}
	return "", argument
}

func isSpread(argument syntax.Expr) bool {
	unary, ok := argument.(*syntax.UnaryExpr)
	return ok && (unary.Op == syntax.STAR || unary.Op == syntax.STARSTAR)
}

// constant returns the value of a string, a number, True, False or None, and otherwise nil.
func constant(x syntax.Expr) starlark.Value {
	switch x := x.(type) {
	case *syntax.Literal:
		switch v := x.Value.(type) {
		case string:
			if x.Token == syntax.STRING {
				return starlark.String(v)
			}
		case int64:
			return starlark.MakeInt64(v)
		case float64:
			return starlark.Float(v)
		}
	case *syntax.Ident:
		v := starlark.Universe[x.Name]
		if _, isFunction := v.(starlark.Callable); !isFunction && scopeOf(x) == resolve.Universal {
			return v
		}
	}
	return nil
}
