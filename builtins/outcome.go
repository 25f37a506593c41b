package builtins

import (
	"errors"
	"fmt"

	startime "go.starlark.net/lib/time"
	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/lang/value"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// stepResult is what a handler returns to do more than give an output.
type stepResult struct {
	immutable
	output    starlark.Value
	variables starlark.IterableMapping // or nil
	stop      bool
}

func stepResultFunc() *script.Builtin {
	return script.Func("step_result",
		"Returns what a handler gives back in order to set variables, or to end the run early.",
		func(t *script.Thread, args *script.Args) (starlark.Value, error) {
			result := &stepResult{
				output:    args.Value("output"),
				variables: script.As[starlark.IterableMapping](args, "variables", "dict"),
				stop:      args.Bool("stop_workflow"),
			}
			if runnerOf(t).call == nil { // a global may hold it
				t.Keep(starlark.Tuple{result.output, args.Value("variables")})
			}
			return result, nil
		},
		optional("output", "The step's output."),
		optional("variables", "A dict of variables to set."),
		script.Optional("stop_workflow", starlark.False, "Ends the run here, from any depth. That is not a failure."),
	)
}

func (r *stepResult) Type() string        { return "step_result" }
func (r *stepResult) String() string      { return "<step_result>" }
func (r *stepResult) AttrNames() []string { return []string{"output", "stop_workflow", "variables"} }

func (r *stepResult) Attr(name string) (starlark.Value, error) {
	switch {
	case name == "output":
		return r.output, nil
	case name == "stop_workflow":
		return starlark.Bool(r.stop), nil
	case name == "variables" && r.variables == nil:
		return starlark.NewDict(0), nil
	case name == "variables":
		return r.variables, nil
	}
	return nil, nil
}

// sealResult fills in outcome from what a handler returned.
func (r *runner) sealResult(returned starlark.Value, outcome *engine.Outcome) (err error) {
	if result, ok := returned.(*stepResult); ok {
		returned = result.output
		outcome.Stop = result.stop
		outcome.Writes, err = sealVariables(result.variables, r.seal)
		if err != nil {
			return err
		}
	}
	if all, ok := returned.(*variables); ok {
		returned = all.dict()
	}
	outcome.Value, err = r.seal(returned)
	return err
}

// sealVariables reads a mapping, which may be nil, from names to data.
func sealVariables(
	mapping starlark.IterableMapping,
	seal func(starlark.Value) (starlark.Value, error),
) ([]value.Entry, error) {
	if mapping == nil {
		return nil, nil
	}
	items := mapping.Items()
	entries := make([]value.Entry, len(items))
	for i, item := range items {
		name, err := variableName(item[0])
		if err != nil {
			return nil, err
		}
		entries[i].Key = name
		entries[i].Value, err = seal(item[1])
		if err != nil {
			return nil, fmt.Errorf("variable %s: %w", name, err)
		}
	}
	return entries, nil
}

func variableName(key starlark.Value) (string, error) {
	name, ok := key.(starlark.String)
	if !ok {
		return "", fmt.Errorf("got %s, want a string as a variable's name", key.Type())
	}
	return string(name), engine.CheckVariableName(string(name))
}

func failFunc() *script.Builtin {
	return script.Func("fail", "Raises an error, which ends the attempt unless `catch` catches it.", fail,
		script.Required("msg", "What went wrong, or an `err` from `catch`, to raise it again."),
		script.Optional("is_retryable", starlark.True, "False if trying again cannot help."),
		optional("retry_after", "The least time to wait before the next attempt."))
}

func fail(_ *script.Thread, args *script.Args) (starlark.Value, error) {
	msg := args.Value("msg")
	retryable := args.Bool("is_retryable")
	wait := args.Duration("retry_after")
	if err := args.Err(); err != nil {
		return nil, err
	}
	if caught, ok := msg.(*value.Struct); ok && isCaught(caught) {
		fields := caught.Fields()
		msg = fields[0].Value
		if !args.Has("is_retryable") {
			retryable = bool(fields[1].Value.Truth())
		}
		if !args.Has("retry_after") && len(fields) > 2 {
			wait, _ = value.Duration(fields[2].Value) // None is no wait
		}
	}
	message, isText := starlark.AsString(msg)
	if !isText {
		message = value.Repr(msg)
	}
	if !retryable {
		return nil, engine.Fail(engine.Permanent, errors.New(message))
	}
	failure := engine.Fail(engine.Transient, errors.New(message))
	failure.RetryAfter = wait
	return nil, failure
}

// caughtError returns the err that catch gives for a failure.
func caughtError(failure *engine.Failure) *value.Struct {
	var wait starlark.Value = starlark.None
	if failure.RetryAfter > 0 {
		wait = startime.Duration(failure.RetryAfter)
	}
	return value.NewStruct(
		value.Entry{Key: "message", Value: starlark.String(failure.Message)},
		value.Entry{Key: "is_retryable", Value: starlark.Bool(failure.Kind == engine.Transient)},
		value.Entry{Key: "retry_after", Value: wait},
	)
}

// isCaught reports whether s starts with the fields of a [caughtError].
func isCaught(s *value.Struct) bool {
	fields := s.Fields()
	return len(fields) >= 2 && fields[0].Key == "message" && fields[1].Key == "is_retryable"
}

func catchFunc() *script.Builtin {
	return script.Func("catch", "Calls a function, and returns `(value, None)`, or `(None, err)` if it raised. "+
		"`err` has `.message`, `.is_retryable` and `.retry_after`. Cancellation and exhausted limits are not caught.",
		func(t *script.Thread, args *script.Args) (starlark.Value, error) {
			fn := script.As[starlark.Callable](args, "fn", "a function")
			if args.Err() != nil {
				return nil, args.Err()
			}
			result, err := t.Call(fn, args.Rest, args.Keywords)
			if err == nil {
				return starlark.Tuple{result, starlark.None}, nil
			}
			failure := engine.AsFailure(err)
			if t.Fatal(err) || failure.Kind >= engine.Exhausted || errors.Is(err, effect.ErrInspecting) {
				return nil, err
			}
			return starlark.Tuple{starlark.None, caughtError(failure)}, nil
		},
		script.Required("fn", "The function to call."),
		script.Required("*args", "Its arguments."),
		script.Required("**kwargs", "Its keyword arguments."))
}
