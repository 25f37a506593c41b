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
	"github.com/starflow-lang/starflow/engine/journal"
)

// runFlags holds the flags of run, most of which resume shares.
type runFlags struct {
	inputs  cli.Inputs
	access  cli.Access
	bounds  cli.Bounds
	console cli.Console
	report  cli.Reporting
	record  recording
	detach  detaching

	first  int
	stream bool
	wait   bool
	key    string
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
			if err := r.checkWaitFlags(command.Flags()); err != nil {
				return err
			}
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
	command.SetHelpFunc(helpForRun)
	r.inputs.AddFlags(command.Flags())
	r.addLastingFlags(command.Flags())
	r.console.AddFlags(command.Flags())
	r.record.addFlag(command.Flags())
	r.detach.addFlag(command.Flags())
	r.addModelFlags(command.Flags())
	r.addWaitFlag(command.Flags())
	command.Flags().StringVar(&r.key, "id", "",
		"start the workflow only once for this `KEY`; a second start gives the first's result")
	return command
}

// addLastingFlags defines the flags that stay with a run when it is resumed.
func (r *runFlags) addLastingFlags(flags *pflag.FlagSet) {
	r.access.AddFlags(flags)
	r.access.IsolateSandbox(flags)
	r.bounds.AddFlags(flags)
	r.report.AddFlags(flags)
}

// addModelFlags defines --first and --stream, which hold for one command.
func (r *runFlags) addModelFlags(flags *pflag.FlagSet) {
	flags.Func("first", "pause after this many `items` of a loop, and project the tokens, cost and time of all",
		cli.SetCount(&r.first))
	flags.BoolVar(&r.stream, "stream", false, "show models' replies on stderr as they arrive")
}

// open returns the context and the options that a run and a resume both compile
// with. Unless it fails, done must follow.
func (r *runFlags) open(ctx context.Context) (_ context.Context, options []starflow.Option, done func(), err error) {
	r.access.Timeout = time.Duration(r.bounds.Timeout)
	webhook := r.report.Webhook()
	if webhook != "" && variableHolding(webhook) == "" {
		r.record.again = append(r.record.again, "--webhook", "URL")
	}
	detached := r.detach.options()
	recorded, err := r.record.open(&r.console)
	if err != nil {
		return ctx, nil, nil, err
	}
	if !r.record.off {
		r.report.Linger = r.record.store.Linger
	}
	ctx, reporting, err := r.report.Open(r.console.UntilUnread(ctx), &r.access, &r.console)
	if err != nil {
		return ctx, nil, nil, err
	}
	options = slices.Concat(recorded, r.console.Options(), reporting, detached, r.bounds.Options())
	options = append(options, starflow.First(r.first))
	if r.stream {
		options = append(options, r.console.StreamOptions()...)
	}
	done = func() {
		r.report.Close(ctx)
		r.record.close()
	}
	return ctx, append(options, starflow.WithContext(ctx)), done, nil
}

// finish shows how a run ended and what to do next, and returns the command's error.
func (r *runFlags) finish(result *starflow.Result, declared bool) error {
	err := r.console.Finish(result, declared)
	if r.first > 0 && result != nil && !result.IsPreview() {
		r.record.again = append(r.record.again, "--first", fmt.Sprint(r.first))
	}
	r.record.sayNextStep(&r.console, result, declared)
	return err
}

// run loads the script, and runs its declared workflow unless loading did all the work.
func (r *runFlags) run(ctx context.Context, file string, notes []starflow.Option) error {
	ctx, options, done, err := r.open(ctx)
	if err != nil {
		return err
	}
	defer done()
	var last *starflow.Result // The result of the latest run that the script itself started.
	options = append(options, notes...)
	options = append(options,
		starflow.OnResult(func(result *starflow.Result) { last = result }),
		starflow.OnStart(func(run starflow.RunInfo) error {
			if run.ByScript && r.key != "" {
				return fmt.Errorf("--id is for a declared workflow, but %s starts its own: remove the call of start()", file)
			}
			if run.ByScript && r.inputs.Given() && r.inputs.Flow == "" {
				return fmt.Errorf("INPUT, --var and --vars are for a declared workflow, but %s starts its own: "+
					"remove the call of start(), or pass it the values", file)
			}
			return nil
		}),
	)
	prog, err := r.access.Compile(file, options...)
	if err != nil {
		return r.loadFailed(ctx, err, last)
	}
	defer prog.Close()

	// A script that starts its own runs, or that only prints or writes, is done.
	didSomething := r.console.Printed() || prog.HadEffects()
	isPlainScript := len(prog.Flows()) == 0 && !r.inputs.Given() && didSomething
	if r.inputs.Flow == "" && (last != nil || isPlainScript) {
		return r.finish(last, false)
	}
	variables, err := r.inputs.Variables(prog)
	if err != nil {
		return err
	}
	if r.key == "" {
		r.record.sayUnfinished(&r.console, r.access.ScriptName(file), file)
	}
	result, err := prog.Run(ctx, starflow.Flow(r.inputs.Flow), starflow.Vars(variables), r.once(file))
	if first, ok := errors.AsType[*journal.DuplicateError](err); ok && !first.OtherInputs {
		return r.giveFirstResult(ctx, first)
	}
	if errors.Is(err, starflow.ErrRefused) {
		return err
	}
	return r.stay(ctx, prog, result, err, func(result *starflow.Result) error { return r.finish(result, true) })
}

// loadFailed returns the command's error for a script whose top level failed.
// The result is that of the last run that the script started, or nil.
func (r *runFlags) loadFailed(ctx context.Context, err error, last *starflow.Result) error {
	cancelled := ctx.Err() != nil
	switch {
	case cancelled && last != nil && last.Status == starflow.Cancelled:
		return r.console.Finish(last, false)
	case cancelled:
		return r.console.Fail(cli.ExitCancelled, err)
	case last != nil:
		return r.console.Fail(cli.ExitFailed, err)
	}
	return err
}
