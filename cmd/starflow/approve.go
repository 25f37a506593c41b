package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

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

// A verdictFunc stores a yes or a no.
type verdictFunc func(store *journal.Store, id, path, by, comment string) (journal.Wait, error)

func answerCommand(verb, done, help string, answer verdictFunc) *cobra.Command {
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

func valueCommand() *cobra.Command {
	var given cli.Answering
	const help = "Give a value to an ask that a run waits for"
	answer := func(store *journal.Store, args []string, asJSON bool) error {
		run, err := store.Get(args[0])
		if err != nil {
			return err
		}
		wait, err := store.Answer(run.ID, append(args, "")[1], given.By(), given.Value())
		if err != nil {
			return hintAtText(err, given.Value())
		}
		if asJSON {
			return printJSON(wait)
		}
		_, err = fmt.Printf("answered %s: %s\n", tty.OneLine(wait.Path), tty.OneLine(wait.Message))
		fmt.Fprintln(os.Stderr, tty.Harmless(nextStep(store, &run)))
		return err
	}
	command := storeCommand("answer RUN [PATH]", help, cobra.RangeArgs(1, 2), answer)
	command.Long = help + ". PATH is needed when several wait. The answer takes effect when the run is resumed."
	given.AddValueFlags(command.Flags())
	_ = command.MarkFlagRequired("value") // The flag exists.
	return command
}

// hintAtText adds how to give a value as text, if it was read as other JSON where the schema wants a string.
func hintAtText(err error, value json.RawMessage) error {
	if !errors.Is(err, journal.ErrBadValue) || !strings.HasSuffix(err.Error(), `want "string"`) {
		return err
	}
	if bytes.ContainsAny(value, `"[{`) {
		return err
	}
	return fmt.Errorf("%w\nhint: to give it as text: --value '\"%s\"'", err, bytes.TrimSpace(value))
}

func signalCommand() *cobra.Command {
	var given cli.Answering
	const help = "Send a run a signal, which releases one wait_for"
	send := func(store *journal.Store, args []string, asJSON bool) error {
		run, err := store.Get(args[0])
		if err != nil {
			return err
		}
		released, err := store.Signal(run.ID, args[1], given.By(), given.Value())
		switch {
		case err != nil:
			return err
		case asJSON:
			return printJSON(map[string]any{"run_id": run.ID, "released": released})
		case released:
			_, err = fmt.Printf("sent %s, which released a wait\n", args[1])
		default:
			_, err = fmt.Printf("sent %s, which is kept, since nothing waits for it yet\n", args[1])
		}
		if next := nextStep(store, &run); next != "" {
			fmt.Fprintln(os.Stderr, tty.Harmless(next))
		}
		return err
	}
	command := storeCommand("signal RUN NAME", help, cobra.ExactArgs(2), send)
	command.Long = help + ". One that comes early is kept. It takes effect when the run is resumed."
	given.AddValueFlags(command.Flags())
	return command
}
