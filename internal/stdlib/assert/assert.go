// Package assert is the assert module, which only tests have.
package assert

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/lang/value"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// Module returns the assert module.
func Module() *script.Module {
	message := script.Optional("msg", starlark.None, "What to say if it does not hold.")
	got := script.Required("got", "The value under test.")
	return script.NewModule("assert",
		"Checks for tests. The first that does not hold ends its test, also from inside a handler or a mock.",
		script.Func("assert.eq", "Checks that two values are equal.", eq, got,
			script.Required("want", "What it should be."), message),
		script.Func("assert.ne", "Checks that two values differ.", ne, got,
			script.Required("other", "What it should not be."), message),
		script.Func("assert.true", "Checks that a value is true.", isTrue, got, message),
		script.Func("assert.contains", "Checks that `item in container` holds.", contains,
			script.Required("container", "A string, a list, a dict or another collection."),
			script.Required("item", "A substring, a member or a key."), message),
		script.Func("assert.fails", "Checks that a call raises an error, and returns the error's message.", fails,
			script.Required("fn", "A function of no arguments."),
			script.Optional("pattern", starlark.String(""),
				"Text that the message must hold, or a regular expression that must match in it.")),
	)
}

// failed returns the error of a check. The details are pairs of a label and a text.
func failed(headline string, details ...string) error {
	width := 0
	for i := 0; i < len(details); i += 2 {
		width = max(width, len(details[i])+1)
	}
	for i := 0; i < len(details); i += 2 {
		headline += fmt.Sprintf("\n  %-*s %s", width, details[i]+":", details[i+1])
	}
	return effect.FailTest(errors.New(headline))
}

// headline is the caller's own message, or else the usual one.
func headline(name string, args *script.Args, usual string) string {
	if args.Has("msg") {
		usual = value.Text(args.Value("msg"))
	}
	return name + ": " + usual
}

func eq(t *script.Thread, args *script.Args) (starlark.Value, error) {
	got := args.Value("got")
	want := args.Value("want")
	if same, err := equal(got, want); same || err != nil {
		return starlark.None, err
	}
	details := []string{"got", show(t, got), "want", show(t, want)}
	if difference := firstDifference(t, got, want); difference != "" {
		details = append(details, "at", difference)
	}
	return nil, failed(headline("assert.eq", args, "the values differ"), details...)
}

func ne(t *script.Thread, args *script.Args) (starlark.Value, error) {
	got := args.Value("got")
	other := args.Value("other")
	if same, err := equal(got, other); !same || err != nil {
		return starlark.None, err
	}
	return nil, failed(headline("assert.ne", args, "the values are equal"),
		"got", show(t, got), "other", show(t, other))
}

func isTrue(t *script.Thread, args *script.Args) (starlark.Value, error) {
	got := args.Value("got")
	if _, isFunction := got.(starlark.Callable); isFunction {
		return nil, failed("assert.true: a function is always true: call it", "got", show(t, got))
	}
	if got.Truth() {
		return starlark.None, nil
	}
	return nil, failed(headline("assert.true", args, "the value is not true"), "got", show(t, got))
}

func contains(t *script.Thread, args *script.Args) (starlark.Value, error) {
	container := args.Value("container")
	item := args.Value("item")
	found, err := starlark.Binary(syntax.IN, item, container)
	if err == nil && found == starlark.True {
		return starlark.None, nil
	}
	usual := "the item is missing"
	if err != nil {
		usual = fmt.Sprintf("a value of type %s cannot hold one of type %s", container.Type(), item.Type())
	}
	return nil, failed(headline("assert.contains", args, usual), "container", show(t, container), "item", show(t, item))
}

func fails(t *script.Thread, args *script.Args) (starlark.Value, error) {
	fn := script.As[starlark.Callable](args, "fn", "a function")
	pattern := args.String("pattern")
	if def, ok := fn.(*starlark.Function); ok && needsArguments(def) {
		// The call would fail, but not for the reason that is under test.
		args.Reject("fn", fmt.Errorf("%s needs arguments: write lambda: %[1]s(...)", def.Name()))
	}
	if args.Err() != nil {
		return nil, args.Err()
	}
	result, err := t.Call(fn, nil, nil)
	switch {
	case err == nil:
		return nil, failed("assert.fails: the call raised no error", "returned", show(t, result))
	case t.Fatal(err):
		return nil, err
	}
	message := engine.AsFailure(err).Message
	if matched, _ := regexp.MatchString(pattern, message); !matched && !strings.Contains(message, pattern) {
		return nil, failed("assert.fails: the error does not match", "error", show(t, starlark.String(message)),
			"pattern", show(t, starlark.String(pattern)))
	}
	return starlark.String(message), nil
}

// needsArguments reports whether def has a parameter with no default.
func needsArguments(def *starlark.Function) bool {
	named := def.NumParams()
	if def.HasVarargs() {
		named--
	}
	if def.HasKwargs() {
		named--
	}
	for i := range named {
		if def.ParamDefault(i) == nil {
			return true
		}
	}
	return false
}
