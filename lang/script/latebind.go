package script

import (
	"reflect"

	"go.starlark.net/resolve"
	"go.starlark.net/syntax"
)

// Names that no script can spell.
const (
	namespaceName = "<namespace>"
	lastValueName = "<last value>"
)

// bindLate rewrites a resolved file so that each global x becomes <namespace>.x. If the
// last statement is an expression, it is assigned to <last value>. The file must then be
// resolved again. This is needed because Starlark binds a global to a slot of the file
// that it is compiled in: under its own ExecREPLChunk, a function never sees a later
// definition.
func bindLate(file *syntax.File) {
	if last := len(file.Stmts) - 1; last >= 0 {
		if statement, ok := file.Stmts[last].(*syntax.ExprStmt); ok {
			pos := syntax.Start(statement)
			file.Stmts[last] = &syntax.AssignStmt{
				OpPos: pos,
				Op:    syntax.EQ,
				LHS:   &syntax.Ident{NamePos: pos, Name: lastValueName},
				RHS:   statement.X,
			}
		}
	}
	var nodes []syntax.Node
	syntax.Walk(file, func(n syntax.Node) bool {
		if n != nil {
			nodes = append(nodes, n)
		}
		return true
	})
	for _, n := range nodes {
		for _, field := range reflect.ValueOf(n).Elem().Fields() {
			if field.CanSet() {
				rebind(field.Addr().Interface())
			}
		}
	}
}

// rebind rewrites the field of a node that slot points to.
func rebind(slot any) {
	switch slot := slot.(type) {
	case *syntax.Expr:
		if id, ok := (*slot).(*syntax.Ident); ok && isGlobal(id) {
			*slot = inNamespace(id)
		}
	case *[]syntax.Expr:
		for i := range *slot {
			rebind(&(*slot)[i])
		}
	case *[]syntax.Stmt:
		var block []syntax.Stmt
		for _, statement := range *slot {
			block = append(block, statement)
			for _, id := range defines(statement) {
				if isGlobal(id) {
					block = append(block, &syntax.AssignStmt{
						OpPos: id.NamePos,
						Op:    syntax.EQ,
						LHS:   inNamespace(id),
						RHS:   new(*id),
					})
				}
			}
		}
		*slot = block
	}
}

// defines lists the names that a def or a load binds. These cannot be rewritten in place,
// so an assignment after the statement copies them into the namespace.
func defines(statement syntax.Stmt) []*syntax.Ident {
	switch statement := statement.(type) {
	case *syntax.DefStmt:
		return []*syntax.Ident{statement.Name}
	case *syntax.LoadStmt:
		return statement.To
	}
	return nil
}

func isGlobal(id *syntax.Ident) bool {
	binding, ok := id.Binding.(*resolve.Binding)
	if !ok {
		return false
	}
	scope := binding.Scope
	return scope == resolve.Global || scope == resolve.Predeclared || scope == resolve.Universal
}

// inNamespace returns the expression <namespace>.id.
func inNamespace(id *syntax.Ident) syntax.Expr {
	pos := id.NamePos
	return &syntax.DotExpr{
		X:       &syntax.Ident{NamePos: pos, Name: namespaceName},
		Dot:     pos,
		NamePos: pos,
		Name:    &syntax.Ident{NamePos: pos, Name: id.Name},
	}
}
