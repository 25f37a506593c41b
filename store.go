package starflow

import (
	"context"
	"maps"
	"slices"

	"github.com/starflow-lang/starflow/engine"
)

// A Store records runs. Package engine/journal has one.
type Store = engine.Store

// WithStore records the run, so that [Resume] can go on with it after a crash,
// a cancellation, a failure or an approval. A nil store records nothing.
func WithStore(store Store) RunOption { return func(c *runConfig) { c.Store = store } }

// Note keeps a text of the host's own with a recorded run.
func Note(key, text string) RunOption {
	return func(c *runConfig) {
		notes := make(map[string]string, len(c.Notes)+1)
		maps.Copy(notes, c.Notes)
		notes[key] = text
		c.Notes = notes
	}
}

// OnRecorded has f called once the store has the run, so that other processes
// can find it, and before its first step.
func OnRecorded(f func(runID string)) RunOption {
	return func(c *runConfig) { c.OnRecorded = with(c.OnRecorded, f) }
}

// Resume goes on with a run of the store, with the workflow and the variables
// that it had. Tasks that finished do not run again, and the task that halted
// the run gets fresh retries.
//
// The run is refused if another process holds it, if a source has changed or
// cleanup has run (see [Force]), or if a task that allows no retries was cut
// off (see [Rerun] and [Skip]).
func Resume(runID string) RunOption {
	return func(c *runConfig) {
		c.Resumes = true
		c.ResumeID = runID
	}
}

// RetryFailed has [Resume] also run the failures that were continued past, and
// then each task that read a value which has changed as a result.
func RetryFailed() RunOption { return func(c *runConfig) { c.Resumption.RetryFailed = true } }

// Force has [Resume] go on though the script, a module or a loop's file has
// changed, or cleanup has run. Tasks at the same path keep their results.
func Force() RunOption { return func(c *runConfig) { c.Resumption.Force = true } }

// Rerun has [Resume] run the tasks at these paths again.
func Rerun(paths ...string) RunOption {
	return func(c *runConfig) { c.Resumption.Rerun = slices.Concat(c.Resumption.Rerun, paths) }
}

// Skip has [Resume] take the tasks at these paths as done by hand, with the output None.
func Skip(paths ...string) RunOption {
	return func(c *runConfig) { c.Resumption.Skip = slices.Concat(c.Resumption.Skip, paths) }
}

// A Question is an approval that a run has reached. Secrets are masked in it.
type Question struct {
	RunID, Path, Message string
}

// An Answer settles an approval.
type Answer = engine.Answer

// Ask has ask answer each approval that the run reaches. It may be called from
// many goroutines at once, and should return when ctx ends. With a nil answer,
// as without Ask, the run ends as [Waiting].
func Ask(ask func(ctx context.Context, question Question) (*Answer, error)) RunOption {
	if ask == nil {
		return func(c *runConfig) { c.Ask = nil }
	}
	asker := func(ctx context.Context, runID, path, message string) (*Answer, error) {
		return ask(ctx, Question{RunID: runID, Path: path, Message: message})
	}
	return func(c *runConfig) { c.Ask = asker }
}

// Keep has [Resume] keep the results of the tasks at these paths, though they
// were edited or are in doubt.
func Keep(paths ...string) RunOption {
	return func(c *runConfig) { c.Resumption.Keep = slices.Concat(c.Resumption.Keep, paths) }
}
