package engine

import (
	"iter"
	"maps"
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

// absorb moves the entries of from, which can then be used again, to the end of l.
func (l *log) absorb(from *log) {
	if len(from.full) > 0 {
		l.full = append(append(l.full, l.tail), from.full...)
		l.tail, from.full = l.tail[len(l.tail):], nil
	}
	for _, e := range from.tail {
		l.add(e)
	}
	from.tail = from.tail[:0]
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

// A sorter puts the records of a fork's branches in index order, whichever ends first.
type sorter struct {
	next  int              // the branch whose records are due
	early map[int]*stretch // by their first branch
}

// A stretch is the records of consecutive branches that ended before an earlier one.
type stretch struct {
	log
	next int // the branch after them, or -1 once they have been passed on
}

// pass moves a branch's records from its worker's log to sorted, now or when they
// are due. open is the stretch that it last returned for that worker.
func (s *sorter) pass(index int, from, sorted *log, open *stretch) *stretch {
	if index != s.next {
		if open == nil || open.next != index {
			if open = new(stretch); s.early == nil {
				s.early = map[int]*stretch{}
			}
			s.early[index] = open
		}
		open.absorb(from)
		open.next = index + 1
		return open
	}
	sorted.absorb(from)
	for s.next++; len(s.early) > 0 && s.early[s.next] != nil; {
		due := s.early[s.next]
		delete(s.early, s.next)
		sorted.absorb(&due.log)
		s.next, due.next = due.next, -1
	}
	return nil
}

// flush passes on the records that follow a branch which never ran.
func (s *sorter) flush(sorted *log) {
	if len(s.early) > 0 {
		for _, first := range slices.Sorted(maps.Keys(s.early)) {
			sorted.absorb(&s.early[first].log)
		}
	}
}
