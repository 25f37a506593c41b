package yamlflow

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"go.starlark.net/syntax"

	"github.com/starflow-lang/starflow/internal/lang/yamlvalue"
	"github.com/starflow-lang/starflow/lang/diag"
)

// A mark ties the Starlark that starts at a line and column to the code, and so to the
// place in the YAML, that it comes from.
type mark struct {
	line, col int32
	code      *code
}

// Parse parses the Starlark, and gives it the positions of the YAML that it
// comes from, so that every later error names a YAML line.
func (t *Translation) Parse(options *syntax.FileOptions) (*syntax.File, error) {
	file, err := options.Parse(t.name, t.Starlark, 0)
	if fault, ok := errors.AsType[syntax.Error](err); ok {
		t.move(&fault.Pos)
		return nil, fault
	} else if err != nil {
		return nil, err
	}
	syntax.Walk(file, func(n syntax.Node) bool {
		switch n := n.(type) {
		case *syntax.Ident:
			t.move(&n.NamePos)
		case *syntax.Literal:
			t.move(&n.TokenPos)
		case *syntax.CallExpr:
			t.move(&n.Lparen)
		case *syntax.DotExpr:
			t.move(&n.Dot)
		case *syntax.DictEntry:
			t.move(&n.Colon)
		case *syntax.LambdaExpr:
			t.move(&n.Lambda)
		case *syntax.LoadStmt:
			t.move(&n.Load)
		}
		return true
	})
	return file, nil
}

// move turns a position in the Starlark into one in the YAML.
func (t *Translation) move(pos *syntax.Position) {
	i, exact := slices.BinarySearchFunc(t.marks, pos, func(m mark, pos *syntax.Position) int {
		return int(cmp.Or(m.line-pos.Line, m.col-pos.Col))
	})
	if !exact {
		i = max(i-1, 0)
	}
	at := t.marks[i].code.at
	pos.Line = int32(at.Line)
	pos.Col = int32(at.Col)
}

// Annotate moves a fault of a whole call to the option or the placeholder that
// its message names, and fills in the YAML line.
func (t *Translation) Annotate(fault *diag.Error) {
	for _, m := range t.marks {
		isThere := m.code.at.Line == fault.Pos.Line && m.code.at.Col == fault.Pos.Col
		if !isThere || m.code.kind != callCode {
			continue
		}
		if t.narrow(fault, m.code) {
			break
		}
	}
	if fault.Pos.Known() && fault.Pos.Line <= len(t.lines) {
		fault.Source = t.lines[fault.Pos.Line-1]
	}
}

// blamedName finds the parameter or the variable that a message is about. The
// first group is a parameter, and each of the others is a variable.
var blamedName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(strings.Join([]string{
		`for parameter (\w+)`,
		`\{\{\s*([\pL\pN_-]+)`,
		`unknown (?:name|variable) "([^"]+)"`,
		`variable (\S+) is used before`,
	}, "|"))
})

// narrow moves fault to the argument of call that its message names, and reports whether it did.
func (t *Translation) narrow(fault *diag.Error, call *code) (narrowed bool) {
	arguments := call.items
	for _, match := range blamedName().FindAllStringSubmatch(fault.Message, 2) {
		parameter := match[1]
		variable := match[2] + match[3] + match[4]
		for i, argument := range arguments {
			if argument.source == nil {
				continue
			}
			if parameter != "" && argument.keyword == parameter {
				fault.Pos.Line = argument.source.Line
				fault.Pos.Col = argument.source.Col
				arguments = arguments[i : i+1] // a variable that the message names next is in this one
				narrowed = true
				break
			}
			if variable == "" || argument.value.kind == callCode {
				continue
			}
			if t.findPlaceholder(fault, argument.source, variable) {
				return true
			}
		}
	}
	return narrowed
}

// findPlaceholder moves fault to the first placeholder of that name in n's text.
func (t *Translation) findPlaceholder(fault *diag.Error, n *node, name string) bool {
	if n.Kind != yamlvalue.Scalar {
		return slices.ContainsFunc(n.Items, func(item *node) bool { return t.findPlaceholder(fault, item, name) }) ||
			slices.ContainsFunc(n.Pairs, func(p pair) bool { return t.findPlaceholder(fault, p.Value, name) })
	}
	if n.Text != name && placeholderAt(n.Text, name) < 0 {
		return false
	}
	fault.Pos.Line = n.Line
	fault.Pos.Col = n.Col
	for number := n.Line; n.Text != name && number <= len(t.lines); number++ {
		line := t.lines[number-1]
		if at := placeholderAt(line, name); at >= 0 {
			fault.Pos.Line = number
			fault.Pos.Col = utf8.RuneCountInString(line[:at]) + 1
			break
		}
	}
	return true
}

// placeholderAt returns the offset in text of the first placeholder of that name, or -1.
func placeholderAt(text, name string) int {
	for _, match := range blamedName().FindAllStringSubmatchIndex(text, -1) {
		if strings.HasPrefix(text[match[0]:], "{{") && text[match[4]:match[5]] == name {
			return match[0]
		}
	}
	return -1
}
