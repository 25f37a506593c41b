package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/cmd/internal/cli"
	"github.com/starflow-lang/starflow/engine/journal"
)

type resumeFlags struct {
	runFlags
	retryFailed, force bool
	rerun, skip        []string
}

func resumeCommand() *cobra.Command {
	var r resumeFlags
	command := &cobra.Command{
		Use:   "resume RUN",
		Short: "Go on with a run that was killed, cancelled, halted or left waiting",
		Long: "Go on with a run, given by its id or as \"last\", in the folder and with the flags that it began with.\n" +
			"Tasks that finished do not run again. The task that halted the run gets fresh retries.",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeRun,
	}
	flags := command.Flags()
	command.RunE = withStore(func(store *journal.Store, args []string) error {
		var ctx context.Context
		ctx, r.access.Hurry = r.console.Interrupts()
		r.record.store = store
		return r.resume(ctx, args[0], flags)
	})
	flags.BoolVar(&r.retryFailed, "retry-failed", false, "also run the failures that were continued past, and what read their results")
	flags.BoolVar(&r.force, "force", false, "go on though the script or a loop's file has changed, or cleanup has run")
	flags.StringArrayVar(&r.rerun, "rerun", nil, "run the task at `PATH` again; may be repeated")
	flags.StringArrayVar(&r.skip, "skip", nil, "take the task at `PATH` as done by hand; may be repeated")
	r.addLastingFlags(flags)
	r.console.AddFlags(flags)
	r.detach.addFlag(flags)
	return command
}

func (r *resumeFlags) resume(ctx context.Context, id string, flags *pflag.FlagSet) error {
	store := r.record.store
	run, err := store.Get(id)
	if err == nil {
		err = run.CheckResumable()
	}
	if err != nil {
		return err
	}
	if r.detach.isParent() {
		return r.detach.start(ctx, store, run.ID, r.console.JSON)
	}
	file, err := restoreCommand(store, run.ID, flags)
	if err != nil {
		return fmt.Errorf("cannot resume run %s: %w", run.ID, err)
	}
	ctx, options, done, err := r.open(ctx)
	if err != nil {
		return err
	}
	defer done()
	prog, err := r.access.Compile(file, slices.Insert(options, 0, starflow.Option(starflow.OnStart(func(started starflow.RunInfo) error {
		if started.ByScript {
			return fmt.Errorf("cannot resume run %s: %s would start another run as it loads: remove the call of start()", run.ID, file)
		}
		return nil
	})))...)
	if err != nil && ctx.Err() != nil {
		return r.console.Fail(cli.ExitCancelled, err)
	} else if err != nil {
		return err
	}
	defer prog.Close()
	how := []starflow.RunOption{starflow.Resume(run.ID), starflow.Rerun(r.rerun...), starflow.Skip(r.skip...)}
	if r.retryFailed {
		how = append(how, starflow.RetryFailed())
	}
	if r.force {
		how = append(how, starflow.Force())
	}
	result, err := prog.Run(ctx, how...)
	if cutOff, ok := errors.AsType[*journal.CutOffError](err); ok {
		return fmt.Errorf("%w\n  %s\n  %s", err, r.command(run.ID, slices.Concat(r.rerun, cutOff.Paths), r.skip), r.command(run.ID, r.rerun, slices.Concat(r.skip, cutOff.Paths)))
	} else if errors.Is(err, starflow.ErrRefused) {
		return err
	}
	return r.finish(result, true)
}

// command returns this resume's command line with other paths.
func (r *resumeFlags) command(id string, rerun, skip []string) string {
	words := []string{"starflow resume", id}
	if r.retryFailed {
		words = append(words, "--retry-failed")
	}
	if r.force {
		words = append(words, "--force")
	}
	for _, path := range rerun {
		words = append(words, "--rerun", cli.ShellWord(path))
	}
	for _, path := range skip {
		words = append(words, "--skip", cli.ShellWord(path))
	}
	return strings.Join(words, " ")
}

// restoreCommand enters the run's folder, sets the flags that it began with
// unless they are given anew, and returns its script.
func restoreCommand(store *journal.Store, id string, flags *pflag.FlagSet) (file string, err error) {
	notes, err := store.Notes(id, os.LookupEnv)
	if err != nil {
		return "", err
	}
	var began []string
	if notes[noteScript] == "" || json.Unmarshal([]byte(notes[noteFlags]), &began) != nil {
		return "", errors.New("a Go program began it, and only that program knows what to grant it")
	}
	givenAnew := map[string]bool{}
	flags.Visit(func(flag *pflag.Flag) { givenAnew[flag.Name] = true })
	sandboxed := false
	for _, flag := range began {
		name, text, _ := strings.Cut(flag, "=")
		name, byVariable := strings.CutPrefix(name, "$")
		if variable := text; byVariable && !givenAnew[name] {
			if variable == "" {
				return "", errors.New("its webhook's URL is not stored, since it may hold a credential: " +
					"give --webhook URL again, or --webhook none to post nothing")
			}
			if text = os.Getenv(variable); text == "" {
				return "", fmt.Errorf("its --%s came from the environment variable %s, which is not set: set it, or give --%[1]s", name, variable)
			}
		}
		if name == "sandbox" {
			sandboxed, _ = strconv.ParseBool(text)
		}
		if !givenAnew[name] {
			if err := flags.Set(name, text); err != nil {
				return "", fmt.Errorf("a flag that it began with: %w", err)
			}
		}
	}
	if still, _ := flags.GetBool("sandbox"); sandboxed && !still {
		return "", errors.New("it began with --sandbox, and cannot be granted more than it had")
	}
	if err := os.Chdir(notes[noteFolder]); err != nil {
		return "", fmt.Errorf("the folder that it ran in: %w", err)
	}
	return notes[noteScript], os.Setenv("PWD", notes[noteFolder])
}
