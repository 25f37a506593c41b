package expr

import (
	"fmt"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// A Condition is a parsed test of variables.
type Condition struct {
	source string
	root   node
}

// Refs lists the names that c uses.
func (c *Condition) Refs() []Ref { return c.root.appendRefs(nil, false) }

// Eval reports whether c holds.
func (c *Condition) Eval(vars Vars) (bool, error) {
	v, err := c.root.Eval(vars)
	if err != nil {
		return false, fmt.Errorf("condition %s: %w", brief(c.source), err)
	}
	return Truthy(v), nil
}

// A node is a part of a condition.
type node interface {
	Eval(Vars) (starlark.Value, error)
	appendRefs(refs []Ref, optional bool) []Ref
}

// A literal keeps its spelling too: 007 is the number 7, but looks for "007" in text.
type literal struct{ value, spelling starlark.Value }

func (l *literal) Eval(Vars) (starlark.Value, error)   { return l.value, nil }
func (l *literal) appendRefs(refs []Ref, _ bool) []Ref { return refs }

// A quotedTemplate is quoted text that holds placeholders.
type quotedTemplate struct{ *Template }

func (q quotedTemplate) Eval(vars Vars) (starlark.Value, error) {
	text, err := q.Render(vars)
	return starlark.String(text), err
}

type negation struct{ node }

func (n negation) Eval(vars Vars) (starlark.Value, error) {
	v, err := n.node.Eval(vars)
	if err != nil {
		return nil, err
	}
	return starlark.Bool(!Truthy(v)), nil
}

// A junction is terms joined by "or", or by "and". Evaluation stops at the first term
// whose truth is decisive: true for "or", and false for "and".
type junction struct {
	terms    []node
	decisive bool
}

func (c *junction) Eval(vars Vars) (starlark.Value, error) {
	for _, term := range c.terms {
		v, err := term.Eval(vars)
		if err != nil || Truthy(v) == c.decisive {
			return starlark.Bool(c.decisive), err
		}
	}
	return starlark.Bool(!c.decisive), nil
}

func (c *junction) appendRefs(refs []Ref, optional bool) []Ref {
	for i, term := range c.terms {
		refs = term.appendRefs(refs, optional || i > 0)
	}
	return refs
}

type comparison struct {
	left, right node
	operator    syntax.Token // EQL, IN or an ordering
}

// newComparison reduces every operator to ==, in or an ordering, negated if need be.
func newComparison(left node, operator string, right node) node {
	if plain, negated := strings.CutPrefix(operator, "not"); negated {
		return negation{newComparison(left, plain, right)}
	}
	switch operator {
	case "!=":
		return negation{newComparison(left, "==", right)}
	case "contains":
		return newComparison(right, "in", left)
	}
	tokens := map[string]syntax.Token{
		"==": syntax.EQL, "in": syntax.IN, "<": syntax.LT, "<=": syntax.LE, ">": syntax.GT, ">=": syntax.GE,
	}
	return &comparison{left, right, tokens[operator]}
}

func (c *comparison) appendRefs(refs []Ref, optional bool) []Ref {
	return c.right.appendRefs(c.left.appendRefs(refs, optional), optional)
}

func (c *comparison) Eval(vars Vars) (starlark.Value, error) {
	left, err := c.left.Eval(vars)
	if err != nil {
		return nil, err
	}
	right, err := c.right.Eval(vars)
	if err != nil {
		return nil, err
	}
	var holds bool
	switch c.operator {
	case syntax.EQL:
		holds, err = equal(left, right)
	case syntax.IN:
		if text, ok := asText(asWritten(c.right, right)); ok {
			holds, err = occursIn(asWritten(c.left, left), text)
		} else {
			holds, err = isMember(left, right)
		}
	default:
		holds, err = order(c.operator, left, right)
	}
	return starlark.Bool(holds), err
}

// asWritten returns the text of n as it was written if n is a literal, and otherwise n's
// value v.
func asWritten(n node, v starlark.Value) starlark.Value {
	if l, ok := n.(*literal); ok {
		return l.spelling
	}
	return v
}
