package expr

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"go.starlark.net/starlark"
)

type orSyntax struct {
	Terms []*andSyntax `parser:"@@ ('or' @@)*"`
}

type andSyntax struct {
	Terms []*comparisonSyntax `parser:"@@ ('and' @@)*"`
}

type comparisonSyntax struct {
	Nots     []string       `parser:"@'not'*"`
	Left     *operandSyntax `parser:"@@"`
	Operator string         `parser:"(@('==' | '!=' | '<=' | '>=' | '<' | '>' | 'in' | 'contains' | 'not' ('in' | 'contains'))"`
	Right    *operandSyntax `parser:" @@)?"`
}

type operandSyntax struct {
	Placeholder string    `parser:"  @Placeholder"`
	Words       string    `parser:"| @Words"`
	Quoted      string    `parser:"| @Quoted"`
	Group       *orSyntax `parser:"| '(' @@ ')'"`
}

var parseConditionSyntax = grammar[orSyntax]()

// ParseCondition parses text such as `{{score}} > 80 and {{status}} == approved`.
func ParseCondition(src string) (*Condition, error) {
	root, err := compileCondition(src)
	if err != nil {
		return nil, fmt.Errorf("bad condition %s: %w", brief(src), err)
	}
	return &Condition{src, root}, nil
}

func compileCondition(src string) (node, error) {
	s := scanner{src: src}
	if s.rest() == "" {
		return nil, errors.New("it is empty")
	}
	for s.rest() != "" {
		if err := s.scanConditionToken(); err != nil {
			return nil, err
		}
	}
	tree, err := parseConditionSyntax(&s)
	if err != nil && mentionsKeyword(err.Error()) {
		return nil, fmt.Errorf("%w; put text that holds an operator's word in quotes", err)
	}
	if err != nil {
		return nil, err
	}
	return tree.compile()
}

func (s *scanner) scanConditionToken() error {
	rest := s.rest()
	switch two := rest[:min(2, len(rest))]; {
	case two == "{{":
		p, err := parsePlaceholder(rest)
		if err != nil {
			return err
		}
		return s.emit(placeholderToken, len(p.source))
	case two == "==", two == "!=", two == "<=", two == ">=":
		return s.emit(symbolToken, 2)
	case strings.ContainsRune("<>()", rune(rest[0])):
		return s.emit(symbolToken, 1)
	case isQuote(rune(rest[0])):
		return s.emitQuoted()
	case isKeyword(word(rest)):
		err := s.emit(symbolToken, len(word(rest)))
		last := &s.tokens[len(s.tokens)-1]
		last.Value = strings.ToLower(last.Value)
		return err
	case word(rest) != "":
		return s.emit(wordsToken, wordsSize(rest))
	}
	return fmt.Errorf("unexpected %q; %s", firstRune(rest), adviceFor(rest[0]))
}

// adviceFor says what to write in place of a sign that conditions do not have.
func adviceFor(sign byte) string {
	switch sign {
	case '=':
		return "write =="
	case '&':
		return "write and"
	case '|':
		return "write or"
	case '!':
		return "write not"
	case '{':
		return "a placeholder has two braces on each side"
	case '[':
		return "put text in quotes, and a list in a variable"
	case '+', '-', '*', '/', '%':
		return "put text in quotes, and arithmetic in a function of ctx"
	}
	return "put text in quotes"
}

// word returns the bare word that text starts with, if any. Signs alone, such
// as +, are no word: `1 + 1` must not pass for text.
func word(text string) string {
	w := text[:span(text, isWordPart)]
	startsWithQuote := strings.ContainsRune("'‘`", firstRune(w))
	if startsWithQuote || !strings.ContainsFunc(w, isLetterLike) {
		return ""
	}
	return w
}

func isWordPart(r rune) bool {
	return !unicode.IsSpace(r) && !strings.ContainsRune(`=!<>(){}[]&|,"“”`, r)
}

// isLetterLike reports whether r is a letter, a digit, or a symbol such as an emoji.
func isLetterLike(r rune) bool { return isAlphanumeric(r) || unicode.Is(unicode.So, r) }

func mentionsKeyword(message string) bool {
	return slices.ContainsFunc(strings.Fields(strings.ReplaceAll(message, `"`, " ")), isKeyword)
}

// wordsSize returns the length of the bare words that text starts with.
func wordsSize(text string) (size int) {
	for {
		start := size + span(text[size:], unicode.IsSpace)
		w := word(text[start:])
		if w == "" || isKeyword(w) {
			return size
		}
		size = start + len(w)
	}
}

func isKeyword(w string) bool {
	return slices.Contains([]string{"or", "and", "not", "in", "contains"}, strings.ToLower(w))
}

func (s *orSyntax) compile() (node, error) {
	if err := s.checkStrayLiteral(); err != nil {
		return nil, err
	}
	return compileJunction(s.Terms, true)
}

func (s *andSyntax) compile() (node, error) { return compileJunction(s.Terms, false) }

func compileJunction[Term interface{ compile() (node, error) }](terms []Term, decisive bool) (node, error) {
	c := junction{decisive: decisive}
	for _, term := range terms {
		n, err := term.compile()
		if err != nil || len(terms) == 1 {
			return n, err
		}
		c.terms = append(c.terms, n)
	}
	return &c, nil
}

func (s *comparisonSyntax) compile() (node, error) {
	n, err := s.Left.compile()
	if err != nil {
		return nil, err
	}
	if s.Right != nil {
		right, err := s.Right.compile()
		if err != nil {
			return nil, err
		}
		n = newComparison(n, s.Operator, right)
	}
	n = guardWords(n, s.Left, s.Right)
	if len(s.Nots) > 0 {
		n = negation{n}
	}
	if len(s.Nots) > 0 && len(s.Nots)%2 == 0 { // two stand for any even number, and still give a bool
		n = negation{n}
	}
	return n, nil
}

func (s *operandSyntax) compile() (node, error) {
	switch {
	case s.Group != nil:
		return s.Group.compile()
	case s.Placeholder != "":
		return parsePlaceholder(s.Placeholder)
	case s.Quoted != "":
		t, err := ParseTemplate(unquote(s.Quoted))
		if err != nil || len(t.Refs()) > 0 {
			return quotedTemplate{t}, err
		}
		text, err := t.Render(nil)
		return &literal{starlark.String(text), starlark.String(text)}, err
	}
	words := starlark.String(s.Words)
	if number, ok := parseNumber(s.Words); ok {
		return &literal{number, words}, nil
	}
	if constant := nameOrConstant(strings.ToLower(s.Words)).constant; constant != nil {
		return &literal{constant, words}, nil
	}
	return &literal{words, words}, nil
}
