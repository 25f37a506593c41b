package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/starflow-lang/starflow/cmd/internal/cli"
	"github.com/starflow-lang/starflow/cmd/internal/tty"
	"github.com/starflow-lang/starflow/engine/journal"
)

func approveCommand() *cobra.Command {
	return answerCommand("approve", "approved", "Say yes to an approval that a run waits for", (*journal.Store).Approve)
}

func rejectCommand() *cobra.Command {
	return answerCommand("reject", "rejected", "Say no to an approval that a run waits for", (*journal.Store).Reject)
}

func answerCommand(
	verb, done, help string, answer func(store *journal.Store, id, path, by, comment string) (journal.Approval, error),
) *cobra.Command {
	var given cli.Answering
	var asJSON bool
	command := &cobra.Command{
		Use:   verb + " RUN [PATH]",
		Short: help,
		Long: help +
			". PATH is needed when several wait. The answer takes effect when the run is resumed.",
		Args:              cobra.RangeArgs(1, 2),
		ValidArgsFunction: completeRun,
		RunE: withStore(func(store *journal.Store, args []string) error {
			run, err := store.Get(args[0])
			if err != nil {
				return err
			}
			approval, err := answer(store, run.ID, append(args, "")[1], given.By(), given.Comment)
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(approval)
			}
			_, err = fmt.Printf("%s %s: %s\n", done, tty.OneLine(approval.Path), tty.OneLine(approval.Message))
			fmt.Fprintln(os.Stderr, tty.Harmless(nextStep(store, &run)))
			return err
		}),
	}
	given.AddFlags(command.Flags())
	command.Flags().BoolVar(&asJSON, "json", false, "print the approval and its answer as JSON")
	return command
}
