package script

import (
	"regexp"
	"strings"
	"sync"

	"go.starlark.net/syntax"

	"github.com/starflow-lang/starflow/lang/diag"
)

// callsOf indexes the calls of a Starlark source by the place of their bracket,
// which is where the interpreter puts their errors.
func callsOf(source Source) map[diag.Pos]*syntax.CallExpr {
	calls := map[diag.Pos]*syntax.CallExpr{}
	if file, err := source.Parse(); err == nil && checkSyntaxDepth(file) == nil {
		syntax.Walk(file, func(n syntax.Node) bool {
			if call, ok := n.(*syntax.CallExpr); ok {
				calls[diag.At(call.Lparen)] = call
			}
			return true
		})
	}
	return calls
}

// blamedName finds the keyword, or else the variable, that a message is about.
var blamedName = sync.OnceValue(func() *regexp.Regexp {
	const keyword = `^[\w.]+: (?:(?:got multiple values )?for parameter |unexpected keyword argument ")(\w+)`
	const variable = `^(?:unknown )?variable "?([^" ]+)`
	return regexp.MustCompile(keyword + "|" + variable)
})

// narrow moves a fault of a whole call to the keyword argument that its message blames.
func (s Source) narrow(fault *diag.Error) {
	match := blamedName().FindStringSubmatch(fault.Message)
	if match == nil || s.calls()[fault.Pos] == nil {
		return
	}
	keyword := match[1]
	variable := match[2]
	for _, argument := range s.calls()[fault.Pos].Args {
		named, ok := argument.(*syntax.BinaryExpr)
		if !ok || named.Op != syntax.EQ {
			continue
		}
		if name := named.X.(*syntax.Ident); name.Name == keyword || variable != "" && usesVariable(named.Y, variable) {
			fault.Pos = diag.At(name.NamePos)
			return
		}
	}
}

// usesVariable reports whether x is a string with a placeholder of that name.
func usesVariable(x syntax.Expr, name string) bool {
	literal, ok := x.(*syntax.Literal)
	return ok && strings.Contains(strings.ReplaceAll(literal.Raw, " ", ""), "{{"+name)
}
