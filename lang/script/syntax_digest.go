package script

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"

	"go.starlark.net/resolve"
	"go.starlark.net/syntax"
)

// Recorded runs store these digests, so a change to them makes every script count as edited.

// A fileSyntax is what a file says, apart from its comments and its layout.
type fileSyntax struct {
	digest    uint64
	functions map[position]*functionSyntax
}

type position struct{ line, col int32 }

// A functionSyntax is what a def or a lambda says, apart from its own name.
type functionSyntax struct {
	digest  uint64
	globals []string // those that it names, in order
}

func newFileSyntax(file *syntax.File) *fileSyntax {
	isDeclared := func(string) bool { return true }
	_ = resolve.File(file, isDeclared, isDeclared) // The file has run, so it resolves.
	w := &syntaxWriter{functions: map[position]*functionSyntax{}}
	w.statements(file.Stmts)
	return &fileSyntax{digest: sum64(w.text), functions: w.functions}
}

func sum64(data []byte) uint64 {
	sum := sha256.Sum256(data)
	return binary.LittleEndian.Uint64(sum[:])
}

// A syntaxWriter spells a syntax tree in one fixed way.
type syntaxWriter struct {
	text      []byte
	globals   []string // each use of one
	functions map[position]*functionSyntax
}

func (w *syntaxWriter) word(text string) {
	w.text = append(binary.AppendUvarint(w.text, uint64(len(text))), text...)
}

// open starts a node of a kind that has so many parts.
func (w *syntaxWriter) open(kind string, parts int) {
	w.word(kind)
	w.text = binary.AppendUvarint(w.text, uint64(parts))
}

func (w *syntaxWriter) expressions(kind string, parts ...syntax.Expr) {
	w.open(kind, len(parts))
	for _, part := range parts {
		w.expression(part)
	}
}

// statements leaves out docstrings, which are comments too.
func (w *syntaxWriter) statements(list []syntax.Stmt) {
	for _, statement := range list {
		if bare, ok := statement.(*syntax.ExprStmt); ok {
			if _, isLiteral := bare.X.(*syntax.Literal); isLiteral {
				continue
			}
		}
		w.statement(statement)
	}
	w.word("end")
}

func (w *syntaxWriter) statement(statement syntax.Stmt) {
	switch s := statement.(type) {
	case *syntax.AssignStmt:
		w.expressions(s.Op.String(), s.LHS, s.RHS)
	case *syntax.BranchStmt:
		w.word(s.Token.String())
	case *syntax.DefStmt:
		w.word("def")
		w.word(s.Name.Name)
		w.function(s.Def, s.Params, func() { w.statements(s.Body) })
	case *syntax.ExprStmt:
		w.expressions("do", s.X)
	case *syntax.ForStmt:
		w.expressions("for", s.Vars, s.X)
		w.statements(s.Body)
	case *syntax.WhileStmt:
		w.expressions("while", s.Cond)
		w.statements(s.Body)
	case *syntax.IfStmt:
		w.expressions("if", s.Cond)
		w.statements(s.True)
		w.statements(s.False)
	case *syntax.ReturnStmt:
		w.expressions("return", s.Result)
	case *syntax.LoadStmt:
		names := make([]string, len(s.From))
		for i := range names {
			names[i] = s.To[i].Name + "=" + s.From[i].Name
		}
		slices.Sort(names)
		w.word(fmt.Sprint("load ", s.ModuleName(), names))
	}
}

func (w *syntaxWriter) expression(expression syntax.Expr) {
	switch e := expression.(type) {
	case nil:
		w.word("")
	case *syntax.ParenExpr:
		w.expression(e.X)
	case *syntax.Ident:
		w.word(e.Name)
		if binding, ok := e.Binding.(*resolve.Binding); ok && binding.Scope == resolve.Global {
			w.globals = append(w.globals, e.Name)
		}
	case *syntax.Literal:
		w.open(e.Token.String(), 0)
		w.word(fmt.Sprint(e.Value))
	case *syntax.UnaryExpr:
		w.expressions(e.Op.String(), e.X)
	case *syntax.BinaryExpr:
		w.expressions(e.Op.String(), e.X, e.Y)
	case *syntax.CallExpr:
		w.expressions("call", e.Fn)
		w.expressions("with", e.Args...)
	case *syntax.DotExpr:
		w.expressions("."+e.Name.Name, e.X)
	case *syntax.IndexExpr:
		w.expressions("index", e.X, e.Y)
	case *syntax.SliceExpr:
		w.expressions("slice", e.X, e.Lo, e.Hi, e.Step)
	case *syntax.CondExpr:
		w.expressions("choose", e.Cond, e.True, e.False)
	case *syntax.ListExpr:
		w.expressions("list", e.List...)
	case *syntax.TupleExpr:
		w.expressions("tuple", e.List...)
	case *syntax.DictExpr:
		w.expressions("dict", e.List...)
	case *syntax.DictEntry:
		w.expressions(":", e.Key, e.Value)
	case *syntax.Comprehension:
		w.comprehension(e)
	case *syntax.LambdaExpr:
		w.function(e.Lambda, e.Params, func() {
			w.expressions("return", e.Body)
			w.word("end")
		})
	}
}

func (w *syntaxWriter) comprehension(e *syntax.Comprehension) {
	w.open("each "+strconv.FormatBool(e.Curly), len(e.Clauses))
	w.expression(e.Body)
	for _, clause := range e.Clauses {
		switch c := clause.(type) {
		case *syntax.ForClause:
			w.expressions("for", c.Vars, c.X)
		case *syntax.IfClause:
			w.expressions("if", c.Cond)
		}
	}
}

// function writes a def or a lambda, and notes what it says.
func (w *syntaxWriter) function(at syntax.Position, params []syntax.Expr, body func()) {
	textFrom := len(w.text)
	w.expressions("function", params...)
	globalsFrom := len(w.globals) // A default counts by its value, not by the globals that gave it.
	body()
	key := position{at.Line, at.Col}
	f := w.functions[key] // Translated YAML may have several in one place.
	if f == nil {
		f = &functionSyntax{}
		w.functions[key] = f
	}
	f.digest ^= sum64(w.text[textFrom:])
	f.globals = append(f.globals, w.globals[globalsFrom:]...)
	slices.Sort(f.globals)
	f.globals = slices.Compact(f.globals)
}
