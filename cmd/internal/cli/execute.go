package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/starflow-lang/starflow/cmd/internal/tty"
)

// Execute runs a program's command line, shows its error, and returns its exit code.
func Execute(root *cobra.Command) int {
	root.SilenceErrors = true
	root.SilenceUsage = true
	err := root.Execute()
	if exit, ok := errors.AsType[Exit](err); ok {
		return int(exit)
	}
	if err != nil {
		Complain("error", err)
		return int(ExitUsage)
	}
	return 0
}

// Complain shows a problem, which may hold users' text, on stderr.
func Complain(severity string, problem error) {
	fmt.Fprintf(os.Stderr, "%s: %s\n", severity, tty.Harmless(problem.Error()))
}
