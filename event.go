package starflow

import (
	"sync"
	"time"

	"github.com/starflow-lang/starflow/builtins"
	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/lang/value"
)

// EventKind says what an [Event] reports.
type EventKind = engine.EventKind

const (
	// TaskStarted comes before a task's first attempt.
	TaskStarted = engine.TaskStarted
	// TaskRetrying follows a failed Attempt. The next comes after Wait.
	TaskRetrying = engine.TaskRetrying
	// TaskOutput carries, as Text, a line that a task's command wrote.
	TaskOutput = engine.TaskOutput
	// TaskEnded comes for each task reached, also one that never started.
	TaskEnded = engine.TaskEnded
	// LoopStarted gives the number of items as Count, or -1 if that is not known.
	LoopStarted = engine.LoopStarted
	// IterationEnded gives the iteration's index as Count.
	IterationEnded = engine.IterationEnded
	// LoopEnded gives the number of iterations started as Count.
	LoopEnded = engine.LoopEnded
	// HookFailed reports the error of the hook named by Text. The run goes on.
	HookFailed = engine.HookFailed
)

// An Event is something that happened in a run. It may be kept. Its methods
// compute what they return, with secrets masked.
type Event struct {
	Kind    EventKind
	RunID   string
	Attempt int
	Count   int
	Wait    time.Duration

	runtime *builtins.Runtime
	raw     engine.Event
}

// Step returns the name of the task or pattern.
func (e Event) Step() string { return e.raw.Path.Step.Name }

// Path returns where the step is in the run, such as "regions[2]/scan".
func (e Event) Path() string { return e.raw.Path.String() }

// Place returns the path without its indexes, such as "regions/scan", which all
// the iterations of a loop share.
func (e Event) Place() string { return e.raw.Path.Step.Place() }

// Repeated reports whether the step lies inside a loop or a repeat.
func (e Event) Repeated() bool { return e.raw.Path.Outer != nil }

// Replayed reports whether a task that completed did so on record, before a resume.
func (e Event) Replayed() bool { return e.raw.Replayed }

// MaxAttempts returns how many attempts a task may have, or 0 for a pattern.
func (e Event) MaxAttempts() int {
	if task := e.raw.Path.Step.Task; task != nil {
		return task.MaxRetries + 1
	}
	return 0
}

// LoopCount counts a loop's iterations that have ended, and those that failed.
type LoopCount = engine.LoopCount

// Loop returns, for LoopStarted and LoopEnded, the loop's counters, which rise as it runs.
func (e Event) Loop() *LoopCount { return e.raw.Loop }

// Status returns how a task, an iteration or a loop ended. A loop has failed
// only if it halts the workflow.
func (e Event) Status() Status { return Status(e.raw.Status.String()) }

// Usage returns the tokens that a task which has ended spent.
func (e Event) Usage() Usage { return e.raw.Usage }

// Text returns the line of a TaskOutput, or the hook of a HookFailed.
func (e Event) Text() string { return e.runtime.World.Secrets.Mask(e.raw.Text) }

// Output returns the output of a task that has ended.
func (e Event) Output() any {
	if e.raw.Output == nil {
		return nil
	}
	return value.ToGo(e.runtime.World.Secrets.MaskValue(e.raw.Output))
}

// Failure returns what went wrong, or nil.
func (e Event) Failure() *StepError {
	if e.raw.Failure == nil {
		return nil
	}
	return newStepError(e.runtime, engine.Fault{Path: e.raw.Path, Failure: e.raw.Failure})
}

// observer returns what gives a run's events to observers one at a time, or nil.
func (p *Program) observer(runID string, observers []func(Event)) func(*engine.Event) {
	if len(observers) == 0 {
		return nil
	}
	var mu sync.Mutex
	return func(e *engine.Event) {
		mu.Lock()
		defer mu.Unlock()
		for _, observe := range observers {
			observe(Event{Kind: e.Kind, RunID: runID, Attempt: e.Attempt, Count: e.Count, Wait: e.Wait, runtime: p.runtime, raw: *e})
		}
	}
}
