package textformat

import (
	"errors"
	"fmt"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// Percent returns format % operand.
func Percent(format string, operand starlark.Value) (string, error) {
	unused, isTuple := operand.(starlark.Tuple)
	if !isTuple {
		unused = starlark.Tuple{operand}
	}
	var out strings.Builder
	for {
		literal, rest, found := strings.Cut(format, "%")
		out.WriteString(literal)
		if !found {
			break
		}
		if strings.HasPrefix(rest, "%") {
			out.WriteByte('%')
			format = rest[1:]
			continue
		}
		var arg starlark.Value
		var err error
		switch {
		case strings.HasPrefix(rest, "("):
			arg, rest, err = keyed(rest[1:], operand)
		case len(unused) == 0:
			err = errors.New("not enough arguments for format string")
		default:
			arg = unused[0]
		}
		if err != nil {
			return "", err
		}
		unused = unused[min(1, len(unused)):]
		format, err = convert(&out, rest, arg)
		if err != nil {
			return "", err
		}
	}
	if _, isMapping := operand.(starlark.Mapping); len(unused) > 0 && !isMapping {
		return "", errors.New("too many arguments for format string")
	}
	return out.String(), nil
}

// keyed reads the key of %(key)s from the text after its bracket, and looks it up.
func keyed(text string, operand starlark.Value) (arg starlark.Value, rest string, err error) {
	key, rest, closed := strings.Cut(text, ")")
	if !closed {
		return nil, "", errors.New("incomplete format key")
	}
	mapping, ok := operand.(starlark.Mapping)
	if !ok {
		return nil, "", errors.New("format requires a mapping")
	}
	arg, found, _ := mapping.Get(starlark.String(key))
	if !found {
		return nil, "", fmt.Errorf("key not found: %s", key)
	}
	return arg, rest, nil
}

// convert writes arg by the conversion that text starts with, and returns the text after it.
func convert(out *strings.Builder, text string, arg starlark.Value) (rest string, err error) {
	const digits = "0123456789"
	flags, rest := cutRun(text, "-+ #0")
	width, rest := cutRun(rest, digits)
	var precision string
	if strings.HasPrefix(rest, ".") {
		precision, rest = cutRun(rest[1:], digits)
		precision = "." + precision
	}
	if rest == "" {
		return "", errors.New("incomplete format")
	}
	verb := rest[:1]
	var converted string
	if len(rest) == len(text) {
		converted, err = plain(verb, arg)
	} else {
		s := specOfFlags(flags)
		s.verb = verb
		if err := s.setSizes(width, precision); err != nil {
			return "", err
		}
		converted, err = s.convert(arg)
	}
	out.WriteString(converted)
	return rest[1:], err
}

// cutRun cuts text after the characters of set that it starts with.
func cutRun(text, set string) (run, rest string) {
	rest = strings.TrimLeft(text, set)
	return text[:len(text)-len(rest)], rest
}

// plain has Starlark make a conversion that has no flag, width or precision.
func plain(verb string, arg starlark.Value) (string, error) {
	if verb == "s" {
		return str(arg), nil
	}
	text, err := starlark.Binary(syntax.PERCENT, starlark.String("%"+verb), starlark.Tuple{arg})
	if err != nil {
		return "", err
	}
	return str(text), nil
}

func specOfFlags(flags string) spec {
	s := spec{alternate: strings.Contains(flags, "#")}
	if strings.Contains(flags, "-") {
		s.align = "<"
	} else {
		s.zeros = strings.Contains(flags, "0")
	}
	if strings.Contains(flags, "+") {
		s.sign = "+"
	} else if strings.Contains(flags, " ") {
		s.sign = " "
	}
	return s
}

// convert lays out arg by the rules of %, which differ a little from those of format.
func (s spec) convert(arg starlark.Value) (string, error) {
	isNumber := arg.Type() == "int" || arg.Type() == "float"
	switch {
	case strings.Contains("src", s.verb):
		text, err := plain(s.verb, arg)
		s.zeros = false
		if s.align == "" {
			s.align = ">"
		}
		return s.formatText(text), err
	case !strings.Contains("dioxXeEfFgG", s.verb):
		return "", errors.New("unknown conversion after %: for a percent sign, write %%")
	case !isNumber:
		return "", fmt.Errorf("%%%s format: %w", s.verb, errNotNumber(arg))
	case strings.Contains("eEfFgG", s.verb):
		return s.format(arg)
	}
	n, err := starlark.NumberToInt(arg)
	if err != nil {
		return "", err
	}
	if s.verb == "i" {
		s.verb = "d"
	}
	return s.formatDigits(n, s.precision), nil
}
