package main

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/starflow-lang/starflow/cmd/internal/tty"
	"github.com/starflow-lang/starflow/engine/journal"
)

func showCommand() *cobra.Command {
	var all bool
	command := storeCommand("show RUN", "Show a run and its tasks", cobra.ExactArgs(1), func(store *journal.Store, args []string, asJSON bool) error {
		history, err := store.Read(args[0])
		switch {
		case err != nil:
			return err
		case asJSON:
			return printHistoryJSON(history)
		}
		out := bufio.NewWriter(os.Stdout)
		showSummary(out, history, store.ConsoleFile(history.ID))
		showTasks(out, history, all)
		if next := nextStep(history); next != "" {
			fmt.Fprintln(out, "\n"+tty.Harmless(next))
		}
		return out.Flush()
	})
	command.Flags().BoolVar(&all, "all", false, "list every task, however many there are")
	return command
}

// gist returns the start of users' text, on one line.
func gist(text string) string { return tty.Preview(text, 100) }

func verdict(run *journal.Run) string {
	switch run.Status {
	case journal.Interrupted:
		return "interrupted: its process ended before it did"
	case journal.Failed:
		return "failed: " + cmp.Or(run.Reason, "the run reached its end, past "+tty.Counted(run.Failures, "failure"))
	}
	return string(run.Status)
}

// nextStep returns how to take a run further, or "".
func nextStep(history *journal.History) string {
	switch {
	case history.CheckResumable() != nil || history.Status == journal.Completed:
		return ""
	case history.Status == journal.Failed && history.Reason == "":
		return "To retry what failed: starflow resume " + history.ID + " --retry-failed"
	}
	return howToAnswer(history.ID, history.Waiting())
}

func showSummary(out io.Writer, history *journal.History, consoleFile string) {
	field := func(name, text string) {
		if text != "" {
			fmt.Fprintf(out, "%-9s %s\n", name, text)
		}
	}
	field("run", history.ID)
	field("status", gist(verdict(&history.Run)))
	field("script", title(&history.Run))
	field("given", gist(strings.TrimPrefix(history.Variables.Text(), "{}")))
	field("started", history.Started.Format(time.DateTime))
	for _, session := range history.Sessions[min(1, len(history.Sessions)):] {
		field("resumed", session.Started.Format(time.DateTime))
	}
	if !history.Ended.IsZero() {
		field("ended", history.Ended.Format(time.DateTime)+", after "+between(history.Started, history.Ended))
	}
	if tokens := history.Usage.TotalTokens; tokens > 0 {
		field("tokens", fmt.Sprint(tokens))
	}
	field("output", gist(history.Output().Text()))
	if _, err := os.Stat(consoleFile); err == nil {
		field("log", consoleFile)
	}
}

// showTasks lists the first tasks, and then the first of those that need attention.
func showTasks(out io.Writer, history *journal.History, all bool) {
	const first, most = 40, 80
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	listed, unlisted := 0, map[journal.Status]int{}
	for task := range history.Tasks() {
		if routine := task.Status == journal.Completed || task.Status == journal.Skipped; !all && (listed >= most || listed >= first && routine) {
			unlisted[task.Status]++
			continue
		}
		if listed++; listed == 1 {
			fmt.Fprintln(table, "\nTASK\tSTATUS\tTRIES\tTOOK\tRESULT")
		}
		fmt.Fprintf(table, "%s\t%s\t%d\t%s\t%s\n", tty.OneLine(cmp.Or(task.Path, task.Name)), task.Status, len(task.Attempts), between(task.Began, task.Ended), gist(resultOf(task)))
	}
	_ = table.Flush() // out keeps its error
	var counts []string
	for _, status := range []journal.Status{journal.Completed, journal.Skipped, journal.Failed, journal.Cancelled, journal.Waiting, journal.Running, journal.Interrupted} {
		if unlisted[status] > 0 {
			counts = append(counts, fmt.Sprint(unlisted[status], " ", status))
		}
	}
	if counts != nil {
		fmt.Fprintf(out, "… and %s; --all lists them\n", strings.Join(counts, ", "))
	}
}

func resultOf(task *journal.Task) string {
	switch approval := task.Approval; {
	case task.ByHand:
		return "done by hand"
	case approval == nil:
		return cmp.Or(task.Error, task.Output.Text())
	case approval.Answer == nil:
		return approval.Message
	default:
		answer, verb := approval.Answer, "rejected"
		if answer.Approved {
			verb = "approved"
		}
		return fmt.Sprintf("%s by %s at %s: %s", verb, answer.By, answer.At.Format(time.DateTime), cmp.Or(answer.Comment, approval.Message))
	}
}

// printHistoryJSON writes one object, a task at a time.
func printHistoryJSON(history *journal.History) error {
	out := bufio.NewWriter(os.Stdout)
	var piece bytes.Buffer
	encoder := json.NewEncoder(&piece)
	encoder.SetEscapeHTML(false)
	write := func(before string, v any, without string) error {
		piece.Reset()
		if err := encoder.Encode(v); err != nil {
			return err
		}
		_, _ = out.WriteString(before) // out keeps its error
		_, err := out.Write(bytes.TrimSuffix(piece.Bytes(), []byte(without)))
		return err
	}
	err := write("", struct {
		journal.Run
		Given    journal.Value     `json:"given"`
		Output   journal.Value     `json:"output"`
		Sessions []journal.Session `json:"sessions"`
		Steps    []journal.Task    `json:"steps"`
	}{history.Run, history.Variables, history.Output(), append([]journal.Session{}, history.Sessions...), []journal.Task{}}, "]}\n")
	separator := ""
	for task := range history.Tasks() {
		if err != nil {
			return err
		}
		err, separator = write(separator, task, "\n"), ","
	}
	_, _ = out.WriteString("]}\n")
	return errors.Join(err, out.Flush())
}
