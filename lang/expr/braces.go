package expr

import (
	"fmt"
	"strings"
	"unicode"

	"go.starlark.net/starlark"
)

// CheckBraces refuses text that is only the name or the path of a variable.
// Use it where constant text would be pointless, so that braces were surely meant.
func CheckBraces(text string, vars Vars) error {
	name := text[:nameSize(text)]
	rest := text[len(name):]
	isPath := rest == "" || rest[0] == '.' || rest[0] == '['
	if name == "" || !isPath || strings.Contains(rest, "{{") {
		return nil
	}
	v, err := vars.Lookup(name)
	if v != nil {
		return fmt.Errorf("%s is text without its braces: write {{%s}} for the variable", text, text)
	}
	return err
}

// A constantTest is a part of a condition that has bare words and no placeholder. It fails
// if one of the words names a variable, since its braces were then forgotten.
type constantTest struct {
	node
	words []string
}

func (t constantTest) Eval(vars Vars) (starlark.Value, error) {
	for _, word := range t.words {
		if err := CheckBraces(word, vars); err != nil {
			return nil, err
		}
	}
	return t.node.Eval(vars)
}

// guardWords wraps n in a constantTest if it is one. The operands are those that n was
// compiled from.
func guardWords(n node, operands ...*operandSyntax) node {
	test := constantTest{node: n}
	for _, operand := range operands {
		if operand.isText() {
			test.words = append(test.words, operand.Words)
		}
	}
	if test.words == nil || n.appendRefs(nil, false) != nil {
		return n
	}
	return test
}

// isText reports whether s, which may be nil, is bare words that mean no other value.
func (s *operandSyntax) isText() bool {
	if s == nil || s.Words == "" {
		return false
	}
	_, isNumber := parseNumber(s.Words)
	return !isNumber && nameOrConstant(strings.ToLower(s.Words)).constant == nil
}

// checkStrayLiteral refuses `{{a}} == x or y` and `x or y in {{a}}`. In each, one literal
// stands alone, and so decides the result whatever a is. A word beside nothing but < and
// >, as in `{{n}} > 1 and yes`, is allowed, because it cannot have been meant as their
// operand.
func (s *orSyntax) checkStrayLiteral() error {
	var compared, comparedAsText bool
	var strays []string
	for _, and := range s.Terms {
		for _, term := range and.Terms {
			text := term.Left.Words + term.Left.Quoted
			if term.Right != nil {
				compared = true
				comparedAsText = comparedAsText || !strings.ContainsAny(term.Operator, "<>")
			} else if text != "" && nextPlaceholder(text) < 0 && nameOrConstant(strings.ToLower(text)).constant == nil {
				strays = append(strays, text)
			}
		}
	}
	for _, stray := range strays {
		if comparedAsText || compared && strings.ContainsFunc(stray, unicode.IsDigit) {
			return fmt.Errorf(`%s is compared with nothing; write each comparison in full, `+
				`and put text that holds "and" or "or" in quotes`, stray)
		}
	}
	return nil
}
