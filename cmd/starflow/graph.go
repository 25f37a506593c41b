package main

import (
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/cmd/internal/cli"
)

type graphFlags struct {
	access cli.Access
	flow   string
	format string
}

func graphCommand() *cobra.Command {
	var g graphFlags
	command := &cobra.Command{
		Use:   "graph FILE",
		Short: "Draw a workflow, without running it",
		Args:  cobra.ExactArgs(1),
		RunE:  func(_ *cobra.Command, args []string) error { return g.draw(args[0]) },
	}
	flags := command.Flags()
	flags.StringVar(&g.format, "format", "tree", "tree, mermaid or dot")
	flags.StringVar(&g.flow, "flow", "", "the workflow's `name`, if it is not main or the only one")
	g.access.AddSandboxFlag(flags)
	g.access.IsolateSandbox(flags)
	g.access.AddLimitFlags(flags)
	formats := cobra.FixedCompletions([]string{"tree", "mermaid", "dot"}, cobra.ShellCompDirectiveNoFileComp)
	_ = command.RegisterFlagCompletionFunc("format", formats)
	return command
}

func (g *graphFlags) draw(file string) error {
	ctx := cli.UntilSignal()
	prog, err := g.access.Compile(file, starflow.Inspect(), starflow.WithContext(ctx))
	if prog != nil {
		defer prog.Close()
	}
	if ctx.Err() != nil {
		return cli.ExitCancelled
	}
	if err != nil {
		return err
	}
	workflow, err := prog.Workflow(g.flow)
	if err != nil {
		return err
	}
	width, _, _ := term.GetSize(int(os.Stdout.Fd())) // Without a terminal, no line is wrapped.
	drawing, err := workflow.Draw(g.format, max(width, 0))
	if err != nil {
		return err
	}
	if unfinished := prog.Unfinished(); unfinished != nil {
		cli.Complain("warning", unfinished)
	}
	_, err = io.WriteString(os.Stdout, drawing)
	return err
}
