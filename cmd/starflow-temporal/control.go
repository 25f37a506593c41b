package main

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/cmd/internal/cli"
	"github.com/starflow-lang/starflow/cmd/internal/tty"
)

func waitCommand(conn *connection) *cobra.Command {
	var (
		access  cli.Access
		console cli.Console
		report  cli.Reporting
		stays   bool
	)
	command := &cobra.Command{
		Use:     "wait RUN",
		Aliases: []string{"resume"},
		Short:   "Follow a run to its end, as run does",
		Long:    "Follow a run to its end, with the output and exit code of run. Ctrl-C cancels the run.",
		Args:    cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			ctx := cancelOnSignal(&console)
			cluster, err := conn.client(ctx)
			if err != nil {
				return err
			}
			if stays {
				cluster = cluster.Staying()
			}
			reporting, err := report.OpenWebhook(ctx, &access, &console)
			if err != nil {
				return err
			}
			defer report.Close(ctx)
			options := slices.Concat(console.Options(), reporting)
			options = append(options, console.AskAtTerminal())
			result, err := starflow.Follow(ctx, cluster, args[0], options...)
			return finish(&console, result, err)
		},
	}
	console.AddFlags(command.Flags())
	command.Flags().BoolVar(&stays, "wait", false, waitHelp)
	report.AddFlags(command.Flags())
	command.Flags().StringSliceVar(&access.AllowedHosts, "allow-host", nil,
		"let the webhook be at `HOST[:PORT]` although it is private or loopback")
	return command
}

// answerCommand returns the command approve or reject.
func answerCommand(conn *connection, verb, pastTense, short string, approved bool) *cobra.Command {
	var given cli.Answering
	command := &cobra.Command{
		Use:   verb + " RUN [PATH]",
		Short: short,
		Long:  short + ". PATH is needed when several wait. The run goes on at once.",
		Args:  cobra.RangeArgs(1, 2),
		RunE: func(command *cobra.Command, args []string) error {
			cluster, err := conn.client(command.Context())
			if err != nil {
				return err
			}
			path := ""
			if len(args) > 1 {
				path = args[1]
			}
			answer := starflow.Answer{Approved: approved, By: given.By(), Comment: given.Comment}
			approval, err := cluster.Answer(command.Context(), args[0], path, answer)
			if err != nil {
				return err
			}
			_, err = fmt.Printf("%s %s: %s\n", pastTense, tty.OneLine(approval.Path), tty.OneLine(approval.Question))
			return err
		},
	}
	given.AddFlags(command.Flags())
	return command
}

func valueCommand(conn *connection) *cobra.Command {
	var given cli.Answering
	command := &cobra.Command{
		Use:   "answer RUN [PATH]",
		Short: "Give a value to an ask that a run waits for",
		Args:  cobra.RangeArgs(1, 2),
		RunE: func(command *cobra.Command, args []string) error {
			cluster, err := conn.client(command.Context())
			if err != nil {
				return err
			}
			answer := starflow.Answer{By: given.By(), Value: given.Value()}
			asked, err := cluster.Answer(command.Context(), args[0], append(args, "")[1], answer)
			if err != nil {
				return err
			}
			_, err = fmt.Printf("answered %s: %s\n", tty.OneLine(asked.Path), tty.OneLine(asked.Question))
			return err
		},
	}
	given.AddValueFlags(command.Flags())
	_ = command.MarkFlagRequired("value") // The flag exists.
	return command
}

func signalCommand(conn *connection) *cobra.Command {
	var given cli.Answering
	command := &cobra.Command{
		Use:   "signal RUN NAME",
		Short: "Send a run a signal, which releases one wait_for",
		Args:  cobra.ExactArgs(2),
		RunE: func(command *cobra.Command, args []string) error {
			cluster, err := conn.client(command.Context())
			if err != nil {
				return err
			}
			if err := cluster.Signal(command.Context(), args[0], args[1], given.By(), given.Value()); err != nil {
				return err
			}
			_, err = fmt.Println("sent", args[1])
			return err
		},
	}
	given.AddValueFlags(command.Flags())
	return command
}

func cancelCommand(conn *connection) *cobra.Command {
	return &cobra.Command{
		Use:   "cancel RUN",
		Short: "Ask a run to stop; its cleanup still runs",
		Args:  cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			cluster, err := conn.client(command.Context())
			if err != nil {
				return err
			}
			return cluster.Cancel(command.Context(), args[0])
		},
	}
}
