package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/cmd/internal/cli"
	"github.com/starflow-lang/starflow/cmd/internal/tty"
	"github.com/starflow-lang/starflow/engine/journal"
)

// userStore returns the user's store, which opens when it is first used.
func userStore() (*journal.Store, error) {
	home, err := cli.Home()
	if err != nil {
		return nil, err
	}
	retention, err := userRetention()
	if err != nil {
		return nil, err
	}
	options := []journal.Option{journal.Keep(retention)}
	switch sync := os.Getenv("STARFLOW_SYNC"); strings.ToLower(sync) {
	case "full":
		options = append(options, journal.SyncFull())
	case "", "normal":
	default:
		return nil, fmt.Errorf("STARFLOW_SYNC: got %q, want normal or full", sync)
	}
	return journal.New(home, options...), nil
}

func userRetention() (journal.Retention, error) {
	retention := journal.DefaultRetention()
	switch text := os.Getenv("STARFLOW_KEEP"); text {
	case "":
	case "forever":
		retention = journal.Retention{}
	default:
		var err error
		if retention.Age, err = parseAge(text); err != nil {
			return retention, fmt.Errorf("STARFLOW_KEEP: %w, or forever", err)
		}
	}
	return retention, nil
}

// parseAge never returns zero, which would bound nothing.
func parseAge(text string) (time.Duration, error) {
	const day, mostDays = 24 * time.Hour, 100_000
	age, err := time.ParseDuration(text)
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		var days float64
		if days, err = strconv.ParseFloat(number, 64); days >= 0 {
			age = time.Duration(min(days, mostDays) * float64(day))
		} else {
			age = -1
		}
	}
	if err != nil || age < 0 {
		return 0, fmt.Errorf("got %q, want an age such as 30d, 12h or 90m", text)
	}
	return max(age, 1), nil
}

// withStore returns a command's RunE that has the user's store at hand.
func withStore(run func(store *journal.Store, args []string) error) func(*cobra.Command, []string) error {
	return func(_ *cobra.Command, args []string) error {
		store, err := userStore()
		if err != nil {
			return err
		}
		defer store.Close()
		return adviseOnStore(run(store, args), false)
	}
}

// adviseOnStore adds to an error of the store's what can be done about it.
func adviseOnStore(err error, canDoWithout bool) error {
	if _, ofStore := errors.AsType[*journal.Error](err); !ofStore {
		return err
	}
	advice := "set STARFLOW_HOME to another folder"
	switch {
	case errors.Is(err, journal.ErrFull):
		advice = "free some space, as with starflow runs prune --keep N, or " + advice
	case errors.Is(err, journal.ErrNewer):
		advice = "use the newer starflow, or " + advice
	case errors.Is(err, journal.ErrDamaged):
		advice = "nothing was changed; move the folder aside to start a new store, or " + advice
	}
	if canDoWithout {
		advice += "; --no-store runs without one"
	}
	return fmt.Errorf("%w\nhint: %s", err, advice)
}

// recording is how the command line has runs recorded.
type recording struct {
	off   bool
	store *journal.Store // nil if off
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

// noteFlag returns name=text. But a webhook's URL is often a credential, so if
// an environment variable holds it, it returns $name=VARIABLE.
func noteFlag(name, text string) string {
	if name == "webhook" && text != "" {
		for _, entry := range os.Environ() {
			if variable, held, _ := strings.Cut(entry, "="); held == text && variable != "_" { // that one is the shell's
				return "$" + name + "=" + variable
			}
		}
	}
	return name + "=" + text
}

// sayNextStep prints the command that takes a run further, if there is one.
func (r *recording) sayNextStep(console *cli.Console, result *starflow.Result, declared bool) {
	sayResume := func(purpose, options string) {
		if result.NeedsForce() {
			purpose, options = purpose+", though cleanup has run", options+" --force"
		}
		console.Say(purpose + ": starflow resume " + result.RunID + options)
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
			console.Say(howToAnswer(result.RunID, waiting))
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

func printJSON(v any) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(v)
}

// completeRun offers the newest runs.
func completeRun(_ *cobra.Command, args []string, _ string) (offers []string, _ cobra.ShellCompDirective) {
	const most = 20
	if store, err := userStore(); err == nil && len(args) == 0 {
		defer store.Close()
		runs, _ := store.List(most)
		offers = append(offers, journal.Last+"\tthe newest run")
		for _, run := range runs {
			offers = append(offers, run.ID+"\t"+string(run.Status)+" "+tty.OneLine(run.Script))
		}
	}
	return offers, cobra.ShellCompDirectiveNoFileComp
}
