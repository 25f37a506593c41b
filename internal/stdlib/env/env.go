// Package env is the env module, and the function secret.
package env

import (
	"errors"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/lang/value"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// Module returns the env module.
func Module() *script.Module {
	return script.NewModule("env", "Environment variables.",
		script.Func("env.get", "Returns the text of an environment variable. For a token or a password, use `secret`.",
			effect.Taped("env.get", get),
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
	return script.Func("secret",
		"Returns an environment variable as an opaque value, for a command's `env`, a header or a key. "+
			"From then on its text is shown and stored as `***`.", secret,
		script.Required("name", "The variable, which must be set."))
}

// HideSecrets masks each variable that file names in a call of secret, before the file
// runs. The secret's text may arrive before that call is made, in an input or from a
// command.
func HideSecrets(file *syntax.File, world *effect.World) {
	if world.LookupEnv == nil {
		return
	}
	constants := map[string]syntax.Expr{}
	for _, statement := range file.Stmts {
		if assign, ok := statement.(*syntax.AssignStmt); ok && assign.Op == syntax.EQ {
			constants[nameOf(assign.LHS)] = assign.RHS
		}
	}
	syntax.Walk(file, func(n syntax.Node) bool {
		call, ok := n.(*syntax.CallExpr)
		if !ok || nameOf(call.Fn) != "secret" || len(call.Args) != 1 {
			return true
		}
		argument := call.Args[0]
		if keyword, ok := argument.(*syntax.BinaryExpr); ok && keyword.Op == syntax.EQ {
			argument = keyword.Y
		}
		if name := nameOf(argument); name != "" {
			argument = constants[name]
		}
		if literal, ok := argument.(*syntax.Literal); ok && literal.Token == syntax.STRING {
			name := literal.Value.(string)
			text, _ := world.LookupEnv(name)
			world.Secrets.Add(name, text)
		}
		return true
	})
}

// nameOf returns the name of an identifier, and "" for any other expression.
func nameOf(e syntax.Expr) string {
	if id, ok := e.(*syntax.Ident); ok {
		return id.Name
	}
	return ""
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
