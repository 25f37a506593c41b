package main

import (
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/cmd/internal/cli"
)

func graphCommand() *cobra.Command {
	var access cli.Access
	var flow, format string
	command := &cobra.Command{
		Use:   "graph FILE",
		Short: "Draw a workflow, without running it",
		Args:  cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			ctx := cli.UntilSignal()
			prog, err := access.Compile(args[0], starflow.Inspect(), starflow.WithContext(ctx))
			if prog != nil {
				defer prog.Close()
			}
			if ctx.Err() != nil {
				return cli.ExitCancelled
			} else if err != nil {
				return err
			}
			workflow, err := prog.Workflow(flow)
			if err != nil {
				return err
			}
			width, _, _ := term.GetSize(int(os.Stdout.Fd()))
			drawing, err := workflow.Draw(format, max(width, 0))
			if err != nil {
				return err
			}
			if unfinished := prog.Unfinished(); unfinished != nil {
				cli.Complain("warning", unfinished)
			}
			_, err = io.WriteString(os.Stdout, drawing)
			return err
		},
	}
	command.Flags().StringVar(&format, "format", "tree", "tree, mermaid or dot")
	command.Flags().StringVar(&flow, "flow", "", "the workflow's `name`, if it is not main or the only one")
	access.AddSandboxFlag(command.Flags())
	access.IsolateSandbox(command.Flags())
	access.AddLimitFlags(command.Flags())
	_ = command.RegisterFlagCompletionFunc("format", cobra.FixedCompletions([]string{"tree", "mermaid", "dot"}, cobra.ShellCompDirectiveNoFileComp))
	return command
}
