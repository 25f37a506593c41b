package lsp

import (
	"maps"
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/builtins"
	"github.com/starflow-lang/starflow/internal/help"
	"github.com/starflow-lang/starflow/internal/stdlib/assert"
	"github.com/starflow-lang/starflow/lang/script"
)

// A query is a question about one place in a document.
type query struct {
	doc    *document
	files  *workspace
	offset int
}

// A meaning is what a name stands for, as far as that shows without running code.
type meaning struct {
	help.Summary
	kind itemKind
	// definedAt is nil unless a file of the workspace binds the name.
	definedAt *location
	// members is nil unless they are known.
	members func() map[string]*meaning
}

// predeclared returns the names that the document has without binding them.
func (q query) predeclared() starlark.StringDict {
	names := maps.Clone(starlark.Universe)
	maps.Copy(names, builtins.Globals())
	if starflow.IsTestFile(q.doc.path) {
		names["assert"] = assert.Module()
	}
	return names
}

// meaningAt returns the meaning of the dotted name that ends at the token last, or nil.
func (q query) meaningAt(last int) *meaning {
	o := q.doc.outline()
	first := o.chainStart(last)
	if !o.isName(first) || o.is(first-1, ".") {
		return nil
	}
	var m *meaning
	name := o.token(first)
	if b, bound := o.visible(name.start)[name.text]; bound {
		m = q.meaningOfBinding(q.doc, b)
	} else if v := q.predeclared()[name.text]; v != nil {
		m = meaningOfValue(v)
	}
	for i := first + 2; i <= last; i += 2 {
		if m == nil || m.members == nil {
			return nil
		}
		m = m.members()[o.token(i).text]
	}
	return m
}

func meaningOfValue(v starlark.Value) *meaning {
	m := &meaning{Summary: help.Of(v), kind: itemFunction}
	switch v := v.(type) {
	case *script.Module:
		m.kind = itemModule
		m.members = func() map[string]*meaning {
			members := map[string]*meaning{}
			for _, name := range v.AttrNames() {
				member, _ := v.Attr(name)
				members[name] = meaningOfValue(member)
			}
			return members
		}
	case starlark.Callable:
	default:
		m.kind = itemVariable
		m.Summary = help.Summary{Heading: v.String()}
	}
	return m
}

// meaningOfBinding follows a binding of doc through any load statements.
func (q query) meaningOfBinding(doc *document, b binding) *meaning {
	const mostLoads = 16 // It ends a cycle.
	for range mostLoads {
		if b.module == "" {
			break
		}
		loaded := q.files.loaded(doc, b.module)
		if loaded == nil {
			break
		}
		globals := loaded.outline().globals()
		at := slices.IndexFunc(globals, func(global binding) bool { return global.name == b.original })
		if at < 0 {
			break
		}
		doc = loaded
		b = globals[at]
	}

	m := &meaning{Summary: help.Summary{Heading: b.name}, kind: itemVariable}
	if doc.path != "" || doc == q.doc {
		m.definedAt = &location{URI: doc.uri, Range: doc.rangeOf(b.at)}
	}
	if b.signature != "" {
		m.kind = itemFunction
		m.Summary = help.Summary{Heading: b.signature, Doc: b.doc}
		return m
	}
	for _, t := range builtins.Types() {
		if t.Name == typeOf(b) {
			m.Summary = help.OfType(t)
			m.members = func() map[string]*meaning { return membersOf(t) }
		}
	}
	return m
}

// typeOf guesses the name of the type of a variable's value, or returns "".
func typeOf(b binding) string {
	switch {
	case b.name == "ctx":
		return "ctx"
	case b.madeBy == "agent":
		return "agent"
	case strings.HasPrefix(b.madeBy, "http."):
		return "response"
	case slices.Contains([]string{"re.match", "re.search", "re.fullmatch"}, b.madeBy):
		return "match"
	case builtins.MakesStep(b.madeBy):
		return "step"
	}
	return ""
}

func membersOf(t script.Type) map[string]*meaning {
	members := map[string]*meaning{}
	for _, field := range t.Fields {
		summary := help.Summary{Heading: t.Name + "." + field.Name, Doc: field.Help}
		members[field.Name] = &meaning{Summary: summary, kind: itemField}
	}
	for _, method := range t.Methods {
		_, name, _ := strings.Cut(method.Name(), ".")
		members[name] = meaningOfValue(method)
	}
	return members
}

// A parameter is one of those in a function's heading.
type parameter struct {
	span        // within the heading
	name string // with any stars
	help string
}

// parameters lists those of a function. For anything else it returns nil.
func (m *meaning) parameters() (parameters []parameter) {
	if m == nil || m.kind != itemFunction {
		return nil
	}
	t := tokenize(m.Heading)
	bracket := t.before(strings.Index(m.Heading, "(") + 1)
	for _, first := range t.items(bracket) {
		last := first
		for last+1 < t.token(bracket).next && (!t.is(last+1, ",") || t.token(last+1).parent != bracket) {
			last++
		}
		p := parameter{span: span{t.token(first).start, t.token(last).end}}
		name, _, _ := strings.Cut(m.Heading[p.start:p.end], "=")
		p.name = strings.TrimSpace(name)
		for _, entry := range m.Entries {
			if entry.Name == p.name {
				p.help = entry.Help
			}
		}
		parameters = append(parameters, p)
	}
	return parameters
}

// calleeOf returns the function that the token bracket calls, or nil.
func (q query) calleeOf(bracket int) *meaning {
	o := q.doc.outline()
	if !o.is(bracket, "(") || o.is(bracket-2, "def") {
		return nil
	}
	return q.meaningAt(bracket - 1)
}
