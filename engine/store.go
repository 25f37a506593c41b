package engine

import (
	"time"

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
