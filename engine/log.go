package engine

import (
	"iter"
	"maps"
	"slices"

	"go.starlark.net/starlark"
)

// A LogEntry is a [Record], or the error of a pattern.
type LogEntry struct {
	Record
	Original  bool // its failure belongs in Result.Errors
	FaultOnly bool // it is a pattern's own error, and no record
}

// IsUsual reports whether e is of a task that completed at its first attempt and spent no tokens.
func (e *LogEntry) IsUsual() bool {
	return e.Status == Completed && e.Failure == nil && e.Retries == 0 && e.Usage.IsZero()
}

// A Log is a list of entries that grows without being copied. Its zero value is empty.
type Log struct {
	full      [][]cell
	tail      []cell
	chunkSize int // of the last chunk made
}

// A cell holds a usual entry in 32 bytes, since a run may have millions of them.
// For any other entry, its output is a *wholeEntry.
type cell struct {
	output starlark.Value
	outer  *Indexes
	index  uint32
	step   int32
}

type wholeEntry struct {
	starlark.NoneType // so that a cell can hold it
	entry             LogEntry
}

// Add appends an entry.
func (l *Log) Add(entry LogEntry) {
	if entry.IsUsual() {
		l.addUsual(entry.Path, entry.Output)
	} else {
		l.addCell(cell{output: &wholeEntry{entry: entry}})
	}
}

func (l *Log) addUsual(at Path, output starlark.Value) {
	l.addCell(cell{output: output, outer: at.Outer, index: uint32(at.Index), step: int32(at.Step.ID)})
}

func (l *Log) addCell(c cell) {
	if len(l.tail) == cap(l.tail) {
		l.grow()
	}
	l.tail = append(l.tail, c)
}

func (l *Log) grow() {
	const largestChunk = 1023 // just under 32 KB
	if len(l.tail) > 0 {
		l.full = append(l.full, l.tail)
	}
	l.chunkSize = min(max(2*l.chunkSize, 1), largestChunk)
	l.tail = make([]cell, 0, l.chunkSize)
}

// absorb moves the entries of from, which can then be used again, to the end of l.
func (l *Log) absorb(from *Log) {
	if len(from.full) > 0 {
		l.full = append(l.full, l.tail)
		l.full = append(l.full, from.full...)
		l.tail = l.tail[len(l.tail):]
		from.full = nil
	}
	for _, c := range from.tail {
		l.addCell(c)
	}
	from.tail = from.tail[:0]
}

// All yields the entries of a run of plan. Each is valid until the next.
func (l *Log) All(plan *Plan) iter.Seq[*LogEntry] {
	return func(yield func(*LogEntry) bool) {
		var usual LogEntry
		for _, chunk := range append(slices.Clip(l.full), l.tail) {
			for _, c := range chunk {
				entry := &usual
				if whole, ok := c.output.(*wholeEntry); ok {
					entry = &whole.entry
				} else {
					usual.Path = Path{plan.Steps[c.step], Indexes{Outer: c.outer, Index: int(c.index)}}
					usual.Output = c.output
				}
				if !yield(entry) {
					return
				}
			}
		}
	}
}

// A sorter puts the records of a fork's branches in index order, whichever ends first.
type sorter struct {
	next  int              // the branch whose records are due
	early map[int]*stretch // by their first branch
}

// A stretch is the records of consecutive branches that ended before an earlier one.
type stretch struct {
	log  Log
	next int // the branch after them, or -1 once they have been passed on
}

// pass moves a branch's records from its worker's log to sorted, now or when they
// are due. open is the stretch that it last returned for that worker.
func (s *sorter) pass(index int, from, sorted *Log, open *stretch) *stretch {
	if index != s.next {
		return s.hold(index, from, open)
	}
	sorted.absorb(from)
	s.next++
	for len(s.early) > 0 && s.early[s.next] != nil {
		due := s.early[s.next]
		delete(s.early, s.next)
		sorted.absorb(&due.log)
		s.next = due.next
		due.next = -1
	}
	return nil
}

// hold keeps the records of a branch that are not due yet.
func (s *sorter) hold(index int, from *Log, open *stretch) *stretch {
	if s.early == nil {
		s.early = map[int]*stretch{}
	}
	if open == nil || open.next != index {
		open = new(stretch)
		s.early[index] = open
	}
	open.log.absorb(from)
	open.next = index + 1
	return open
}

// flush passes on the records that follow a branch which never ran.
func (s *sorter) flush(sorted *Log) {
	if len(s.early) == 0 {
		return
	}
	for _, first := range slices.Sorted(maps.Keys(s.early)) {
		sorted.absorb(&s.early[first].log)
	}
}
