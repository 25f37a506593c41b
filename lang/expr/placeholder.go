package expr

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/alecthomas/participle/v2/lexer"
	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/lang/diag"
	"github.com/starflow-lang/starflow/lang/value"
)

// The types named …Syntax are the grammar, from which participle builds a parser.

type placeholderSyntax struct {
	Subject *pathSyntax     `parser:"@@"`
	Filters []*filterSyntax `parser:"('|' @@)* '}}'"`
}

type pathSyntax struct {
	Quoted    string            `parser:"  @Quoted"`
	Number    string            `parser:"| @Number"`
	EmptyList bool              `parser:"| @('[' ']')"`
	Name      string            `parser:"| @Name"`
	Selectors []*selectorSyntax `parser:"  @@*"`
}

type selectorSyntax struct {
	Field string      `parser:"  '.' @Name"`
	Index *pathSyntax `parser:"| '[' @@ ']'"`
}

type filterSyntax struct {
	Name      string        `parser:"@Name"`
	Arguments []*pathSyntax `parser:"('(' (@@ (',' @@)*)? ')')?"`
}

var parsePlaceholderSyntax = grammar[placeholderSyntax]()

// A Placeholder is what stands between {{ and }}: a path and its filters.
type Placeholder struct {
	source  string
	subject path
	filters []filter
	// fallback is the index of the first default filter, or -1.
	fallback int
}

// A path is a constant, or a name followed by fields and indexes.
type path struct {
	constant starlark.Value
	name     string
	keys     []path
}

// ParseReference parses a placeholder whose braces may be left out, such as
// "team.members".
func ParseReference(src string) (*Placeholder, error) {
	text := strings.TrimSpace(src)
	if !strings.HasPrefix(text, "{{") {
		text = "{{" + text + "}}"
	}
	p, err := parsePlaceholder(text)
	if err == nil && p.source != text {
		return nil, fmt.Errorf("%s is more than one name or path", brief(src))
	}
	return p, err
}

// parsePlaceholder parses the placeholder that src starts with.
func parsePlaceholder(src string) (*Placeholder, error) {
	p, err := compilePlaceholder(src)
	if err != nil {
		if end := strings.Index(src, "}}"); end >= 0 {
			src = src[:end+2]
		}
		return nil, fmt.Errorf("bad placeholder %s: %w", brief(src), err)
	}
	return p, nil
}

func compilePlaceholder(src string) (*Placeholder, error) {
	const advice = `; write a name such as {{row.city}} or {{row["First name"]}}, or {{"{{"}} for the braces themselves`
	s := scanner{src: src, tokens: make([]lexer.Token, 0, 4)}
	if err := s.scanPlaceholder(); err != nil {
		return nil, fmt.Errorf("%w%s", err, advice)
	}
	var err error
	tree := dottedName(s.tokens)
	if tree == nil {
		tree, err = parsePlaceholderSyntax(&s)
		if err != nil {
			return nil, fmt.Errorf("%w%s", err, advice)
		}
	}
	p := &Placeholder{source: src[:s.at]}
	p.subject, err = tree.Subject.compile()
	if err != nil {
		return nil, err
	}
	for _, syntax := range tree.Filters {
		f, err := syntax.compile()
		if err != nil {
			return nil, err
		}
		p.filters = append(p.filters, f)
	}
	p.fallback = slices.IndexFunc(p.filters, isDefault)
	return p, nil
}

// dottedName returns the tree of a placeholder such as {{a.b}}, and nil for any other.
// Most placeholders have that form, so most runs never need to build the parser.
func dottedName(tokens []lexer.Token) *placeholderSyntax {
	if len(tokens)%2 != 0 {
		return nil
	}
	subject := &pathSyntax{Name: tokens[0].Value}
	for i := 0; i < len(tokens); i += 2 {
		if tokens[i].Type != nameToken || i > 0 && tokens[i-1].Value != "." {
			return nil
		}
		if i > 0 {
			subject.Selectors = append(subject.Selectors, &selectorSyntax{Field: tokens[i].Value})
		}
	}
	return &placeholderSyntax{Subject: subject}
}

// nameOrConstant returns the path for a bare word, which is a variable unless it is true,
// false or none.
func nameOrConstant(name string) path {
	switch name {
	case "true", "True":
		return path{constant: starlark.True}
	case "false", "False":
		return path{constant: starlark.False}
	case "none", "None":
		return path{constant: starlark.None}
	}
	return path{name: name}
}

func (s *pathSyntax) compile() (path, error) {
	switch {
	case s.Quoted != "":
		return path{constant: starlark.String(unquote(s.Quoted))}, nil
	case s.EmptyList:
		empty := starlark.NewList(nil)
		empty.Freeze()
		return path{constant: empty}, nil
	case s.Number != "":
		number, ok := parseNumber(s.Number)
		if !ok {
			return path{}, fmt.Errorf("%s is not a number", brief(s.Number))
		}
		return path{constant: number}, nil
	}
	p := nameOrConstant(s.Name)
	if p.constant != nil && len(s.Selectors) > 0 {
		return p, fmt.Errorf("%s has no fields", s.Name)
	}
	for _, selector := range s.Selectors {
		key := path{constant: starlark.String(selector.Field)}
		if selector.Index != nil {
			var err error
			key, err = selector.Index.compile()
			if err != nil {
				return p, err
			}
		}
		p.keys = append(p.keys, key)
	}
	return p, nil
}

// String returns the placeholder as it was written, with its braces.
func (p *Placeholder) String() string { return p.source }

// Refs lists the names that p uses.
func (p *Placeholder) Refs() []Ref { return p.appendRefs(nil, false) }

func (p *Placeholder) appendRefs(refs []Ref, optional bool) []Ref {
	refs = p.subject.appendRefs(refs, optional || p.fallback >= 0)
	for _, f := range p.filters {
		refs = f.argument.appendRefs(refs, optional || p.fallback >= 0)
	}
	return refs
}

func (p *path) appendRefs(refs []Ref, optional bool) []Ref {
	if p.name != "" {
		refs = append(refs, Ref{p.name, optional})
	}
	for i := range p.keys {
		refs = p.keys[i].appendRefs(refs, optional)
	}
	return refs
}

// Eval returns the value of the placeholder, with its type.
func (p *Placeholder) Eval(vars Vars) (starlark.Value, error) {
	v, err := p.eval(vars)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", p.source, err)
	}
	return v, nil
}

func (p *Placeholder) eval(vars Vars) (starlark.Value, error) {
	v, err := p.subject.eval(vars, p.fallback >= 0)
	if err != nil {
		return nil, err
	}
	filters := p.filters
	if v == nil { // a missing value goes straight to the default
		v = starlark.None
		filters = filters[p.fallback:]
	}
	for i := range filters {
		defaulted := slices.ContainsFunc(filters[i+1:], isDefault)
		v, err = filters[i].apply(v, vars, defaulted)
		if err != nil {
			return nil, err
		}
	}
	return v, nil
}

// eval returns the value at the path. If mayBeMissing is true, a missing name, key or
// index gives nil in place of an error.
func (p *path) eval(vars Vars, mayBeMissing bool) (starlark.Value, error) {
	if p.constant != nil {
		return p.constant, nil
	}
	v, err := vars.Lookup(p.name)
	if err != nil || v == nil && mayBeMissing {
		return nil, err
	}
	if v == nil {
		return nil, fmt.Errorf("unknown name %q%s", p.name, diag.DidYouMean(p.name, vars.Names()))
	}
	for i := range p.keys {
		key, err := p.keys[i].eval(vars, mayBeMissing)
		if key == nil {
			return nil, err
		}
		part, err := selectPart(v, key)
		if err != nil || part == nil && mayBeMissing {
			return nil, err
		}
		if part == nil {
			return nil, missingPart(v, key)
		}
		v = part
	}
	return v, nil
}

// selectPart returns v[key] or v.key, or nil if v lacks it.
func selectPart(v, key starlark.Value) (starlark.Value, error) {
	field, byName := key.(starlark.String)
	switch v := v.(type) {
	case starlark.NoneType:
		return nil, nil
	case starlark.String, starlark.Bytes:
		return nil, fmt.Errorf("cannot take %s from text; if it is JSON, decode it in the step that makes it",
			describe(key))
	case starlark.Mapping:
		part, found, err := v.Get(key)
		if !found {
			return nil, err
		}
		return part, err
	case starlark.Indexable:
		i, err := starlark.AsInt32(key)
		if err != nil {
			return nil, fmt.Errorf("a %s takes a whole number as its index, not %s", v.Type(), describe(key))
		}
		if i < 0 {
			i += v.Len()
		}
		if i < 0 || i >= v.Len() {
			return nil, nil
		}
		return v.Index(i), nil
	case starlark.HasAttrs:
		if byName {
			part, _ := v.Attr(string(field)) // some types report a missing field as an error
			if _, isMethod := part.(starlark.Callable); isMethod {
				return nil, nil
			}
			return part, nil
		}
	}
	return nil, fmt.Errorf("cannot take %s from a value of type %s", describe(key), v.Type())
}

// missingPart returns the error for a key that v lacks.
func missingPart(v, key starlark.Value) error {
	var names []string
	switch v := v.(type) {
	case starlark.NoneType:
		return errors.New("cannot take " + describe(key) + " from None")
	case starlark.IterableMapping:
		for name := range starlark.Elements(v) {
			names = append(names, value.Text(name))
		}
	case starlark.Indexable:
		return fmt.Errorf("index %s is out of range: the %s has %d elements", key, v.Type(), v.Len())
	case starlark.HasAttrs:
		names = v.AttrNames()
	}
	return fmt.Errorf("the %s has no %s%s", v.Type(), describe(key), diag.DidYouMean(value.Text(key), names))
}

// describe shows a value in a message. Text is shown whole or not at all: a
// secret that was cut short would no longer be masked.
func describe(v starlark.Value) string {
	switch v := v.(type) {
	case starlark.String:
		if len(v) > 200 {
			return fmt.Sprintf("a text of %d bytes", len(v))
		}
		return v.String()
	case starlark.NoneType, starlark.Bool, starlark.Int, starlark.Float:
		return v.String()
	}
	return "a " + v.Type()
}
