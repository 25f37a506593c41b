package expr

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/lang/diag"
	"github.com/starflow-lang/starflow/lang/value"
)

// A filter is one step after a | in a placeholder.
type filter struct {
	name     string
	argument path // of default and join
}

// Filters lists the names of the filters.
func Filters() []string {
	return []string{"default", "json", "length", "join", "trim", "lower", "upper"}
}

func (s *filterSyntax) compile() (filter, error) {
	names := Filters()
	if !slices.Contains(names, s.Name) {
		return filter{}, fmt.Errorf("unknown filter %q%s; the filters are %s",
			s.Name, diag.DidYouMean(s.Name, names), strings.Join(names, ", "))
	}
	if s.Name != "default" && s.Name != "join" {
		if len(s.Arguments) > 0 {
			return filter{}, fmt.Errorf("%s takes no argument", s.Name)
		}
		return filter{name: s.Name}, nil
	}
	if len(s.Arguments) != 1 {
		return filter{}, fmt.Errorf(`%s takes one argument, as in %[1]s("-")`, s.Name)
	}
	argument, err := s.Arguments[0].compile()
	return filter{name: s.Name, argument: argument}, err
}

func isDefault(f filter) bool { return f.name == "default" }

var errSecret = errors.New("a secret cannot be made into text; pass it as an env value, a header or a key")

// apply filters v. The filters for text let None pass unchanged, so that a command still
// refuses it. If defaulted is true, a default filter comes later, and every filter before
// it lets None pass.
func (f *filter) apply(v starlark.Value, vars Vars, defaulted bool) (starlark.Value, error) {
	switch {
	case f.name == "default":
		if v != starlark.None {
			return v, nil
		}
		fallback, err := f.argument.eval(vars, defaulted)
		if fallback == nil {
			return starlark.None, err
		}
		return fallback, nil
	case v == starlark.None && (defaulted || f.name != "json" && f.name != "length"):
		return v, nil
	case f.name == "length":
		return length(v)
	case value.HoldsSecret(v):
		return nil, errSecret
	}
	switch f.name {
	case "json":
		text, err := value.AppendJSON(nil, v)
		return starlark.String(text), err
	case "trim":
		return starlark.String(strings.TrimSpace(value.Text(v))), nil
	case "lower":
		return starlark.String(strings.ToLower(value.Text(v))), nil
	case "upper":
		return starlark.String(strings.ToUpper(value.Text(v))), nil
	}
	separator, err := f.argument.eval(vars, false)
	if err != nil {
		return nil, err
	}
	return join(v, value.Text(separator))
}

func length(v starlark.Value) (starlark.Value, error) {
	if text, ok := v.(starlark.String); ok {
		return starlark.MakeInt(utf8.RuneCountInString(string(text))), nil
	}
	if n := starlark.Len(v); n >= 0 {
		return starlark.MakeInt(n), nil
	}
	return nil, fmt.Errorf("length: got %s, want text, a list or a dict", v.Type())
}

func join(v starlark.Value, separator string) (starlark.Value, error) {
	list, ok := v.(starlark.Sequence)
	if !ok {
		return nil, fmt.Errorf("join: got %s, want a list", v.Type())
	}
	var text []byte
	before := ""
	for element := range starlark.Elements(list) {
		text = value.AppendText(append(text, before...), element)
		before = separator
		if err := value.CheckSize(len(text), maxRendered); err != nil {
			return nil, err
		}
	}
	return starlark.String(text), nil
}
