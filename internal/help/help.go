// Package help explains builtins from their own descriptions: as text for a
// prompt, and as the reference page of the manual.
package help

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/builtins"
	"github.com/starflow-lang/starflow/internal/lang/layout"
	"github.com/starflow-lang/starflow/lang/diag"
	"github.com/starflow-lang/starflow/lang/script"
)

// A page is what there is to say about one thing.
type page struct {
	heading []string // the pieces of a signature, or a name
	doc     string
	entries []script.Param // parameters, fields or members
}

// topic explains the type, method or global of that name.
func topic(name string) (page, error) {
	pages := map[string]func() page{}
	add := func(name string, v starlark.Value) { pages[name] = func() page { return pageOf(v) } }
	for name, v := range starlark.Universe {
		add(name, v)
	}
	for name, v := range builtins.Globals() {
		add(name, v)
		if module, ok := v.(*script.Module); ok {
			for _, f := range functionsOf(module) {
				add(f.Name(), f)
			}
		}
	}
	for _, t := range builtins.Types() {
		if pages[t.Name] == nil {
			pages[t.Name] = func() page { return typePage(t) }
		}
		for _, method := range t.Methods {
			add(method.Name(), method)
		}
	}
	if found := pages[name]; found != nil {
		return found(), nil
	}
	return page{}, fmt.Errorf(
		"there is nothing on %q%s: help() lists what there is",
		name,
		diag.DidYouMean(name, slices.Collect(maps.Keys(pages))),
	)
}

// index lists the names of predeclared, and the other topics.
func index(predeclared starlark.StringDict) page {
	var functions, modules, types []string
	for _, name := range predeclared.Keys() {
		switch predeclared[name].(type) {
		case *script.Module:
			modules = append(modules, name)
		case starlark.Callable:
			functions = append(functions, name)
		}
	}
	for _, t := range builtins.Types() {
		if !predeclared.Has(t.Name) {
			types = append(types, `"`+t.Name+`"`)
		}
	}
	return page{
		heading: []string{"help(x)"},
		doc:     "Explains x, which may be any of these, or a value of your own.",
		entries: []script.Param{
			script.Field("functions", strings.Join(functions, ", ")),
			script.Field("modules", strings.Join(modules, ", ")),
			script.Field("topics", strings.Join(types, ", ")),
		},
	}
}

// Keywords lists the parameters of fn that can be given by name, in order.
func Keywords(fn starlark.Value) (names []string) {
	var params []script.Param
	switch fn := fn.(type) {
	case *script.Builtin:
		params = fn.Params()
	case *starlark.Function:
		params = paramsOf(fn)
	}
	for _, p := range params {
		if p.Name[0] != '*' {
			names = append(names, p.Name)
		}
	}
	return names
}

func pageOf(v starlark.Value) page {
	switch v := v.(type) {
	case *script.Builtin:
		explained := slices.DeleteFunc(slices.Clone(v.Params()), func(p script.Param) bool { return p.Help == "" })
		return page{signature(v.Name(), v.Params()), v.Doc(), explained}
	case *script.Module:
		return page{[]string{"module " + v.Name()}, v.Doc(), summaries(functionsOf(v))}
	case *starlark.Function:
		return page{
			heading: signature(v.Name(), paramsOf(v)),
			doc:     v.Doc() + "\n\nDefined at " + v.Position().String() + ".",
		}
	case *starlark.Builtin:
		return starlarkPage(v)
	case *builtins.GoFunc:
		return page{
			heading: []string{v.Name() + "(…)"},
			doc:     v.Doc + "\n\nA function of the host's. In Go it is a " + v.GoType() + ".",
		}
	case *builtins.Step:
		return pageOfType("step", v)
	}
	return pageOfType(v.Type(), v)
}

func pageOfType(name string, v starlark.Value) page {
	for _, t := range builtins.Types() {
		if t.Name == name {
			return typePage(t)
		}
	}
	p := page{heading: []string{"a value of type " + v.Type()}}
	if holder, ok := v.(starlark.HasAttrs); ok {
		p.doc = "It has " + strings.Join(holder.AttrNames(), ", ") + "."
	}
	return p
}

func typePage(t script.Type) page {
	return page{[]string{t.Name}, t.Doc, slices.Concat(t.Fields, summaries(t.Methods))}
}

// summaries gives the first sentence about each function.
func summaries(functions []*script.Builtin) (entries []script.Param) {
	for _, f := range functions {
		sentence, _, _ := strings.Cut(f.Doc(), ". ")
		entries = append(entries, script.Field(shortName(f)+"()", strings.TrimSuffix(sentence, ".")+"."))
	}
	return entries
}

func shortName(f *script.Builtin) string { return f.Name()[strings.LastIndexByte(f.Name(), '.')+1:] }

func functionsOf(module *script.Module) (functions []*script.Builtin) {
	for _, name := range module.AttrNames() {
		member, _ := module.Attr(name)
		if f, ok := member.(*script.Builtin); ok {
			functions = append(functions, f)
		}
	}
	return functions
}

// paramsOf lists a def's parameters as they were written. Starlark puts *args
// and **kwargs after all the others.
func paramsOf(def *starlark.Function) []script.Param {
	params := make([]script.Param, def.NumParams())
	for i := range params {
		params[i].Name, _ = def.Param(i)
		params[i].Default = def.ParamDefault(i)
	}
	named := len(params)
	if def.HasKwargs() {
		named--
		params[named].Name = "**" + params[named].Name
	}
	star := script.KeywordOnly()
	switch {
	case def.HasVarargs():
		named--
		star.Name += params[named].Name
		params = slices.Delete(params, named, named+1)
	case def.NumKwonlyParams() == 0:
		return params
	}
	return slices.Insert(params, named-def.NumKwonlyParams(), star)
}

// signature returns pieces to be joined by spaces.
func signature(name string, params []script.Param) []string {
	pieces := make([]string, max(len(params), 1))
	for i, p := range params {
		pieces[i] = p.Name
		if p.Default != nil {
			pieces[i] += " = " + p.Default.String()
		}
		if i < len(params)-1 {
			pieces[i] += ","
		}
	}
	pieces[0] = name + "(" + pieces[0]
	pieces[len(pieces)-1] += ")"
	return pieces
}

func (p page) text(width int) string {
	var b strings.Builder
	plain := func(text string) string { return layout.Printable(strings.ReplaceAll(text, "`", "")) }
	layout.Fill(&b, "", "    ", " ", p.heading, width)
	for paragraph := range strings.SplitSeq(p.doc, "\n\n") {
		if strings.TrimSpace(paragraph) != "" {
			b.WriteByte('\n')
			layout.Paragraph(&b, "", "", plain(paragraph), width)
		}
	}
	column := 0
	for _, entry := range p.entries {
		column = max(column, len(entry.Name)+4)
	}
	const minRoom = 36
	for i, entry := range p.entries {
		if i == 0 {
			b.WriteByte('\n')
		}
		if width == 0 || width-column >= minRoom {
			layout.Paragraph(
				&b,
				fmt.Sprintf("  %-*s", column-2, entry.Name),
				strings.Repeat(" ", column),
				plain(entry.Help),
				width,
			)
		} else {
			layout.Paragraph(&b, "", "    ", entry.Name+": "+plain(entry.Help), width)
		}
	}
	return strings.TrimSuffix(b.String(), "\n")
}
