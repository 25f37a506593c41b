package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/cmd/internal/cli"
)

type runFlags struct {
	inputs  cli.Inputs
	access  cli.Access
	bounds  cli.Bounds
	console cli.Console
	report  cli.Reporting
	record  recording
	detach  detaching
}

func runCommand() *cobra.Command {
	var r runFlags
	command := &cobra.Command{
		Use:   "run FILE [INPUT]",
		Short: "Run a workflow",
		Args:  cobra.RangeArgs(1, 2),
		RunE: func(command *cobra.Command, args []string) error {
			var ctx context.Context
			ctx, r.access.Hurry = r.console.Interrupts()
			r.inputs.Input = args[1:]
			if r.detach.isParent() {
				return r.startDetached(ctx)
			}
			notes, err := noteCommand(args[0], command.Flags())
			if err != nil {
				return err
			}
			return adviseOnStore(r.run(ctx, args[0], notes), true)
		},
	}
	r.inputs.AddFlags(command.Flags())
	r.addLastingFlags(command.Flags())
	r.console.AddFlags(command.Flags())
	r.record.addFlag(command.Flags())
	r.detach.addFlag(command.Flags())
	return command
}

// addLastingFlags defines the flags that stay with a run when it is resumed.
func (r *runFlags) addLastingFlags(flags *pflag.FlagSet) {
	r.access.AddFlags(flags)
	r.access.IsolateSandbox(flags)
	r.bounds.AddFlags(flags)
	r.report.AddFlags(flags)
}

// open returns what a run and a resume both compile with. Unless it fails, done must follow.
func (r *runFlags) open(ctx context.Context) (_ context.Context, options []starflow.Option, done func(), err error) {
	r.access.Timeout = time.Duration(r.bounds.Timeout)
	webhook := r.report.Webhook()
	r.record.unstoredWebhook = webhook != "" && variableHolding(webhook) == ""
	detached := r.detach.options()
	recorded, err := r.record.open(&r.console)
	if err != nil {
		return ctx, nil, nil, err
	}
	if !r.record.off {
		r.report.Linger = r.record.store.Linger
	}
	ctx, reporting, err := r.report.Open(r.console.UntilUnread(ctx), &r.access, &r.console)
	options = slices.Concat(recorded, r.console.Options(), reporting, detached, r.bounds.Options(), []starflow.Option{starflow.WithContext(ctx)})
	return ctx, options, func() {
		r.report.Close(ctx)
		r.record.close()
	}, err
}

func (r *runFlags) finish(result *starflow.Result, declared bool) error {
	defer r.record.sayNextStep(&r.console, result, declared)
	return r.console.Finish(result, declared)
}

func (r *runFlags) run(ctx context.Context, file string, notes []starflow.Option) error {
	ctx, options, done, err := r.open(ctx)
	if err != nil {
		return err
	}
	defer done()
	var last *starflow.Result
	options = slices.Concat(options, notes, []starflow.Option{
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
		return r.finish(last, false)
	}
	variables, err := r.inputs.Variables(prog)
	if err != nil {
		return err
	}
	result, err := prog.Run(ctx, starflow.Flow(r.inputs.Flow), starflow.Vars(variables))
	if errors.Is(err, starflow.ErrRefused) {
		return err
	}
	return r.finish(result, true)
}
