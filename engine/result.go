package engine

import (
	"iter"
	"slices"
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
	// History lists every attempt, if the workflow asked for that.
	History []Attempt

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
		var plain Record
		for e := range r.log.all() {
			record := &plain
			if e.detail == nil {
				plain.Path, plain.Output = e.path, e.output
			} else if record = &e.detail.Record; e.detail.faultOnly {
				continue
			}
			if !yield(record) {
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

// An entry is a record, kept small for the usual task: one that completed at
// its first attempt and spent no tokens.
type entry struct {
	path   Path
	output starlark.Value
	detail *detail
}

type detail struct {
	Record
	original  bool // the failure belongs in Result.Errors
	faultOnly bool // a pattern's own error, which is no record
}

// A log is a list of entries that grows without being copied.
type log struct {
	full [][]entry
	tail []entry
	room int // the size of the last chunk made
}

func (l *log) add(e entry) {
	if len(l.tail) == cap(l.tail) {
		l.grow()
	}
	l.tail = append(l.tail, e)
}

func (l *log) grow() {
	const largestChunk = 512
	if len(l.tail) > 0 {
		l.full = append(l.full, l.tail)
	}
	l.room = min(max(2*l.room, 2), largestChunk)
	l.tail = make([]entry, 0, l.room)
}

// take empties the log, and returns what it held.
func (l *log) take() []entry {
	entries := l.tail
	if len(l.full) > 0 {
		entries = slices.Concat(append(l.full, l.tail)...)
	}
	l.full, l.tail = nil, l.tail[len(l.tail):]
	return entries
}

func (l *log) all() iter.Seq[*entry] {
	return func(yield func(*entry) bool) {
		for _, chunk := range append(slices.Clip(l.full), l.tail) {
			for i := range chunk {
				if !yield(&chunk[i]) {
					return
				}
			}
		}
	}
}
