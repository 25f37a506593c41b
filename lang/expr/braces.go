package expr

import (
	"fmt"
	"strings"
	"unicode"

	"go.starlark.net/starlark"
)

// CheckBraces refuses text that is only the name or path of a variable. It is
// for places where text that never changes has no use, and braces were surely meant.
func CheckBraces(text string, vars Vars) error {
	size := nameSize(text)
	if size == 0 ||
		size < len(text) && (!strings.ContainsRune(".[", rune(text[size])) || strings.Contains(text, "{{")) {
		return nil
	}
	v, err := vars.Lookup(text[:size])
	if v != nil {
		return fmt.Errorf("%s is text without its braces: write {{%s}} for the variable", text, text)
	}
	return err
}

// A fixedTest is a part of a condition that has bare words and no placeholder.
type fixedTest struct {
	node
	words []string
}

func (t fixedTest) Eval(vars Vars) (starlark.Value, error) {
	for _, word := range t.words {
		if err := CheckBraces(word, vars); err != nil {
			return nil, err
		}
	}
	return t.node.Eval(vars)
}

// guardWords returns n, which is compiled from operands, as a fixedTest if it is one.
func guardWords(n node, operands ...*operandSyntax) node {
	test := fixedTest{node: n}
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
	return !isNumber && named(strings.ToLower(s.Words)).constant == nil
}

// checkStrayLiteral refuses `{{a}} == x or y` and `x or y in {{a}}`, in which one
// literal stands alone and so decides the result whatever a is. Text beside
// orderings alone, as in `{{n}} > 1 and yes`, cannot have been meant for them.
func (s *orSyntax) checkStrayLiteral() error {
	var compared, comparedAsText bool
	var strays []string
	for _, and := range s.Terms {
		for _, term := range and.Terms {
			text := term.Left.Words + term.Left.Quoted
			if term.Right != nil {
				compared = true
				comparedAsText = comparedAsText || !strings.ContainsAny(term.Operator, "<>")
			} else if text != "" && nextPlaceholder(text) < 0 && named(strings.ToLower(text)).constant == nil {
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
