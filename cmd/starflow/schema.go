package main

import (
	"github.com/spf13/cobra"

	"github.com/starflow-lang/starflow"
)

func schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "schema",
		Short:   "Print the JSON Schema of a YAML workflow, for an editor",
		Example: "  starflow schema > workflow.schema.json",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			schema, err := starflow.YAMLSchema()
			if err != nil {
				return err
			}
			_, err = command.OutOrStdout().Write(schema)
			return err
		},
	}
}
