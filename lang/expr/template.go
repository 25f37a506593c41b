package expr

import (
	"fmt"
	"path/filepath"
	"strings"
	"unicode"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/lang/value"
)

// A Template is text with placeholders.
type Template struct {
	source string
	parts  []Part
}

// A Part is a placeholder, or else literal text. Two literal parts are never
// neighbours.
type Part struct {
	Text        string
	Placeholder *Placeholder
}

// ParseTemplate parses src. Braces that cannot be meant as a placeholder, as in
// JSON or in {{.Names}}, are literal text.
func ParseTemplate(src string) (*Template, error) { return parseTemplate(src, false) }

// ParseProse parses text that may hold braces for other ends, for
// [Template.RenderKnown]. A malformed placeholder is literal text.
func ParseProse(src string) *Template {
	t, _ := parseTemplate(src, true)
	return t
}

func parseTemplate(src string, lenient bool) (*Template, error) {
	t := &Template{source: src}
	var literal []string
	endLiteral := func() {
		if text := strings.Join(literal, ""); text != "" {
			t.parts = append(t.parts, Part{Text: text})
		}
		literal = literal[:0]
	}
	rest := src
	for at := nextPlaceholder(rest); at >= 0; at = nextPlaceholder(rest) {
		p, err := parsePlaceholder(rest[at:])
		if err != nil && lenient {
			literal = append(literal, rest[:at+len("{{")])
			rest = rest[at+len("{{"):]
			continue
		}
		if err != nil {
			return nil, err
		}
		literal = append(literal, rest[:at])
		rest = rest[at+len(p.source):]
		// Quoted text alone, as in {{"{{"}}, is literal text.
		if text, ok := p.subject.constant.(starlark.String); ok && p.filters == nil {
			literal = append(literal, string(text))
			continue
		}
		endLiteral()
		t.parts = append(t.parts, Part{Placeholder: p})
	}
	literal = append(literal, rest)
	endLiteral()
	return t, nil
}

// nextPlaceholder returns where the first placeholder in text starts, or -1.
func nextPlaceholder(text string) int {
	for at := 0; ; at++ {
		next := strings.Index(text[at:], "{{")
		if next < 0 {
			return -1
		}
		at += next
		inside := strings.TrimLeftFunc(text[at+2:], unicode.IsSpace)
		if nameSize(inside) > 0 {
			return at
		}
		if isQuote(firstRune(inside)) {
			after := strings.TrimLeftFunc(inside[quotedSize(inside):], unicode.IsSpace)
			if strings.HasPrefix(after, "}}") || strings.HasPrefix(after, "|") {
				return at
			}
		}
	}
}

// Source returns the text that t was parsed from.
func (t *Template) Source() string { return t.source }

// Parts returns the pieces of t in order. The caller must not change them.
func (t *Template) Parts() []Part { return t.parts }

// Refs lists the names that t uses.
func (t *Template) Refs() []Ref { return t.appendRefs(nil, false) }

func (t *Template) appendRefs(refs []Ref, optional bool) []Ref {
	for _, part := range t.parts {
		if part.Placeholder != nil {
			refs = part.Placeholder.appendRefs(refs, optional)
		}
	}
	return refs
}

// Render fills in t as a prompt: None is nothing, and a secret is masked.
func (t *Template) Render(vars Vars) (string, error) { return t.render(vars, (*Placeholder).Eval) }

// RenderKnown is Render, except that a placeholder whose name is no variable stays as it was written.
func (t *Template) RenderKnown(vars Vars) (string, error) {
	return t.render(vars, func(p *Placeholder, vars Vars) (starlark.Value, error) {
		for _, ref := range p.Refs() {
			v, err := vars.Lookup(ref.Name)
			if err != nil || v == nil && !ref.Optional {
				return starlark.String(p.source), err
			}
		}
		return p.Eval(vars)
	})
}

// RenderStrict fills in t as a command or a path: None and secrets are errors.
func (t *Template) RenderStrict(vars Vars) (string, error) {
	return t.render(vars, (*Placeholder).EvalStrict)
}

// EvalStrict is Eval for a command or a path: None and secrets are errors.
func (p *Placeholder) EvalStrict(vars Vars) (starlark.Value, error) {
	v, err := p.Eval(vars)
	switch {
	case err != nil:
		return nil, err
	case v == starlark.None:
		return nil, fmt.Errorf(`%s is None; if that is fine here, add | default("")`, p.source)
	case value.HoldsSecret(v):
		return nil, fmt.Errorf("%s: %w", p.source, errSecret)
	}
	return v, nil
}

func (t *Template) render(vars Vars, eval func(*Placeholder, Vars) (starlark.Value, error)) (string, error) {
	var room [8]string
	pieces := room[:0]
	size := 0
	for _, part := range t.parts {
		text := part.Text
		if part.Placeholder != nil {
			v, err := eval(part.Placeholder, vars)
			if err != nil {
				return "", err
			}
			text = value.Text(v)
		}
		pieces = append(pieces, text)
		size += len(text)
		if size > maxRendered {
			return "", value.CheckSize(size, maxRendered)
		}
	}
	return strings.Join(pieces, ""), nil
}

// RenderPath fills in t strictly, as the path of a file. The folder is the one
// that the text before the first placeholder names, or "" if it names none, and
// rest is a clean path inside it. Data that leads out of the folder is an error.
func (t *Template) RenderPath(vars Vars) (folder, rest string, err error) {
	whole, err := t.RenderStrict(vars)
	if err != nil {
		return "", "", err
	}
	if len(t.parts) > 0 {
		folder, _ = filepath.Split(t.parts[0].Text)
	}
	rest = whole[len(folder):]
	if folder != "" {
		folder = filepath.Clean(folder)
	}
	if _, name := filepath.Split(rest); name == "" || name == "." || name == ".." || strings.Contains(rest, "\x00") {
		return "", "", fmt.Errorf("the path %s does not name a file", describe(starlark.String(whole)))
	}
	if !filepath.IsLocal(rest) {
		limit := "the working folder"
		if folder != "" {
			limit = fmt.Sprintf("the folder %q", folder)
		}
		const rule = "a placeholder cannot lead out of the folder written before it"
		return "", "", fmt.Errorf("the path %s leaves %s; %s", describe(starlark.String(whole)), limit, rule)
	}
	return folder, filepath.Clean(rest), nil
}
