package engine

import "go.starlark.net/starlark"

// A Delegator is a host that can take only so many calls, as it keeps a history
// of them. When it runs short, the walker hands the rest of a series or a fork,
// a [Part] at a time, to [Plan.RunPart] on other hosts. It goes on from their
// reports as if it had run those steps itself.
//
// With [Options.Delegates], every host of the run must be a Delegator. Its strands
// take turns: only one runs at a time.
type Delegator interface {
	Host
	// Room says how much more the host can take.
	Room() Room
	// Fits reports whether the host suits a fork of so many branches (-1 if that
	// is not known), of which width run at once.
	Fits(branches, width int) bool
	// Portion says how large the next part should be.
	Portion() Portion
	// Delegate runs a part on another host, within this strand's cancellation. It
	// calls halt when that host's HaltOthers is called. A part that was cancelled
	// before it began has an empty report.
	Delegate(part *Part, halt func()) (*Report, *Failure)
}

// Room is how much more a [Delegator] can take.
type Room uint8

const (
	// Ample room is enough for anything.
	Ample Room = iota
	// Scarce room is for finishing the branches and rounds that have begun.
	Scarce
	// NoRoom is only for finishing the tasks that have begun.
	NoRoom
)

// A Portion is the size of a part.
type Portion struct {
	Branches int // the most branches of a fork, or undos
	Width    int // the most branches that run at once
	Lanes    int // the most parts of one fork that run at once
	Parts    int // how many parts of its own it may delegate, before it reports
}

// A Part is work for another host, with the state of the strand that reached it.
// It is one of these, and its Path is that of the step in brackets:
//
//   - with IsSequence, the rest of a sequence (the first step to run);
//   - with Branches, some branches of a fork (the fork);
//   - with Undos, some undos (their workflow);
//   - with none of those, the rest of a repeat (the repeat).
type Part struct {
	Path       Path
	IsSequence bool
	From       int // the index of the first step or round
	Undos      []Undoable
	Branches   []PartBranch
	Parts      int // see Portion

	// These say how many of a fork's branches run at once, have started, and have failed.
	Width, Started, Failures int

	Variables Variables
	Standing  Standing
	Exhausted bool
	Tasks     int64 // how many count against the run's limit so far
	FailFast  bool  // it lies in a fail_fast fork, or is some of one
}

// A PartBranch is a branch of a loop or a parallel that has yet to run.
type PartBranch struct {
	Index int
	Item  starlark.Value // nil for a parallel
}

// A Report is what came of a [Part], which may have stopped short.
type Report struct {
	// These are for a series: how many units ran, whether they ended it, and what they did.
	Ran      int
	Over     bool
	Progress Progress
	// Branches is for a fork. It holds those that ran, in the order in which they ended.
	Branches []EndedBranch

	Undoable   []Undoable
	Reads      []string // the variables from outside the part that it read
	Tasks      int64    // how many it charged to the run's limit
	History    []Attempt
	FailedFast bool // it must cancel the other branches of the fail_fast forks around it
}

// An EndedBranch is a branch that ran in a part.
type EndedBranch struct {
	Index    int
	Progress Progress
	Halter   bool // it halted the others
}

// Progress is all that one strand did in a part.
type Progress struct {
	Standing
	Tally
	End     End
	Changes []Change
	Log     Log
}

// A Change is a variable that a strand set, or read from outside itself, or both.
type Change struct {
	Name      string
	Value     starlark.Value // nil if it was only read
	Automatic bool           // the engine named it
	Read      bool
}
