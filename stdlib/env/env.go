// Package env is the env module, and the function secret.
package env

import (
	"errors"
	"strings"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/lang/value"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// Module returns the env module.
func Module() *script.Module {
	return script.NewModule("env", "Environment variables.",
		script.Func("env.get", "Returns the text of an environment variable. For a token or a password, use `secret`.", effect.Taped("env.get", get),
			script.Required("name", "The variable."),
			script.Optional("default", starlark.None, "What to return if it is not set.")))
}

func get(t *script.Thread, args *script.Args) (starlark.Value, error) {
	lookup := effect.Of(t).LookupEnv
	if lookup == nil {
		return nil, effect.Denied("env.get", "the environment")
	}
	if text, set := lookup(args.String("name")); set {
		return starlark.String(text), nil
	}
	return args.Value("default"), nil
}

// Secret returns the function secret.
func Secret() *script.Builtin {
	return script.Func("secret", "Returns an environment variable as an opaque value, for a command's `env`, a header or a key. From then on its text is shown and stored as `***`.", secret,
		script.Required("name", "The variable, which must be set."))
}

func secret(t *script.Thread, args *script.Args) (starlark.Value, error) {
	s := value.Secret{Name: args.String("name")}
	if s.Name == "" || strings.ContainsAny(s.Name, "=$ \x00") {
		args.Reject("name", errors.New(`want the name of an environment variable, such as "API_TOKEN"`))
		return nil, args.Err()
	}
	_, err := effect.Of(t).Reveal(s)
	return s, err
}
