package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/cmd/internal/cli"
	"github.com/starflow-lang/starflow/cmd/internal/tty"
	"github.com/starflow-lang/starflow/repl"
)

type replFlags struct {
	access  cli.Access
	bounds  cli.Bounds
	console cli.Console
	report  cli.Reporting
	record  recording
}

func replCommand() *cobra.Command {
	var r replFlags
	command := &cobra.Command{
		Use:   "repl [FILE]",
		Short: "Try workflows at an interactive prompt",
		Args:  cobra.MaximumNArgs(1),
		RunE:  func(_ *cobra.Command, args []string) error { return r.run(args) },
	}
	r.access.AddFlags(command.Flags())
	r.bounds.AddFlags(command.Flags())
	r.record.addFlag(command.Flags())
	command.Flags().BoolVarP(&r.console.Quiet, "quiet", "q", false, "show no progress")
	return command
}

// promptOrHelp is what starflow does without a command.
func promptOrHelp(root *cobra.Command, _ []string) error {
	if tty.IsTerminal(os.Stdin) && tty.IsTerminal(os.Stdout) {
		return new(replFlags).run(nil)
	}
	return root.Help()
}

// watchSignals returns the signals that interrupt an entry, and a context that ends
// the prompt. SIGTERM does both, and the third one ends the process.
func (r *replFlags) watchSignals() (context.Context, <-chan os.Signal) {
	ctx, cancel := context.WithCancel(context.Background())
	interrupts := make(chan os.Signal, 3)
	signal.Notify(interrupts, os.Interrupt)
	cli.CountSignals(func(count int) {
		if count > 2 {
			r.console.Interrupted(count)
		}
		select {
		case interrupts <- syscall.SIGTERM:
		default:
		}
		cancel()
	}, syscall.SIGTERM)
	return ctx, interrupts
}

// run opens the prompt. It first loads the file in args, if there is one.
func (r *replFlags) run(args []string) error {
	ctx, interrupts := r.watchSignals()
	config := repl.Config{
		In:          os.Stdin,
		Out:         os.Stdout,
		Err:         os.Stderr,
		Interrupts:  interrupts,
		Interrupted: r.console.Interrupted,
		Pause:       r.console.Pause,
	}
	home, err := cli.Home()
	if err != nil {
		r.console.Say("warn: the history is not kept: " + err.Error())
	} else {
		config.History = filepath.Join(home, "history")
	}
	folder := "."
	if len(args) > 0 {
		file := args[0]
		if _, err := r.access.ReadScript(file); err != nil {
			return err
		}
		folder = filepath.Dir(file)
		config.Load = file
		if r.access.Sandbox {
			config.Load = filepath.Base(file) // The script sees nothing above its own folder.
		}
	}

	ctx, reporting, err := r.report.Open(r.console.UntilUnread(ctx), &r.access, &r.console)
	if err != nil {
		return err
	}
	defer func() {
		// The prompt no longer takes Ctrl-C, which must still end the wait for a collector.
		closing, stop := signal.NotifyContext(ctx, os.Interrupt)
		defer stop()
		r.report.Close(closing)
	}()
	recorded, err := r.record.open(&r.console)
	if err != nil {
		return err
	}
	defer r.record.close()

	last := starflow.Completed
	options := slices.Concat(r.access.Grants(folder), r.console.Options(), r.bounds.Options(), reporting, recorded)
	options = append(options, starflow.OnResult(func(result *starflow.Result) { last = result.Status }))
	if tty.IsTerminal(os.Stderr) && !r.console.Quiet {
		options = append(options, r.console.StreamOptions()...)
	}
	err = repl.Run(ctx, config, options...)
	switch {
	case errors.Is(err, syscall.EPIPE):
		return cli.ExitUnread
	case ctx.Err() != nil:
		return cmp.Or[error](r.console.Finish(nil, false), cli.ExitCancelled)
	case errors.Is(err, repl.ErrFailed):
		return cli.ExitFailed
	case err != nil:
		return err
	case last != starflow.Completed && !tty.IsTerminal(os.Stdin):
		return cli.ExitFor(last, false)
	}
	return r.console.Finish(nil, false)
}
