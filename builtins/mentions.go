package builtins

import (
	"errors"
	"strings"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/lang/expr"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/lang/value"
)

func mentionsFunc() *script.Builtin {
	return script.Func("mentions",
		"Reports whether a text would take a `route` with this key: "+
			"it has the key as whole words, in any case, and not straight after a negation.",
		func(_ *script.Thread, args *script.Args) (starlark.Value, error) {
			key := args.String("key")
			if strings.TrimSpace(key) == "" {
				args.Reject("key", errors.New("it is empty"))
			}
			matcher, err := expr.NewMatcher([]string{key})
			if err != nil {
				return nil, err
			}
			return starlark.Bool(matcher.Match(value.Text(args.Value("text"))) == 0), nil
		},
		script.Required("text", "Text, or any value as its text."),
		script.Required("key", "The word or words."),
	)
}
