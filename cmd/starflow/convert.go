package main

import (
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/cmd/internal/cli"
)

func convertCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "convert FILE",
		Short:   "Print a YAML workflow as Starlark",
		Example: "  starflow convert flow.yaml > flow.star",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if filepath.Ext(args[0]) == ".star" {
				return fmt.Errorf("%s is Starlark already: convert takes a YAML workflow", args[0])
			}
			src, err := new(cli.Access).ReadScript(args[0])
			if err != nil {
				return err
			}
			converted, err := starflow.ConvertYAML(filepath.ToSlash(args[0]), src, starflow.AllowAllFiles())
			if err != nil {
				return err
			}
			_, err = fmt.Fprint(command.OutOrStdout(), converted)
			return err
		},
	}
}
