package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/cmd/internal/cli"
	"github.com/starflow-lang/starflow/engine/journal"
)

// The notes by which resume repeats a run's command line.
const (
	noteFolder = "folder"
	noteScript = "script"
	noteServed = "served" // the folder of the server that began the run, in place of its script
	noteFlags  = "flags"  // a JSON list of what noteFlag returns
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
	// The words are read again, since a flag need not be able to print its value.
	err = all.ParseAll(os.Args[1:], func(flag *pflag.Flag, text string) error {
		if lasting.Lookup(flag.Name) != nil {
			given = append(given, noteFlag(flag.Name, text))
		}
		return nil
	})
	encoded, _ := json.Marshal(given)
	return append(notePlace(folder, file), starflow.Note(noteFlags, string(encoded))), err
}

func notePlace(folder, file string) []starflow.Option {
	return []starflow.Option{starflow.Note(noteFolder, folder), starflow.Note(noteScript, file)}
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

// A commandLine is how a recorded run was started.
type commandLine struct {
	folder string
	script string
	flags  []string
	// isServed says that starflow serve began it.
	isServed bool
}

var errGoProgram = errors.New("a Go program began it, and only that program knows what to grant it")

func recallCommand(store *journal.Store, id string) (*commandLine, error) {
	notes, err := store.Notes(id, os.LookupEnv)
	if err != nil {
		return nil, err
	}
	began := &commandLine{folder: notes[noteFolder], script: notes[noteScript]}
	began.isServed = notes[noteServed] != ""
	if began.script == "" && began.isServed {
		run, err := store.Get(id)
		if err != nil {
			return nil, err
		}
		began.script = filepath.Join(notes[noteServed], filepath.Base(run.Script))
	}
	if began.script == "" || json.Unmarshal([]byte(notes[noteFlags]), &began.flags) != nil {
		return nil, errGoProgram
	}
	return began, nil
}

// needsWebhook reports whether the run had a webhook whose URL is nowhere to be found.
func (c *commandLine) needsWebhook() bool {
	for _, flag := range c.flags {
		if variable, ok := strings.CutPrefix(flag, "$webhook="); ok && os.Getenv(variable) == "" {
			return true
		}
	}
	return false
}

// noteBudgets returns the note, if one is needed, by which the budgets that a resume is given hold for later ones.
func (c *commandLine) noteBudgets(flags *pflag.FlagSet, given *cli.Bounds) []starflow.Option {
	noted := slices.Clip(c.flags)
	if flags.Changed("max-tokens") {
		noted = append(noted, fmt.Sprint("max-tokens=", given.MaxTokens))
	}
	if flags.Changed("max-cost") && given.MaxCost > 0 {
		noted = append(noted, fmt.Sprint("max-cost=", given.MaxCost))
	} else if flags.Changed("max-cost") {
		noted = append(noted, "max-cost=none")
	}
	if len(noted) == len(c.flags) {
		return nil
	}
	encoded, _ := json.Marshal(noted) // Of two with one name, the later wins.
	return []starflow.Option{starflow.Note(noteFlags, string(encoded))}
}

// restoreFlags sets the flags that the run began with, unless they are given anew.
func (c *commandLine) restoreFlags(flags *pflag.FlagSet) error {
	givenAnew := map[string]bool{}
	flags.Visit(func(flag *pflag.Flag) { givenAnew[flag.Name] = true })
	sandboxed := false
	for _, flag := range c.flags {
		name, text, _ := strings.Cut(flag, "=")
		name, byVariable := strings.CutPrefix(name, "$")
		if name == "sandbox" {
			sandboxed, _ = strconv.ParseBool(text)
		}
		if givenAnew[name] {
			continue
		}
		if byVariable {
			var err error
			text, err = flagFromVariable(name, text)
			if err != nil {
				return err
			}
		}
		if err := flags.Set(name, text); err != nil {
			return fmt.Errorf("a flag that it began with: %w", err)
		}
	}
	if still, _ := flags.GetBool("sandbox"); sandboxed && !still {
		return errors.New("it began with --sandbox, and cannot be granted more than it had")
	}
	return nil
}

func flagFromVariable(flag, variable string) (string, error) {
	if variable == "" {
		return "", errors.New("its webhook's URL is not stored, since it may hold a credential: " +
			"give --webhook URL again, or --webhook none to post nothing")
	}
	text := os.Getenv(variable)
	if text == "" {
		return "", fmt.Errorf("its --%s came from the environment variable %s, which is not set: set it, or give --%[1]s",
			flag, variable)
	}
	return text, nil
}

// moveTo takes the run to be in another folder. A script inside the old one has moved with it.
func (c *commandLine) moveTo(folder string) error {
	folder, err := filepath.Abs(folder)
	if inside, failed := filepath.Rel(c.folder, c.script); failed == nil && filepath.IsLocal(inside) {
		c.script = filepath.Join(folder, inside)
	}
	c.folder = folder
	return err
}

// enter makes the run's folder the working one.
func (c *commandLine) enter() error {
	if err := os.Chdir(c.folder); err != nil {
		return fmt.Errorf("the folder that it ran in: %w\nhint: if it has moved, give its new place as --dir FOLDER", err)
	}
	return os.Setenv("PWD", c.folder)
}
