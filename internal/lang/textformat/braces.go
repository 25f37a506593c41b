package textformat

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"go.starlark.net/starlark"
)

// Braces returns format.format(*args, **kwargs).
func Braces(format string, args starlark.Tuple, kwargs []starlark.Tuple) (string, error) {
	f := fields{args: args, kwargs: kwargs}
	return f.expand(format)
}

// fields gives the replacement fields of one format their values.
type fields struct {
	args     starlark.Tuple
	kwargs   []starlark.Tuple
	next     int  // the argument for the next {}
	numbered bool // whether a field such as {0} has been seen
}

func (f *fields) expand(format string) (string, error) {
	var out strings.Builder
	for {
		at := strings.IndexAny(format, "{}")
		if at < 0 {
			out.WriteString(format)
			return out.String(), nil
		}
		out.WriteString(format[:at])
		brace := format[at]
		format = format[at+1:]
		if format != "" && format[0] == brace {
			out.WriteByte(brace)
			format = format[1:]
			continue
		}
		if brace == '}' {
			return "", errors.New("single '}' in format")
		}
		end, err := fieldEnd(format)
		if err != nil {
			return "", err
		}
		text, err := f.replace(format[:end])
		if err != nil {
			return "", err
		}
		out.WriteString(text)
		format = format[end+1:]
	}
}

// fieldEnd returns the index of the brace that closes a field. A field may hold
// others, as in {:>{width}}, and those may not.
func fieldEnd(text string) (int, error) {
	nested := false
	for i := range len(text) {
		switch {
		case text[i] == '{' && nested:
			return 0, errors.New("replacement fields nest too deeply: for a brace, write {{ or }}")
		case text[i] == '{':
			nested = true
		case text[i] == '}' && nested:
			nested = false
		case text[i] == '}':
			return i, nil
		}
	}
	return 0, errors.New("unmatched '{' in format")
}

// replace returns the text for a field of the form name!conversion:spec.
func (f *fields) replace(field string) (string, error) {
	head, layout, _ := strings.Cut(field, ":")
	name, conversion, converts := strings.Cut(head, "!")
	arg, err := f.lookUp(name)
	switch {
	case err != nil:
		return "", err
	case conversion == "r":
		arg = starlark.String(arg.String())
	case conversion == "s":
		arg = starlark.String(str(arg))
	case converts:
		return "", fmt.Errorf("unknown conversion %q", conversion)
	}
	layout, err = f.expand(layout)
	if err != nil {
		return "", err
	}
	if layout == "" {
		return str(arg), nil
	}
	s, err := parseSpec(layout)
	if err != nil {
		return "", err
	}
	text, err := s.format(arg)
	if err != nil {
		return "", fmt.Errorf("{%s}: %w", field, err)
	}
	return text, nil
}

// lookUp returns the argument for a field's name, which may be a number or empty.
func (f *fields) lookUp(name string) (starlark.Value, error) {
	if strings.Trim(name, "0123456789") != "" {
		return f.keyword(name)
	}
	index := f.next
	if name == "" {
		f.next++
	} else {
		index, _ = strconv.Atoi(name) // Too many digits give the largest int.
		f.numbered = true
	}
	if f.numbered && f.next > 0 {
		return nil, errors.New("cannot mix fields such as {} with numbered ones such as {0}")
	}
	if index >= len(f.args) {
		return nil, errors.New("tuple index out of range")
	}
	return f.args[index], nil
}

func (f *fields) keyword(name string) (starlark.Value, error) {
	for _, pair := range f.kwargs {
		if pair[0] == starlark.String(name) {
			return pair[1], nil
		}
	}
	if strings.ContainsAny(name, ".[") {
		return nil, fmt.Errorf("a field cannot look inside a value, as {%s} does: pass that part as an argument", name)
	}
	return nil, fmt.Errorf("keyword %s not found", name)
}
