package shell

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/lang/expr"
	"github.com/starflow-lang/starflow/lang/value"
)

// A slot is one placeholder in a command, with what its place asks of its value.
type slot struct {
	*expr.Placeholder
	quoting quoting
	// spreads says that it is a whole argument, so that a list gives one for each element.
	spreads bool
	// joined says that it is an unquoted part of an argument, where a list would be ambiguous.
	joined bool
	// numeric says that it is in arithmetic, where an old bash takes no quotes.
	numeric bool
	rules   []rule
}

// A rule checks a value, and returns it in the form that its place needs. Its
// error completes a sentence that starts with the placeholder.
type rule func(text string) (string, error)

// wholeNumber is the rule for arithmetic. It drops leading zeros, which mean octal to bash.
func wholeNumber(text string) (string, error) {
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err != nil {
		return "", errors.New("must be a whole number, because the shell evaluates it there")
	}
	return strconv.FormatInt(n, 10), nil
}

// variableName is the rule for the name of a shell variable, or for a part of one.
func variableName(text string) (string, error) {
	if !consistsOf(text, "_") {
		return "", errors.New("must be a plain name, because it names a shell variable there")
	}
	return text, nil
}

// oneField is the rule for the places where bash splits and globs a value despite its quotes.
func oneField(text string) (string, error) {
	if strings.ContainsAny(text, " \t\n*?[") {
		return "", errors.New("would be split or globbed; put double quotes around the ${…} that it is in")
	}
	return text, nil
}

// escapeBackslashes is the rule for the arguments of echo -e.
func escapeBackslashes(text string) (string, error) { return strings.ReplaceAll(text, `\`, `\\`), nil }

var formatEscaper = strings.NewReplacer(`\`, `\\`, "%", "%%", "-", `\055`)

// escapeFormat is the rule for the format of printf, where a dash may also start an option.
func escapeFormat(text string) (string, error) { return formatEscaper.Replace(text), nil }

const plainPunctuation = "_-+=:,./@%"

// plainWord returns the rule for a place where a value is read as code.
func plainWord(place, advice string) rule {
	return func(text string) (string, error) {
		if !consistsOf(text, plainPunctuation) {
			return "", fmt.Errorf("is in %s, so it may hold only a plain word of letters, digits and %s; %s",
				place, plainPunctuation, advice)
		}
		return text, nil
	}
}

// consistsOf reports whether text is not empty, and is all ASCII letters, digits and punctuation.
func consistsOf(text, punctuation string) bool {
	return text != "" && strings.Trim(text, letters+"0123456789"+punctuation) == ""
}

const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

// maxWords is above what any system lets a program take as arguments.
const maxWords = 1_000_000

// bind returns the slot's value. That is one text, unless the slot spreads a list.
func (s *slot) bind(vars expr.Vars) ([]string, error) {
	if s.quoting == inComment {
		return []string{s.String()}, nil
	}
	v, err := s.EvalStrict(vars)
	switch {
	case err != nil:
		return nil, err
	case isList(v) && s.joined:
		return nil, fmt.Errorf(`%s is a list, joined to other text; `+
			`give it a word of its own, or add | join(",") or | json`, s)
	case !isList(v) || !s.spreads:
		v = starlark.Tuple{v}
	case starlark.Len(v) > maxWords:
		return nil, fmt.Errorf("%s is too long: argument %w: a list may give %d", s, value.ErrLimit, maxWords)
	}
	texts := make([]string, 0, starlark.Len(v))
	for element := range starlark.Elements(v.(starlark.Iterable)) {
		if element == starlark.None {
			return nil, fmt.Errorf("%s holds None at index %d", s, len(texts))
		}
		text, err := s.apply(value.Text(element))
		if err != nil {
			return nil, fmt.Errorf("%s %w", s, err)
		}
		texts = append(texts, text)
	}
	return texts, nil
}

var errNUL = errors.New("holds a NUL byte, which no argument or variable can; pass it through stdin")

func (s *slot) apply(text string) (string, error) {
	if strings.Contains(text, "\x00") {
		return "", errNUL
	}
	for _, rule := range s.rules {
		var err error
		text, err = rule(text)
		if err != nil {
			return "", err
		}
	}
	return text, nil
}

func isList(v starlark.Value) bool {
	switch v.(type) {
	case *starlark.List, starlark.Tuple, *starlark.Set:
		return true
	}
	return value.IsRange(v)
}
