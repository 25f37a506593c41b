package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/cmd/internal/cli"
	"github.com/starflow-lang/starflow/engine/journal"
)

// recording is how the command line has runs recorded.
type recording struct {
	off   bool
	store *journal.Store // nil if off

	unstoredWebhook bool // A resume must be given the webhook's URL again.
}

func (r *recording) addFlag(flags *pflag.FlagSet) {
	flags.BoolVar(&r.off, "no-store", false, "record nothing, so that the run cannot be resumed")
}

// open returns the options that record runs and ask for their approvals. Unless it fails, close must follow.
func (r *recording) open(console *cli.Console) (options []starflow.Option, err error) {
	if options = append(options, console.AskAtTerminal()); r.off {
		return options, nil
	}
	if r.store == nil {
		if r.store, err = userStore(); err != nil {
			return nil, err
		}
	}
	return append(options, starflow.WithStore(r.store)), nil
}

func (r *recording) close() {
	if r.store != nil {
		_ = r.store.Close() // all is committed
	}
}

// The notes by which resume repeats a run's command line.
const (
	noteFolder = "folder"
	noteScript = "script"
	noteFlags  = "flags" // a JSON list of what noteFlag returns
)

// noteCommand returns the notes for a run of file, with those of its flags that last over a resume.
func noteCommand(file string, all *pflag.FlagSet) ([]starflow.Option, error) {
	folder, err := os.Getwd()
	if err != nil {
		return nil, fmt.Errorf("the working folder: %w", err)
	}
	lasting := pflag.NewFlagSet("", pflag.ContinueOnError)
	new(runFlags).addLastingFlags(lasting)
	var given []string
	err = all.ParseAll(os.Args[1:], func(flag *pflag.Flag, text string) error { // a flag need not be able to print its value
		if lasting.Lookup(flag.Name) != nil {
			given = append(given, noteFlag(flag.Name, text))
		}
		return nil
	})
	encoded, _ := json.Marshal(given)
	return []starflow.Option{starflow.Note(noteFolder, folder), starflow.Note(noteScript, file), starflow.Note(noteFlags, string(encoded))}, err
}

// noteFlag returns name=text. A webhook's URL is often a credential, so it is
// never noted: the note is $webhook=VARIABLE, with no name if no variable holds it.
func noteFlag(name, text string) string {
	if name == "webhook" && text != cli.NoWebhook {
		return "$" + name + "=" + variableHolding(text)
	}
	return name + "=" + text
}

// variableHolding returns the name of an environment variable whose value is text, or "".
func variableHolding(text string) string {
	for _, entry := range os.Environ() {
		variable, held, _ := strings.Cut(entry, "=")
		if held == text && variable != "_" { // That one is the shell's.
			return variable
		}
	}
	return ""
}

// sayNextStep prints the command that takes a run further, if there is one.
func (r *recording) sayNextStep(console *cli.Console, result *starflow.Result, declared bool) {
	again := ""
	if r.unstoredWebhook {
		again = " --webhook URL"
	}
	sayResume := func(purpose, options string) {
		if result.NeedsForce() {
			purpose, options = purpose+", though cleanup has run", options+" --force"
		}
		console.Say(purpose + ": starflow resume " + result.RunID + options + again)
	}
	switch {
	case result == nil || result.Status == starflow.Completed:
	case result.Status == starflow.Waiting && !declared:
		console.Say("A run that start() began cannot be resumed: answer at a terminal, or declare it as main = workflow(...)")
	case result.Status == starflow.Waiting && r.off:
		console.Say("With --no-store, an approval can be answered only at a terminal")
	case !declared || r.off:
	case result.Status == starflow.Waiting:
		if waiting, err := r.store.Waiting(result.RunID); err == nil {
			console.Say(howToAnswer(result.RunID, waiting) + again)
		}
	case result.Status == starflow.Failed && result.Halt() == nil:
		sayResume("To retry what failed", " --retry-failed")
	default:
		sayResume("To go on", "")
	}
}

func howToAnswer(id string, waiting []journal.Approval) string {
	if len(waiting) == 0 {
		return "To go on: starflow resume " + id
	}
	questions := make([]starflow.Question, len(waiting))
	for i, approval := range waiting {
		questions[i] = starflow.Question{RunID: id, Path: approval.Path, Message: approval.Message}
	}
	return cli.HowToAnswer("starflow", questions, "; starflow runs show "+id+" --all lists them") + "Then: starflow resume " + id
}
