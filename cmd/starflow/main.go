// Starflow runs workflows written in Starlark or YAML.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/starflow-lang/starflow/cmd/internal/cli"
	"github.com/starflow-lang/starflow/cmd/internal/tty"
)

func main() { os.Exit(execute()) }

func execute() int {
	root := &cobra.Command{
		Use:           "starflow",
		Short:         "Run workflows written in Starlark",
		SilenceErrors: true,
		SilenceUsage:  true,
		RunE:          promptOrHelp,
	}
	root.AddCommand(
		runCommand(),
		replCommand(),
		graphCommand(),
		checkCommand(),
		testCommand(),
		fmtCommand(),
		initCommand(),
		versionCommand(),
		convertCommand(),
	)
	assist(root)
	addVersionFlag(root)
	err := root.Execute()
	if exit, ok := errors.AsType[cli.Exit](err); ok {
		return int(exit)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", tty.Harmless(err.Error()))
		return int(cli.ExitUsage)
	}
	return 0
}
