package lsp

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/starflow-lang/starflow"
)

// subject returns the token that the cursor is on or just after, and what it stands for. That may be nil.
func (q query) subject() (token, *meaning) {
	o := q.doc.outline()
	at := o.before(q.offset + 1)
	if o.token(at).kind == markToken && o.token(at-1).end == q.offset {
		at--
	}
	t := o.token(at)
	if !t.holds(q.offset) {
		return t, nil
	}
	for _, b := range o.bindings {
		if b.at == t.span {
			return t, q.meaningOfBinding(q.doc, b)
		}
	}
	switch {
	case o.is(at-2, "load") && o.is(at-1, "("):
		loaded := q.files.loaded(q.doc, o.content(at))
		if loaded == nil || loaded.path == "" {
			return t, nil
		}
		m := &meaning{kind: itemModule, definedAt: &location{URI: loaded.uri}}
		m.Heading = o.content(at)
		m.Doc = unindent(loaded.outline().content(0))
		return t, m
	case o.is(at+1, "=") && t.parent >= 0:
		callee := q.calleeOf(t.parent)
		for _, p := range callee.parameters() {
			if p.name == t.text {
				m := &meaning{kind: itemProperty, definedAt: callee.definedAt}
				m.Heading = callee.Heading[p.start:p.end]
				m.Doc = p.help
				return t, m
			}
		}
		return t, nil
	}
	return t, q.meaningAt(at)
}

func (q query) hover() *hover {
	t, m := q.subject()
	if m == nil {
		return nil
	}
	var text strings.Builder
	fmt.Fprintf(&text, "```python\n%s\n```\n\n%s\n", m.Heading, m.Doc)
	for _, entry := range m.Entries {
		fmt.Fprintf(&text, "\n- `%s`: %s", entry.Name, entry.Help)
	}
	return &hover{Contents: markdown(strings.TrimSpace(text.String())), Range: q.doc.rangeOf(t.span)}
}

func (q query) definition() *location {
	if _, m := q.subject(); m != nil {
		return m.definedAt
	}
	return nil
}

// signature describes the innermost call that the cursor is in.
func (q query) signature() *signatureHelp {
	o := q.doc.outline()
	bracket := o.bracketAfter(o.before(q.offset))
	for bracket >= 0 && (!o.is(bracket, "(") || !o.isName(bracket-1)) {
		bracket = o.token(bracket).parent
	}
	callee := q.calleeOf(bracket)
	if callee == nil || callee.kind != itemFunction {
		return nil
	}
	parameters := callee.parameters()
	described := signature{Label: callee.Heading, Documentation: markdown(callee.Doc)}
	described.Parameters = make([]signatureParameter, len(parameters))
	for i, p := range parameters {
		described.Parameters[i] = signatureParameter{
			Label:         [2]int{utf16Length(callee.Heading[:p.start]), utf16Length(callee.Heading[:p.end])},
			Documentation: markdown(p.help),
		}
	}
	return &signatureHelp{Signatures: []signature{described}, ActiveParameter: q.activeParameter(bracket, parameters)}
}

// activeParameter returns the index of the parameter that the argument at the
// cursor is for. If there is none, it returns the number of parameters.
func (q query) activeParameter(bracket int, parameters []parameter) int {
	o := q.doc.outline()
	index := 0
	first := bracket + 1
	afterKeyword := false
	for i := first; i <= o.before(q.offset); i++ {
		if o.is(i, ",") && o.token(i).parent == bracket {
			afterKeyword = afterKeyword || o.is(first+1, "=")
			index++
			first = i + 1
		}
	}
	isKeyword := first < o.token(bracket).next && o.is(first+1, "=")
	at := slices.IndexFunc(parameters, func(p parameter) bool { return p.name == o.token(first).text })
	if !isKeyword {
		at = positionalParameter(parameters, index)
	}
	if at < 0 || afterKeyword && !isKeyword {
		return len(parameters)
	}
	return at
}

// positionalParameter returns the index of the parameter that takes a positional argument, or -1.
func positionalParameter(parameters []parameter, argument int) int {
	for i, p := range parameters {
		switch {
		case p.name == "*" || strings.HasPrefix(p.name, "**"):
			return -1
		case i == argument || strings.HasPrefix(p.name, "*"):
			return i
		}
	}
	return -1
}

// symbols lists the functions and variables that the top level defines.
func symbols(doc *document) []documentSymbol {
	found := []documentSymbol{}
	for _, b := range doc.outline().globals() {
		if b.whole == (span{}) {
			continue
		}
		symbol := documentSymbol{
			Name:           b.name,
			Detail:         b.madeBy,
			Kind:           symbolVariable,
			Range:          doc.rangeOf(b.whole),
			SelectionRange: doc.rangeOf(b.at),
		}
		if b.signature != "" {
			symbol.Kind = symbolFunction
			symbol.Detail = b.signature
		}
		found = append(found, symbol)
	}
	return found
}

// format returns the edit, if any, that starflow fmt would make.
func format(doc *document) ([]textEdit, error) {
	if doc.isYAML() {
		return []textEdit{}, nil
	}
	formatted, err := starflow.Format(path.Base(doc.uri), []byte(doc.text))
	if err != nil {
		return nil, refusal(codeRequestFailed, "%v", err)
	}
	if string(formatted) == doc.text {
		return []textEdit{}, nil
	}
	return []textEdit{{Range: doc.rangeOf(span{0, len(doc.text)}), NewText: string(formatted)}}, nil
}
