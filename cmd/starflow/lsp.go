package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/starflow-lang/starflow/internal/lsp"
)

func lspCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "lsp",
		Short: "Serve an editor, over the Language Server Protocol",
		Long: "Serve an editor, over the Language Server Protocol on stdin and stdout.\n\n" +
			"It gives the faults that check finds, completion, hover, signatures, definitions,\n" +
			"symbols and formatting. Opening a file has no effect beyond reading the workspace.",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return lsp.Serve(command.Context(), os.Stdin, os.Stdout)
		},
	}
	command.Flags().Bool("stdio", true, "does nothing, but some editors pass it")
	return command
}
