package builtins

import (
	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/stdlib/shell"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/lang/value"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// A command is the body of task(run = …).
type command struct {
	*shell.Command
	secrets *value.Secrets
}

// commandOptions are the parameters of task that only a command takes.
func commandOptions() []script.Param {
	return append(shell.Params(),
		script.Optional("ok_codes", starlark.Tuple{starlark.MakeInt(0)},
			"The command's exit codes that are not a failure."))
}

func newCommand(t *script.Thread, args *script.Args) *command {
	return &command{shell.New(args, "run"), &effect.Of(t).Secrets}
}

// rejectCommandOptions is for a task whose body is no command.
func rejectCommandOptions(args *script.Args) {
	for _, option := range [...]string{"env", "cwd", "stdin", "ok_codes"} {
		if args.Has(option) {
			args.Errorf("%s is an option of a command, but the task has no run", option)
		}
	}
}

func (cmd *command) Traits() engine.Traits {
	return engine.Traits{Kind: engine.CodeCommand, Label: cmd.Source(), Refs: cmd.Refs()}
}

// Preview returns the command as c would run it, with secrets masked.
func (cmd *command) Preview(c *engine.Call) (string, error) { return cmd.Describe(c, cmd.secrets) }

func (cmd *command) run(r *runner, c *engine.Call, outcome *engine.Outcome) error {
	output, err := cmd.Run(r.thread, c)
	outcome.Value = starlark.String(output)
	return err
}
