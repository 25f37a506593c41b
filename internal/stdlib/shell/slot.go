package shell

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"go.starlark.net/starlark"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/starflow-lang/starflow/lang/expr"
	"github.com/starflow-lang/starflow/lang/value"
)

// A slot is one placeholder in a command. In a script it becomes a quoted
// reference to a shell variable, so that its value is never part of any source.
type slot struct {
	*expr.Placeholder
	quoting quoting
	demand  demand
	escaped bool // echo -e reads its backslashes
}

// quoting is what surrounds a slot.
type quoting uint8

const (
	unplaced quoting = iota
	bare
	inDoubleQuotes // or in a here-document
	inSingleQuotes
	inDollarQuotes
	inDefault // in ${x:-…} within double quotes or a here-document, where ' is plain text
	inComment
)

// demand is what a slot's place asks of its value.
type demand uint8

const (
	anyText     demand = iota
	arguments          // a list gives one word for each element
	partOfWord         // where a list would be ambiguous
	wholeNumber        // the shell evaluates it
	variableName
	printfFormat
	oneField  // the shell splits and globs it
	plainWord // another shell parses it
)

const slotPrefix = "_starflow_"

func slotName(index int) string { return slotPrefix + strconv.Itoa(index) }

func slotIndex(name string) (int, bool) {
	number, ok := strings.CutPrefix(name, slotPrefix)
	if !ok {
		return 0, false
	}
	index, err := strconv.ParseUint(number, 10, 31)
	return int(index), err == nil
}

// bind returns the slot's value as the shell is to hold it.
func (s *slot) bind(vars expr.Vars) (expand.Variable, error) {
	bound := expand.Variable{Set: true, Kind: expand.String}
	if s.quoting == inComment {
		return bound, nil
	}
	v, err := s.EvalStrict(vars)
	if err != nil {
		return bound, err
	}
	switch {
	case s.demand == arguments:
		bound.Kind = expand.Indexed
		bound.List, err = words(v)
	case s.demand == partOfWord && isList(v):
		err = errors.New("is a list, joined to other text; give it a word of its own, or add | join(\",\") or | json")
	case s.demand == plainWord && isList(v):
		if bound.List, err = words(v); err == nil {
			bound.Str, err = s.demand.apply(strings.Join(bound.List, ""))
			bound.Str, bound.List = strings.Join(bound.List, " "), nil
		}
	default:
		if bound.Str, err = word(v); err == nil {
			bound.Str, err = s.demand.apply(bound.Str)
		}
	}
	if err != nil {
		return bound, fmt.Errorf("%s %w", s, err)
	}
	if s.escaped {
		bound.Str = strings.ReplaceAll(bound.Str, `\`, `\\`)
		for i, text := range bound.List {
			bound.List[i] = strings.ReplaceAll(text, `\`, `\\`)
		}
	}
	return bound, nil
}

// apply checks text, and returns it in the form that its place needs.
func (d demand) apply(text string) (string, error) {
	switch d {
	case wholeNumber:
		n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
		if err != nil {
			return "", errors.New("must be a whole number, because the shell evaluates it there")
		}
		return strconv.FormatInt(n, 10), nil // the shell would read 010 as octal
	case variableName:
		if text == "" || !syntax.ValidName("_"+text) { // it may be only the end of a name
			return "", errors.New("must be a plain name, because it names a shell variable there")
		}
	case printfFormat:
		text = strings.ReplaceAll(strings.ReplaceAll(text, `\`, `\\`), "%", "%%")
		if rest, ok := strings.CutPrefix(text, "-"); ok {
			return `\055` + rest, nil
		}
	case oneField:
		if strings.ContainsAny(text, " \t\n*?[") {
			return "", errors.New("would be split or globbed; put double quotes around the ${…} that it is in")
		}
	case plainWord:
		if !isPlain(text) {
			return "", errors.New("may hold only letters, digits and " + plainPunctuation + ", because ssh, parallel and watch hand their command to a shell as code; send other text through stdin")
		}
	}
	return text, nil
}

const plainPunctuation = "_-+=:,./@%"

// isPlain reports whether text is one word that needs no quotes in any shell.
func isPlain(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool {
		return !isAlphanumeric(r) && !strings.ContainsRune(plainPunctuation, r)
	})
}

func isAlphanumeric(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
}

func isList(v starlark.Value) bool {
	switch v.(type) {
	case *starlark.List, starlark.Tuple, *starlark.Set:
		return true
	}
	return value.IsRange(v)
}

// maxWords is above what any system lets a program take as arguments.
const maxWords = 1_000_000

// words returns a list's elements, or any other value as one word.
func words(v starlark.Value) ([]string, error) {
	if !isList(v) {
		text, err := word(v)
		return []string{text}, err
	}
	if starlark.Len(v) > maxWords {
		return nil, fmt.Errorf("is too long: argument %w: a list may give %d", value.ErrLimit, maxWords)
	}
	list := make([]string, 0, starlark.Len(v))
	for element := range starlark.Elements(v.(starlark.Iterable)) {
		if element == starlark.None {
			return nil, fmt.Errorf("holds None at index %d", len(list))
		}
		text, err := word(element)
		if err != nil {
			return nil, err
		}
		list = append(list, text)
	}
	return list, nil
}

var errNUL = errors.New("holds a NUL byte, which no argument or variable can; pass it through stdin")

func word(v starlark.Value) (string, error) {
	text := value.Text(v)
	if strings.Contains(text, "\x00") {
		return "", errNUL
	}
	return text, nil
}
