package engine

import (
	"cmp"
	"slices"
)

// A packedBranch is a branch of a loop or a parallel: in a part, one to run, and
// in a report, one that ran.
type packedBranch struct {
	Index  int
	Item   Packed
	Strand *packedStrand
	Halter bool // it halted the others
}

// A backlog is a fork's source, with the branches that were drawn from it for
// parts and have not run.
type backlog struct {
	fork    *fork
	source  source // nil once it has no more
	failure *Failure
	queue   []branch // by index

	// whileRoom hands out branches only as long as the fork's own host has room.
	whileRoom bool
	idle      int // how much of the fork's width no lane holds
	// For a fork that is itself a part:
	isPart bool
	parts  int // how many more it may hand on
	handed int
	ran    []packedBranch
}

// fill draws branches until the queue holds count, or there are no more.
func (b *backlog) fill(count int) {
	for b.source != nil && len(b.queue) < count {
		var next branch
		var ok, more bool
		if ok, more, b.failure = b.source.next(&next); ok {
			b.queue = append(b.queue, next)
		}
		if !more {
			b.source = nil
		}
	}
}

func (b *backlog) next(next *branch) (ok, more bool, failure *Failure) {
	mustBegin := b.isPart && b.handed == 0
	if b.whileRoom && !mustBegin && b.fork.parent.delegator().Room() != Ample {
		return false, false, nil
	}
	if b.fill(2); len(b.queue) == 0 {
		return false, false, b.failure
	}
	b.queue[0].previous = next.previous
	*next, b.queue = b.queue[0], b.queue[1:]
	b.handed++
	return true, len(b.queue) > 0, nil
}

func (b *backlog) ended(w *worker) {
	if !b.isPart {
		return
	}
	b.ran = append(b.ran, packedBranch{
		Index: w.branch.index, Strand: new(w.packDeeds(b.fork.parent.delegator().Codec(), w.end)),
		Halter: int(b.fork.halter.Load())-1 == w.branch.index,
	})
}

// spreadWidely runs the branches here while there is room, and the rest as parts.
// A team stays here, since its members wait for one another.
func (f *fork) spreadWidely() {
	if f.step.Kind == KindTeam {
		f.spread()
		return
	}
	count := len(f.step.Branches)
	if items, ok := f.source.(*itemSource); ok {
		count = items.count
	}
	if !f.step.Fork.Concurrent {
		f.limit = 1
	}
	width := f.limit
	if count >= 0 {
		width = min(width, count)
	}
	b := &backlog{fork: f, source: f.source}
	b.spread(f.parent.delegator().Fits(count, width), width)
	// What a fork that was halted or cancelled still owes makes no call, and so
	// needs no room. The source's failure comes here too, after its last item.
	b.whileRoom = false
	f.spread()
}

func (b *backlog) spread(beginHere bool, width int) {
	f := b.fork
	if f.source, b.whileRoom = b, true; beginHere {
		f.spread()
	}
	if b.fill(1); len(b.queue) == 0 || !b.mayHandOn() {
		return
	}
	host := f.parent.delegator()
	portion := host.Portion()
	lanes := min((width+portion.Width-1)/portion.Width, portion.Lanes)
	if f.step.Fork.MaxFailures > 0 {
		lanes = 1 // only one part can keep the count
	}
	b.idle = width
	host.Fork(f.parent.path(f.step), lanes, func() Worker {
		share := min((width+lanes-1)/lanes, portion.Width, b.idle)
		b.idle -= share
		return &lane{backlog: b, worker: f.newWorker(), lanes: lanes, width: share}
	})
}

func (b *backlog) mayHandOn() bool {
	f := b.fork
	stopped := f.failure != nil || f.exhausted || f.closed || f.halter.Load() != 0
	return !stopped && !f.parent.cancelled() && (!b.isPart || b.parts > 0)
}

// A lane is a worker that runs many branches at a time, as a part.
type lane struct {
	*backlog
	worker       *worker // hands in the branches
	lanes, width int

	part     *Part
	branches []branch
	report   *Report
	lost     *Failure
	halter   bool // it halted the other lanes
}

func (l *lane) Take() (index int, more bool) {
	if l.part != nil {
		l.handIn()
	}
	f := l.fork
	portion := f.parent.delegator().Portion()
	l.fill(l.lanes * portion.Branches)
	count := min(max(len(l.queue)/l.lanes, l.width), portion.Branches, len(l.queue))
	if count == 0 || !l.mayHandOn() {
		l.idle += l.width
		return -1, false
	}
	l.branches, l.queue = l.queue[:count:count], l.queue[count:]
	l.part = &Part{Parts: portion.Parts, Width: l.width, Started: f.started, Failures: f.failures, FailFast: f.step.Fork.OnFailure == FailFast}
	l.parts--
	return l.branches[0].index, len(l.queue) > 0 || l.source != nil
}

func (l *lane) Run(host Host) {
	l.worker.forkHost = host
	delegator := host.(Delegator)
	for _, b := range l.branches {
		l.part.Branches = append(l.part.Branches, packedBranch{Index: b.index, Item: delegator.Codec().pack(b.item)})
	}
	l.report, l.lost = l.fork.parent.delegate(delegator, l.fork.step, l.part, l.haltFailFast)
}

// haltFailFast is told of a failure in the lane's part, which may go on for long.
func (l *lane) haltFailFast() {
	if l.fork.step.Fork.OnFailure == FailFast {
		l.haltOthers()
	}
	l.fork.parent.haltFailFast()
}

// haltOthers leaves it to the report to say which branch asked for that.
func (l *lane) haltOthers() {
	if l.worker.forkHost.HaltOthers() {
		l.halter = true
		l.fork.halter.Store(-1)
	}
}

// handIn gives the fork each branch that ran, and the backlog those that did not.
func (l *lane) handIn() {
	f, w := l.fork, l.worker
	if l.lost != nil {
		f.failure = l.lost
		return
	}
	for _, ran := range l.report.Branches {
		w.branch, w.end, w.tally = branch{index: ran.Index, rank: ran.Index}, ran.Strand.End, tally{}
		if w.adopt(f.parent.delegator().Codec(), ran.Strand); ran.Halter {
			if l.haltOthers(); l.halter {
				f.halter.Store(int64(ran.Index) + 1)
			}
		}
		f.started++
		f.handIn(w)
	}
	left := slices.DeleteFunc(l.branches, func(b branch) bool { return b.index < len(f.outputs) && f.outputs[b.index] != nil })
	if len(left) > 0 {
		l.queue = slices.Concat(left, l.queue)
		slices.SortFunc(l.queue, func(a, b branch) int { return cmp.Compare(a.index, b.index) })
	}
}

// runBranches runs a part of a fork. The fork that it makes only steers the
// branches: their variables, records and verdict are for the real one to gather.
func (s *strand) runBranches(step *Step, part *Part) []packedBranch {
	f := s.newFork(step, nil, 0)
	f.limit, f.started, f.failures, f.records.next = part.Width, part.Started, part.Failures, part.Branches[0].Index
	if step.Kind == KindLoop && s.run.followed() {
		f.seen = new(LoopCount)
	}
	b := &backlog{fork: f, isPart: true, parts: part.Parts}
	for _, p := range part.Branches {
		steps := step.Branches[0]
		if step.Kind == KindParallel {
			steps = step.Branches[p.Index]
		}
		b.queue = append(b.queue, branch{index: p.Index, rank: p.Index, steps: steps, item: s.delegator().Codec().unpack(p.Item)})
	}
	b.spread(true, part.Width)
	return b.ran
}
