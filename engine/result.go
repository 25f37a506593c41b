package engine

import (
	"iter"
	"strconv"
	"time"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/lang/value"
)

// Status is how a run or a task ended. Only a task can be Skipped.
type Status uint8

// The statuses.
const (
	Completed Status = iota
	Failed
	Cancelled
	Waiting
	Skipped
)

func (s Status) String() string {
	return [...]string{"completed", "failed", "cancelled", "waiting", "skipped"}[s]
}

// A Fault is a failure at a place in a run.
type Fault struct {
	Path    Path
	Failure *Failure
}

// Result is what a run came to. Its text is not masked.
type Result struct {
	RunID  string
	Status Status
	Output starlark.Value
	Errors []Fault // each original failure once, in graph order
	Halt   *Fault  // the failure that halted the run, if one did
	Reason string  // why the run did not reach its end, or ""
	Usage  Usage
	Undone int // how many tasks were undone
	// History lists every attempt, if the workflow asked for that.
	History []Attempt

	plan      *Plan
	log       log
	variables *scope
}

// An Attempt is one try at a task's body.
type Attempt struct {
	Path    Path
	Number  int
	Began   time.Time
	Output  starlark.Value // nil if the body gave none
	Failure *Failure
}

// A Record is how a task ended, or that a route was skipped or an iteration failed.
type Record struct {
	Path    Path
	Status  Status
	Output  starlark.Value
	Failure *Failure
	Retries int
	Usage   Usage

	iteration int // 1 + the index, for an iteration's record
}

// Name returns the step's name, or loop_<index> for an iteration.
func (r *Record) Name() string {
	if r.iteration > 0 {
		return "loop_" + strconv.Itoa(r.iteration-1)
	}
	return r.Path.Step.Name
}

// PathText returns the record's path, which is unique in the run.
func (r *Record) PathText() string {
	if r.iteration > 0 {
		return string(appendIndex(r.Path.AppendTo(nil), r.iteration-1))
	}
	return r.Path.String()
}

// Records yields the run's records in graph order. Each is valid until the next.
func (r *Result) Records() iter.Seq[*Record] {
	return func(yield func(*Record) bool) {
		for d := range r.log.all(r.plan) {
			if !d.faultOnly && !yield(&d.Record) {
				return
			}
		}
	}
}

// Variables returns the final variables. It fails if one is too large to build.
func (r *Result) Variables() ([]value.Entry, error) {
	names := r.variables.visible(nil)
	entries := make([]value.Entry, len(names))
	for i, name := range names {
		v, err := force(r.variables.get(name))
		if err != nil {
			return nil, err
		}
		entries[i] = value.Entry{Key: name, Value: v}
	}
	return entries, nil
}

// CleanedUpUnfinished reports whether cleanup has run around work that failed or was cancelled.
func (r *Result) CleanedUpUnfinished() bool {
	cleaned, unfinished := map[*Step]bool{}, map[*Step]bool{}
	for _, fault := range r.Errors {
		unfinished[fault.Path.Step] = true
	}
	for record := range r.Records() {
		for step := record.Path.Step; step != nil; step = step.Flow {
			if step.Cleanup {
				cleaned[step.Flow] = true
			}
		}
		if record.Status == Cancelled {
			unfinished[record.Path.Step] = true
		}
	}
	for step := range unfinished {
		for needed := true; step != nil; needed, step = !step.Cleanup, step.Flow {
			if needed && cleaned[step] {
				return true
			}
		}
	}
	return false
}

// Failures yields each of r.Errors, and whether it halts the run, or would have
// but for a cancellation. The others were continued past.
func (r *Result) Failures() iter.Seq2[Fault, bool] {
	failed := map[string]map[int]bool{} // the failed iterations of each loop that has max_failures
	for _, fault := range r.Errors {
		for fork, index := range fault.Path.Forks() {
			if fork.Step.Fork.MaxFailures > 0 {
				at := fork.String()
				if failed[at] == nil {
					failed[at] = map[int]bool{}
				}
				failed[at][index] = true
			}
		}
	}
	halts := func(fault Fault) bool {
		for fork := range fault.Path.Forks() {
			policy := fork.Step.Fork
			if policy.OnFailure == FailAll || policy.OnFailure == FailFast || policy.MaxFailures > 0 && len(failed[fork.String()]) >= policy.MaxFailures {
				return true
			}
		}
		step := fault.Path.Step
		return step.Kind != KindTask || !step.Task.Continue || fault.Failure.Kind == Exhausted
	}
	return func(yield func(Fault, bool) bool) {
		for _, fault := range r.Errors {
			if !yield(fault, halts(fault)) {
				return
			}
		}
	}
}
