package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/cmd/internal/cli"
)

type runFlags struct {
	inputs  cli.Inputs
	access  cli.Access
	bounds  cli.Bounds
	console cli.Console
	report  cli.Reporting
}

func runCommand() *cobra.Command {
	var r runFlags
	command := &cobra.Command{
		Use:   "run FILE [INPUT]",
		Short: "Run a workflow",
		Args:  cobra.RangeArgs(1, 2),
		RunE: func(_ *cobra.Command, args []string) error {
			var ctx context.Context
			ctx, r.access.Hurry = cli.Interrupts()
			r.inputs.Input = args[1:]
			return r.run(ctx, args[0])
		},
	}
	r.inputs.AddFlags(command.Flags())
	r.access.AddFlags(command.Flags())
	r.bounds.AddFlags(command.Flags())
	r.console.AddFlags(command.Flags())
	r.report.AddFlags(command.Flags())
	return command
}

func (r *runFlags) run(ctx context.Context, file string) error {
	ctx, reporting, err := r.report.Open(ctx, &r.access, &r.console)
	if err != nil {
		return err
	}
	defer r.report.Close(ctx)
	var last *starflow.Result
	options := slices.Concat(r.console.Options(), reporting, r.bounds.Options(), []starflow.Option{
		starflow.WithContext(ctx),
		starflow.OnResult(func(result *starflow.Result) { last = result }),
		starflow.OnStart(func(run starflow.RunInfo) error {
			if run.ByScript && r.inputs.Given() && r.inputs.Flow == "" {
				return fmt.Errorf("INPUT, --var and --vars are for a declared workflow, but %s starts its own: remove the call of start(), or pass it the values", file)
			}
			return nil
		}),
	})
	prog, err := r.access.Compile(file, options...)
	switch {
	case err != nil && ctx.Err() != nil && last != nil && last.Status == starflow.Cancelled:
		return r.console.Finish(last, false)
	case err != nil && ctx.Err() != nil:
		return r.console.Fail(cli.ExitCancelled, err)
	case err != nil && last != nil:
		return r.console.Fail(cli.ExitFailed, err)
	case err != nil:
		return err
	}
	defer prog.Close()

	// A script that starts its own runs, or that only prints or writes, is done.
	plain := len(prog.Flows()) == 0 && !r.inputs.Given() && (r.console.Printed() || prog.HadEffects())
	if r.inputs.Flow == "" && (last != nil || plain) {
		return r.console.Finish(last, false)
	}
	variables, err := r.inputs.Variables(prog)
	if err != nil {
		return err
	}
	result, err := prog.Run(ctx, starflow.Flow(r.inputs.Flow), starflow.Vars(variables))
	if errors.Is(err, starflow.ErrRefused) {
		return err
	}
	return r.console.Finish(result, true)
}
