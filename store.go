package starflow

import (
	"maps"
	"slices"

	"github.com/starflow-lang/starflow/engine"
)

// A Store records runs. Package engine/journal has one.
type Store = engine.Store

// WithStore records the run, so that [Resume] can go on with it after a crash,
// a cancellation, a failure or a wait. A nil store records nothing.
func WithStore(store Store) RunOption { return func(c *runConfig) { c.Store = store } }

// Note keeps a text of the host's own with a recorded run. On a resume, it replaces the one with its key.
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
// that it had. It ends as a fresh run would, and runs only the tasks that had not
// finished, or whose code or inputs have changed. The task that halted the run
// gets fresh retries.
//
// The run is refused if another process holds it. If it needs one of the options
// below, the error wraps a *journal.ChoiceError that says which. It may find that
// out only midway, and then ends as [Waiting].
//
// The script's top level gets its listings and times from the record. Give Resume
// to [Compile] to keep it from running a second time for that.
func Resume(runID string) RunOption {
	return func(c *runConfig) {
		c.Resumes = true
		c.ResumeID = runID
	}
}

// Cancel goes on with a run only to cancel it: from its recorded sources, it
// undoes what the run has done, and cleans up. It is for a run that no process
// holds, such as one that waits or was killed. If the top level now gives those
// steps other values, it needs [Force].
func Cancel(runID string) RunOption {
	return func(c *runConfig) {
		Resume(runID)(c)
		c.Resumption.Cancel = true
	}
}

// RetryFailed has [Resume] also run the failures that were continued past.
func RetryFailed() RunOption { return func(c *runConfig) { c.Resumption.RetryFailed = true } }

// Force has [Resume] go on though the script or its data has changed, or cleanup has run.
func Force() RunOption { return func(c *runConfig) { c.Resumption.Force = true } }

// AsStarted has [Resume] use the run's recorded script, modules, default model and loops' items.
func AsStarted() RunOption { return func(c *runConfig) { c.Resumption.AsStarted = true } }

// Rerun has [Resume] run the tasks at these paths again. Here and in [Keep] and
// [Skip], a path may be a task's bare name, or have "*" for an index.
func Rerun(paths ...string) RunOption {
	return func(c *runConfig) { c.Resumption.Rerun = slices.Concat(c.Resumption.Rerun, paths) }
}

// Keep has [Resume] keep the results of the tasks at these paths, though they
// were edited or are in doubt.
func Keep(paths ...string) RunOption {
	return func(c *runConfig) { c.Resumption.Keep = slices.Concat(c.Resumption.Keep, paths) }
}

// Skip has [Resume] take the tasks at these paths as done by hand, with the output None.
func Skip(paths ...string) RunOption {
	return func(c *runConfig) { c.Resumption.Skip = slices.Concat(c.Resumption.Skip, paths) }
}

// Recorded compiles the recorded sources of a run, with the grants that options give.
// The program's Run or Start then goes on with that run, as under [Resume] and [AsStarted].
func Recorded(store Store, runID string, options ...Option) (*Program, error) {
	return Compile("", "", slices.Concat([]Option{WithStore(store), Resume(runID), AsStarted()}, options)...)
}

// Owner says who goes on with a new run when it is due. The command line's runs have the owner "".
func Owner(name string) RunOption { return func(c *runConfig) { c.Owner = name } }

// Once starts a workflow only once for a key, as long as the store has that run.
// The scope tells the script from others that use the store, as its full path would.
// A second start is refused with a *journal.DuplicateError, which names the first run.
func Once(scope, key string) RunOption {
	return func(c *runConfig) {
		c.KeyScope = scope
		c.Key = key
	}
}
