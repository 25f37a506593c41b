package engine

import (
	"iter"
	"slices"

	"go.starlark.net/starlark"
)

// An entry is a record, kept small for the usual task: one that completed at
// its first attempt and spent no tokens. Any other holds a *detail as its output.
type entry struct {
	output starlark.Value
	outer  *Indexes
	index  uint32
	step   int32
}

type detail struct {
	starlark.NoneType // so that an entry can hold it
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

func (l *log) addUsual(at Path, output starlark.Value) {
	l.add(entry{output, at.Outer, uint32(at.Index), int32(at.Step.ID)})
}

func (l *log) addDetail(d *detail) { l.add(entry{output: d}) }

func (l *log) add(e entry) {
	if len(l.tail) == cap(l.tail) {
		l.grow()
	}
	l.tail = append(l.tail, e)
}

func (l *log) grow() {
	const largestChunk = 1023 // with the allocator's header, it fills a size class
	if len(l.tail) > 0 {
		l.full = append(l.full, l.tail)
	}
	l.room = min(max(2*l.room, 1), largestChunk)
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

// all yields the records of a run of plan. Each is valid until the next.
func (l *log) all(plan *Plan) iter.Seq[*detail] {
	return func(yield func(*detail) bool) {
		var usual detail
		for _, chunk := range append(slices.Clip(l.full), l.tail) {
			for _, e := range chunk {
				d, detailed := e.output.(*detail)
				if !detailed {
					d, usual.Path, usual.Output = &usual, Path{plan.Steps[e.step], Indexes{e.outer, int(e.index)}}, e.output
				}
				if !yield(d) {
					return
				}
			}
		}
	}
}
