package lint

import (
	"go.starlark.net/resolve"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/starflow-lang/starflow/lang/diag"
)

// A place is what encloses a piece of code.
type place struct {
	def        string // the outermost def, or ""
	inFunction bool   // it lies in a def or a lambda
	inCatch    bool   // it lies in an argument of catch or assert.fails
}

// walk calls visit for each node of file, outermost first.
func (s *survey) walk(file *syntax.File, visit func(syntax.Node, place)) {
	places := []place{{}}
	syntax.Walk(file, func(n syntax.Node) bool {
		if n == nil {
			places = places[:len(places)-1]
			return true
		}
		at := places[len(places)-1]
		visit(n, at)
		switch n := n.(type) {
		case *syntax.DefStmt:
			if !at.inFunction {
				at.def = n.Name.Name
			}
			at.inFunction = true
		case *syntax.LambdaExpr:
			at.inFunction = true
		case *syntax.CallExpr:
			at.inCatch = at.inCatch || s.catches(n.Fn)
		}
		places = append(places, at)
		return true
	})
}

// catches reports whether callee expects the functions that it is given to fail.
func (s *survey) catches(callee syntax.Expr) bool {
	if dot, ok := callee.(*syntax.DotExpr); ok {
		return predeclaredName(dot.X) == "assert" && dot.Name.Name == "fails"
	}
	id, ok := callee.(*syntax.Ident)
	// Nothing says what an undefined function does.
	return ok && (predeclaredName(id) == "catch" || s.catchers[id.Name] || scopeOf(id) == resolve.Undefined)
}

// noteCatcher notes a def that hands one of its own variables to catch.
func (s *survey) noteCatcher(n syntax.Node, at place) {
	call, ok := n.(*syntax.CallExpr)
	if !ok || len(call.Args) == 0 || !s.catches(call.Fn) {
		return
	}
	if id, ok := call.Args[0].(*syntax.Ident); ok && scopeOf(id) != resolve.Global && variableOf(id) != nil {
		s.catchers[at.def] = true
	}
}

func scopeOf(id *syntax.Ident) resolve.Scope {
	if binding, ok := id.Binding.(*resolve.Binding); ok {
		return binding.Scope
	}
	return resolve.Undefined
}

// predeclaredName returns the name of the predeclared value that x stands for, or "".
func predeclaredName(x syntax.Expr) string {
	if id, ok := x.(*syntax.Ident); ok && scopeOf(id) == resolve.Predeclared {
		return id.Name
	}
	return ""
}

// variableOf returns where the variable that x stands for is first bound, which
// identifies it. It is nil if x is no variable of the script's.
func variableOf(x syntax.Expr) *syntax.Ident {
	if id, ok := x.(*syntax.Ident); ok {
		if binding, ok := id.Binding.(*resolve.Binding); ok {
			return binding.First
		}
	}
	return nil
}

// A survey is what the whole of a script says about any one piece of it. It knows
// a def by its name alone, so that one name may stand for several.
type survey struct {
	asked    map[string]bool // the members that hasattr asks about
	used     map[string]bool // the defs that the top level leads to
	catchers map[string]bool // the defs that pass on to catch what they are given
	catching map[string]bool // the defs that an argument of catch leads to

	contexts map[*syntax.Ident]bool // the parameters that get a ctx
	assigned map[*syntax.Ident]int  // how often a statement sets each variable
	typed    map[*syntax.Ident]bool // the variables whose type the script asks for
	agents   map[*syntax.Ident]bool // the globals that a statement sets to a new agent
}

func newSurvey(files []*syntax.File, handlers map[diag.Pos]bool) *survey {
	s := &survey{
		asked:    map[string]bool{},
		catchers: map[string]bool{},
		contexts: map[*syntax.Ident]bool{},
		assigned: map[*syntax.Ident]int{},
		typed:    map[*syntax.Ident]bool{},
		agents:   map[*syntax.Ident]bool{},
	}
	mentions := map[string][]string{} // the names in each def, and under "" those outside any
	var inCatch []string
	var calls []*syntax.CallExpr
	defs := map[*syntax.Ident]*syntax.DefStmt{}
	noteHandler := func(pos syntax.Position, params []syntax.Expr) {
		if handlers[diag.At(pos)] && len(params) > 0 {
			s.contexts[parameter(params[0])] = true
		}
	}
	visit := func(n syntax.Node, at place) {
		switch n := n.(type) {
		case *syntax.Ident:
			if variable := variableOf(n); variable != nil && variable != n {
				mentions[at.def] = append(mentions[at.def], n.Name)
				if at.inCatch {
					inCatch = append(inCatch, n.Name)
				}
			}
		case *syntax.LoadStmt:
			for i, alias := range n.To {
				mentions[alias.Name] = append(mentions[alias.Name], n.From[i].Name)
			}
		case *syntax.DefStmt:
			defs[variableOf(n.Name)] = n
			s.noteAssigned(n.Name)
			noteHandler(n.Def, n.Params)
		case *syntax.LambdaExpr:
			noteHandler(n.Lambda, n.Params)
		case *syntax.AssignStmt:
			s.noteAssigned(n.LHS)
			if !at.inFunction && makesAgent(n.RHS) {
				s.agents[variableOf(n.LHS)] = true
			}
		case *syntax.ForStmt:
			s.noteAssigned(n.Vars)
		case *syntax.CallExpr:
			calls = append(calls, n)
			s.noteAsked(n)
		}
	}
	for _, file := range files {
		s.walk(file, s.noteCatcher)
	}
	for _, file := range files {
		s.walk(file, visit)
	}
	s.used = reachable(mentions, "")
	s.catching = reachable(mentions, inCatch...)
	s.followContexts(calls, defs)
	return s
}

// parameter returns the name of a parameter, or nil if it has a star.
func parameter(param syntax.Expr) *syntax.Ident {
	if withDefault, ok := param.(*syntax.BinaryExpr); ok {
		param = withDefault.X
	}
	id, _ := param.(*syntax.Ident)
	return id
}

func (s *survey) noteAssigned(target syntax.Expr) {
	switch target := target.(type) {
	case *syntax.Ident:
		s.assigned[variableOf(target)]++
	case *syntax.ParenExpr:
		s.noteAssigned(target.X)
	case *syntax.TupleExpr:
		for _, x := range target.List {
			s.noteAssigned(x)
		}
	case *syntax.ListExpr:
		for _, x := range target.List {
			s.noteAssigned(x)
		}
	}
}

// noteAsked notes a call by which the script finds out what a value is.
func (s *survey) noteAsked(call *syntax.CallExpr) {
	id, ok := call.Fn.(*syntax.Ident)
	if ok && id.Name == "type" && len(call.Args) == 1 {
		s.typed[variableOf(call.Args[0])] = true
	}
	if ok && id.Name == "hasattr" && len(call.Args) == 2 {
		if name, ok := constant(call.Args[1]).(starlark.String); ok {
			s.asked[string(name)] = true
		}
	}
}

// followContexts adds each parameter that is named ctx, and that a call in the same file passes a ctx to.
func (s *survey) followContexts(calls []*syntax.CallExpr, defs map[*syntax.Ident]*syntax.DefStmt) {
	const deepest = 8 // It bounds the time that a long chain of calls can take.
	for range deepest {
		known := len(s.contexts)
		for _, call := range calls {
			if callee := variableOf(call.Fn); defs[callee] != nil && s.assigned[callee] == 1 {
				s.passContext(call, defs[callee])
			}
		}
		if len(s.contexts) == known {
			return
		}
	}
}

func (s *survey) passContext(call *syntax.CallExpr, def *syntax.DefStmt) {
	for i, param := range def.Params {
		id := parameter(param)
		if id == nil {
			return
		}
		if id.Name == "ctx" && i < len(call.Args) && s.isContext(call.Args[i]) {
			s.contexts[id] = true
		}
	}
}

// reachable returns roots, and all the names that their defs lead to.
func reachable(mentions map[string][]string, roots ...string) map[string]bool {
	found := map[string]bool{}
	for len(roots) > 0 {
		name := roots[len(roots)-1]
		roots = roots[:len(roots)-1]
		if !found[name] {
			found[name] = true
			roots = append(roots, mentions[name]...)
		}
	}
	return found
}

func (s *survey) isContext(x syntax.Expr) bool {
	variable := variableOf(x)
	return variable != nil && s.contexts[variable] && s.assigned[variable] == 0 && !s.typed[variable]
}

func makesAgent(x syntax.Expr) bool {
	call, ok := x.(*syntax.CallExpr)
	return ok && predeclaredName(call.Fn) == "agent"
}

func (s *survey) isAgent(x syntax.Expr) bool {
	variable := variableOf(x)
	return makesAgent(x) || variable != nil && s.agents[variable] && s.assigned[variable] == 1
}

func (s *survey) mayRun(at place) bool { return s.used[at.def] }

func (s *survey) mayBeCaught(at place) bool { return at.inCatch || s.catching[at.def] }
