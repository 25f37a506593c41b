package shell

import (
	"fmt"
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/lang/expr"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/lang/value"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// Module returns the module sh.
func Module() *script.Module {
	return script.NewModule("sh", "Commands, for use inside a handler.",
		script.Func("sh.run", "Runs a command, and returns a struct of its `stdout`, `stderr` and exit `code`. "+
			"The outputs keep their last newline. A nonzero code is no error unless `ok_codes` is given. "+
			"Never join data into a script's text: give a list of arguments, or use `vars`.", run,
			slices.Concat([]script.Param{
				script.Required("command", "A bash script, or a list of a program and its arguments."),
				script.KeywordOnly(),
				script.Optional("vars", starlark.None,
					"The values of the command's placeholders, such as `ctx.variables`. "+
						"Without it, `{{…}}` is plain text, and a script that names one of the task's variables is refused."),
			}, Params(), []script.Param{
				script.Optional("ok_codes", starlark.None, "The exit codes that are not an error. By default, all."),
				script.Optional("timeout", starlark.None, "How long the command may take."),
			})...))
}

func run(t *script.Thread, args *script.Args) (starlark.Value, error) {
	vars := mapping{script.As[starlark.IterableMapping](args, "vars", "dict")}
	command := read(args, "command", args.Has("vars")).withStreams(args)
	if text, ok := args.Value("command").(starlark.String); ok && !args.Has("vars") {
		args.Reject("command", checkUnfilled(effect.Of(t).Attempt, string(text)))
	}
	j := &job{command: command, timeout: args.Duration("timeout")}
	if args.Err() != nil {
		return nil, args.Err()
	}
	j.stderr.keep = true
	if err := j.perform(t, vars, "sh.run"); err != nil {
		return nil, err
	}
	return value.NewStruct(
		value.Entry{Key: "stdout", Value: starlark.String(j.stdout.text.String())},
		value.Entry{Key: "stderr", Value: starlark.String(j.stderr.text.String())},
		value.Entry{Key: "code", Value: starlark.MakeInt(j.code)},
	), nil
}

// checkUnfilled refuses a script that has no vars, but a placeholder for one of
// the task's variables: it would run with the braces in place of the value.
func checkUnfilled(attempt effect.Attempt, text string) error {
	if attempt == nil || !strings.Contains(text, "{{") {
		return nil
	}
	for _, ref := range expr.ParseProse(text).Refs() {
		if attempt.HasVariable(ref.Name) {
			return fmt.Errorf(`nothing fills in {{%s}}: add vars = ctx.variables, `+
				`and write {{"{{"}} where the braces are meant`, ref.Name)
		}
	}
	return nil
}

// A mapping gives placeholders the values of a dict.
type mapping struct{ starlark.IterableMapping }

func (m mapping) Lookup(name string) (starlark.Value, error) {
	v, found, err := m.Get(starlark.String(name))
	if !found {
		return nil, err
	}
	return v, err
}

func (m mapping) Names() (names []string) {
	for key := range starlark.Elements(m.IterableMapping) {
		names = append(names, value.Text(key))
	}
	return names
}
