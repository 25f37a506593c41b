package isolate

import (
	"context"
	"errors"
	"fmt"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/builtins"
	"github.com/starflow-lang/starflow/internal/stdlib/model"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/lang/value"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// A function stands in for a [builtins.GoFunc].
type function struct {
	guest *guest
	name  string
}

func (f *function) Name() string          { return f.name }
func (f *function) String() string        { return "<built-in function " + f.name + ">" }
func (f *function) Type() string          { return "builtin_function_or_method" }
func (f *function) Freeze()               {}
func (f *function) Truth() starlark.Bool  { return true }
func (f *function) Hash() (uint32, error) { return 0, errors.New("unhashable type: " + f.Type()) }

func (f *function) AsTool() (model.Tool, error) {
	return describeTool.call(context.Background(), f.guest.conn, f.name)
}

// modelArguments are those that a model gave, which only the host can put in order.
type modelArguments struct{ *starlark.Dict }

func (f *function) Positional(arguments *starlark.Dict) starlark.Tuple {
	return starlark.Tuple{modelArguments{arguments}}
}

func (f *function) CallInternal(
	thread *starlark.Thread,
	args starlark.Tuple,
	kwargs []starlark.Tuple,
) (starlark.Value, error) {
	t := script.ThreadOf(thread)
	arguments, err := encodeArguments(args, kwargs)
	if err != nil {
		return nil, fmt.Errorf("%s: an isolated script can pass only data: %w", f.name, err)
	}
	if err := effect.Of(t).Begin(effect.Write, f.name); err != nil {
		return nil, err
	}
	call := functionCall{Name: f.name, Arguments: arguments, Caller: builtins.CallerOf(t)}
	var result []byte
	t.Blocking(func() {
		result, err = taped(t.Context(), f.guest, f.name, callFunction, call)
	})
	if err != nil {
		return nil, err
	}
	return value.DecodeWithin(result, nil)
}

func encodeArguments(args starlark.Tuple, kwargs []starlark.Tuple) ([]byte, error) {
	positional := make(starlark.Tuple, len(args))
	for i, arg := range args {
		if whole, ok := arg.(modelArguments); ok {
			return encode(whole.Dict)
		}
		positional[i] = builtins.AsData(arg)
	}
	named := make([]value.Entry, len(kwargs))
	for i, keyword := range kwargs {
		named[i] = value.Entry{Key: string(keyword[0].(starlark.String)), Value: builtins.AsData(keyword[1])}
	}
	return encode(starlark.Tuple{positional, value.Dict(named...)})
}
