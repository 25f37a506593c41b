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
	root.SilenceErrors, root.SilenceUsage = true, true
	err := root.Execute()
	if exit, ok := errors.AsType[Exit](err); ok {
		return int(exit)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", tty.Harmless(err.Error()))
		return int(ExitUsage)
	}
	return 0
}
