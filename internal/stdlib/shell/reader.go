package shell

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/lang/expr"
	"github.com/starflow-lang/starflow/lang/value"
)

// A reader builds a command from a builtin's arguments.
type reader struct {
	*Command
	templated bool
}

// command reads a script or a list. Unless it fails, readsInput tells whether it may run its input as code.
func (r reader) command(v starlark.Value) (readsInput func() bool, err error) {
	switch v := v.(type) {
	case starlark.String:
		if err = cmp.Or(value.CheckUnformatted(string(v)), r.add(v)); err == nil {
			r.script, readsInput, err = compile(r.marked[0], r.slots)
		}
	case *starlark.List, starlark.Tuple:
		readsInput, err = r.list(v.(starlark.Iterable))
	default:
		err = fmt.Errorf("got %s, want a string or a list of arguments", v.Type())
	}
	for _, s := range r.slots {
		if s.quoting != inComment {
			r.refs = append(r.refs, s.Refs()...)
		}
	}
	return readsInput, err
}

func (r reader) list(args starlark.Iterable) (readsInput func() bool, err error) {
	for arg := range starlark.Elements(args) {
		if err := r.add(arg); err != nil {
			return nil, fmt.Errorf("at index %d: %w", len(r.marked), err)
		}
	}
	if len(r.marked) == 0 || r.marked[0] == "" {
		return nil, errors.New("the command is empty")
	}
	s := survey{slots: r.slots}
	for _, arg := range r.marked {
		if _, alone := soleMarker(arg); alone {
			s.ask(arguments, arg)
		}
	}
	u := useOf(r.marked)
	s.checkUse(u)
	return func() bool { return u.readsCode }, s.err
}

// add appends the script, or one argument.
func (r reader) add(v starlark.Value) error {
	switch v.(type) {
	case value.Secret, value.SecretText:
		return errors.New("other processes can read a command's arguments; pass a secret in env or stdin")
	}
	s, err := r.setting("", v)
	if err != nil {
		return err
	}
	parts := []expr.Part{{Text: value.Text(s.constant)}}
	if s.template != nil {
		parts = s.template.Parts()
	}
	marked, err := mark(parts, &r.slots)
	if err == nil {
		r.marked = append(r.marked, marked)
	}
	return err
}

// setting reads one value. Only a named one's placeholders are added to the references.
func (r reader) setting(name string, v starlark.Value) (s setting, err error) {
	s.name = name
	switch v := v.(type) {
	case starlark.String:
		if r.templated {
			if s.template, err = expr.ParseTemplate(string(v)); err == nil && name != "" {
				r.refs = append(r.refs, s.template.Refs()...)
			}
			return s, err
		}
	case starlark.Bytes, starlark.Int, starlark.Float, starlark.Bool, value.Secret, value.SecretText:
	default:
		return s, fmt.Errorf("got %s, want text, a number or a bool", v.Type())
	}
	s.constant = v
	return s, nil
}

func (r reader) environment(v starlark.Value) error {
	if v == starlark.None {
		return nil
	}
	dict, ok := v.(starlark.IterableMapping)
	if !ok {
		return fmt.Errorf("got %s, want dict", v.Type())
	}
	for _, item := range dict.Items() {
		name, ok := item[0].(starlark.String)
		if !ok || name == "" || strings.ContainsAny(string(name), "=\x00") {
			return fmt.Errorf("%s is not a name for an environment variable", item[0])
		}
		s, err := r.setting("env "+string(name), item[1])
		if text, ok := item[1].(starlark.String); ok && err == nil {
			err = value.CheckUnformatted(string(text))
		}
		if err != nil {
			return fmt.Errorf("at %s: %w", name, err)
		}
		r.env = append(r.env, variable{string(name), s})
	}
	return nil
}

func exitCodes(v starlark.Value) (codes []int, err error) {
	if _, single := v.(starlark.Int); single {
		v = starlark.Tuple{v}
	}
	if !isList(v) || starlark.Len(v) == 0 || starlark.Len(v) > 1024 {
		return nil, errors.New("want a list of exit codes, such as [0, 1]")
	}
	for element := range starlark.Elements(v.(starlark.Iterable)) {
		var code int
		if starlark.AsInt(element, &code) != nil || code < 0 {
			return nil, fmt.Errorf("%s is not an exit code", value.Repr(element))
		}
		codes = append(codes, code)
	}
	return codes, nil
}
