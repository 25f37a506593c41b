// Starflow runs workflows written in Starlark or YAML.
package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/cmd/internal/cli"
	"github.com/starflow-lang/starflow/engine/journal"
)

func main() {
	starflow.ServeIsolated(journal.Reopen)
	os.Exit(execute())
}

func execute() int {
	root := &cobra.Command{
		Use:   "starflow",
		Short: "Run workflows written in Starlark",
		RunE:  promptOrHelp,
	}
	root.AddCommand(
		runCommand(),
		resumeCommand(),
		approveCommand(),
		rejectCommand(),
		valueCommand(),
		signalCommand(),
		runsCommand(),
		serveCommand(),
		tokenCommand(),
		replCommand(),
		graphCommand(),
		checkCommand(),
		testCommand(),
		fmtCommand(),
		initCommand(),
		convertCommand(),
		lspCommand(),
		schemaCommand(),
	)
	cli.AddVersion(root)
	for _, command := range root.Commands() {
		addCompletions(command)
		addUsageToArgumentErrors(command)
	}
	return cli.Execute(root)
}
