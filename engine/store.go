package engine

import (
	"iter"
	"time"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/lang/value"
)

// A Store records runs, so that they can be resumed. The error of each method
// says why the run cannot begin.
type Store interface {
	// Begin starts to record a new run.
	Begin(*Setup) (Recording, error)
	// Recall returns what a recorded run was asked to do.
	Recall(run string, secrets SecretSource) (*Request, error)
	// Resume takes hold of the run that setup names, and gives its options the
	// values that the script's top level had when the run began.
	Resume(*Setup, Resumption) (Recording, error)
}

// A SharedStore is a [Store] that the process of an isolated run can open too.
type SharedStore interface {
	Store
	// Address is all that the other process needs to open it.
	Address() []byte
	// Supervise keeps a run from showing as interrupted until release is called,
	// so that it does not between the death of its process and Abandon.
	Supervise(runID string) (release func())
	// Abandon records how a run ended whose process could not.
	Abandon(*Result) error
	// PackError returns what of err is the store's own, or nil, and UnpackError
	// gives that back, for [errors.Is] and [errors.As].
	PackError(err error) []byte
	UnpackError([]byte) error
	Close() error
}

// A Recording is one process's hold on a run.
type Recording interface {
	// Host returns a host that records what inner does, and replays what was recorded before.
	Host(inner Host) Host
	// Spent returns the tokens that the run spent before this hold.
	Spent() Usage
	// End adds to the result the tokens of attempts that a resume made void, records
	// it, and lets go of the run. Its error says that some of it could not be recorded.
	End(*Result) error
}

// A Request is what a run was asked to do.
type Request struct {
	RunID     string
	Flow      string // as the caller chose it; "" for the default
	Variables []value.Entry
}

// A SecretSource lets a store keep secrets as references.
type SecretSource struct {
	Known *value.Secrets
	// LookupEnv reads a secret again. It may be nil.
	LookupEnv func(name string) (string, bool)
}

// Setup is a run that is about to begin.
type Setup struct {
	Plan     *Plan
	Options  *Options
	Flow     string
	ByScript bool
	// Sources are the script, and then the modules that it loaded.
	Sources []Source
	// Notes are the host's own, kept with a new run.
	Notes   map[string]string
	Secrets SecretSource
	// Digest returns what [Stream.Digest] would for a source.
	Digest func(source string) (string, error)
	// Cancel cancels the run, when another process asks for that.
	Cancel func()
}

// A Source is the text of a script or of a module.
type Source struct {
	Name string
	Text []byte
}

// Resumption is what may happen on a resume beyond going on.
type Resumption struct {
	RetryFailed bool     // run again the failures that were continued past
	Force       bool     // go on though a source has changed, or cleanup has run
	Rerun       []string // the paths of tasks to run again
	Skip        []string // the paths of tasks that were done by hand
}

// An Answer settles an approval.
type Answer struct {
	Question string    `json:"-"` // the message that was answered
	Approved bool      `json:"approved"`
	By       string    `json:"by"`
	At       time.Time `json:"at"`
	Comment  string    `json:"comment,omitempty"`
}

// Constant returns the value that the script gave as s's items or condition
// while it built the graph, or nil.
func (s *Step) Constant() starlark.Value {
	code := s.Subject
	if s.Kind == KindTask {
		code = s.Task.ShouldRun
	}
	if e, ok := code.(*Expr); ok && e.traits.Kind == CodeConstant {
		v, _ := e.eval(nil)
		return v
	}
	return nil
}

// Failures yields each of r.Errors, and whether it halts the run, or would have
// but for a cancellation. The others were continued past.
func (r *Result) Failures() iter.Seq2[Fault, bool] {
	failed := map[string]map[int]bool{} // the failed iterations of each loop that has max_failures
	for _, fault := range r.Errors {
		for fork, index := range fault.Path.forks() {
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
		for fork := range fault.Path.forks() {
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

// Parent returns the visit that p is part of. p must not be the outermost workflow's.
func (p Path) Parent() Path {
	if p.Step = p.Step.Parent; p.Step.Kind == KindLoop || p.Step.Kind == KindRepeat {
		p.Indexes = *p.Outer
	}
	return p
}

// forks yields the forks that enclose p, innermost first, each with p's
// iteration if it is a loop.
func (p Path) forks() iter.Seq2[Path, int] {
	return func(yield func(Path, int) bool) {
		for p.Step.Parent != nil {
			index := p.Index
			if p = p.Parent(); p.Step.Fork != nil && !yield(p, index) {
				return
			}
		}
	}
}
