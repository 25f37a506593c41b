package engine

import (
	"cmp"
	"slices"
)

// A backlog stands between a fork and its source. It holds the branches that
// have been drawn from the source for parts, and have not run.
type backlog struct {
	fork    *fork
	source  source   // nil once it has no more
	failure *Failure // of the source
	queue   []branch // by index

	// needsRoom hands out branches only as long as the fork's own host has room.
	needsRoom bool
	idleWidth int // how much of the fork's width no lane holds

	// These are for a fork that is itself a part.
	quota *quota
	ran   []EndedBranch
}

// fill draws branches until the queue holds count, or there are no more.
func (b *backlog) fill(count int) {
	for b.source != nil && len(b.queue) < count {
		var next branch
		ok, more, failure := b.source.next(&next)
		b.failure = failure
		if ok {
			b.queue = append(b.queue, next)
		}
		if !more {
			b.source = nil
		}
	}
}

func (b *backlog) next(next *branch) (ok, more bool, failure *Failure) {
	if b.needsRoom && !b.quota.mustBegin() && b.fork.parent.delegator().Room() != Ample {
		return false, false, nil
	}
	b.fill(2) // The second says whether there are more.
	if len(b.queue) == 0 {
		return false, false, b.failure
	}
	previous := next.previous
	*next = b.queue[0]
	next.previous = previous
	b.queue = b.queue[1:]
	b.quota.noteBegun()
	return true, len(b.queue) > 0, nil
}

func (b *backlog) ended(w *worker) {
	if b.quota == nil {
		return
	}
	index := w.branch.index
	b.ran = append(b.ran, EndedBranch{Index: index, Progress: w.takeProgress(w.end), Halter: b.fork.isHalter(index)})
}

// runOrDelegate runs the branches here while there is room, and the rest as parts.
// A team stays here, since its members wait for one another.
func (f *fork) runOrDelegate() {
	if f.step.Kind == KindTeam {
		f.runBranches()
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

	b := &backlog{fork: f, source: f.source, needsRoom: true}
	f.source = b
	if f.parent.delegator().Fits(count, width) {
		f.runBranches()
	}
	b.delegateRest(width)
	// What a fork that was halted or cancelled still owes makes no call, and so
	// needs no room. The source's failure comes here too, after its last item.
	b.needsRoom = false
	f.runBranches()
}

// runPartOfFork runs the branches of a part. The fork that it makes only steers
// them. Their variables, records and verdict are for the real one to gather.
func (s *strand) runPartOfFork(part *Part) []EndedBranch {
	step := part.Path.Step
	b := &backlog{needsRoom: true, quota: &quota{parts: part.Parts}}
	for _, given := range part.Branches {
		steps := step.Branches[0]
		if step.Kind != KindLoop {
			steps = step.Branches[given.Index]
		}
		b.queue = append(b.queue, branch{index: given.Index, rank: given.Index, steps: steps, item: given.Item})
	}

	f := s.newFork(step, b, 0)
	b.fork = f
	f.limit = part.Width
	f.started = part.Started
	f.failures = part.Failures
	f.records.next = part.Branches[0].Index
	if step.Kind == KindLoop && s.run.followed() {
		f.count = new(LoopCount)
	}
	f.runBranches()
	b.delegateRest(part.Width)
	return b.ran
}

// delegateRest runs the remaining branches as parts, width of them at once.
func (b *backlog) delegateRest(width int) {
	b.fill(1)
	if len(b.queue) == 0 || !b.mayDelegate() {
		return
	}
	f := b.fork
	host := f.parent.delegator()
	portion := host.Portion()
	lanes := min(divideUp(width, portion.Width), portion.Lanes)
	if f.step.Fork.MaxFailures > 0 {
		lanes = 1 // Only one part can keep the count.
	}
	b.idleWidth = width
	host.Fork(f.parent.path(f.step), lanes, func() Worker {
		share := min(divideUp(width, lanes), portion.Width, b.idleWidth)
		b.idleWidth -= share
		return &lane{backlog: b, worker: f.newWorker(), lanes: lanes, width: share}
	})
}

func divideUp(a, b int) int { return (a + b - 1) / b }

func (b *backlog) mayDelegate() bool {
	f := b.fork
	stopped := f.failure != nil || f.Exhausted || f.closed || f.isHalted()
	return !stopped && !f.parent.cancelled() && b.quota.mayDelegate()
}

// A lane is a [Worker] that runs many branches at a time, as a part.
type lane struct {
	*backlog
	worker *worker // hands in the branches
	lanes  int     // how many the fork has
	width  int     // how many of this lane's branches run at once

	// These are for the part that it has claimed.
	part     *Part
	branches []branch
	report   *Report
	lost     *Failure // why there is no report
	isHalter bool     // it halted the other lanes
}

func (l *lane) Take() (index int, more bool) {
	if l.part != nil {
		l.handIn()
	}
	f := l.fork
	portion := f.parent.delegator().Portion()
	l.fill(l.lanes * portion.Branches)
	fairShare := max(len(l.queue)/l.lanes, l.width)
	count := min(fairShare, portion.Branches, len(l.queue))
	if count == 0 || !l.mayDelegate() {
		l.idleWidth += l.width
		return -1, false
	}
	l.branches = slices.Clip(l.queue[:count])
	l.queue = l.queue[count:]
	l.part = &Part{
		Parts:    portion.Parts,
		Width:    l.width,
		Started:  f.started,
		Failures: f.failures,
		FailFast: f.step.Fork.OnFailure == FailFast,
	}
	l.quota.noteDelegated()
	return l.branches[0].index, len(l.queue) > 0 || l.source != nil
}

func (l *lane) Run(host Host) {
	l.worker.forkHost = host
	for _, b := range l.branches {
		l.part.Branches = append(l.part.Branches, PartBranch{Index: b.index, Item: b.item})
	}
	l.report, l.lost = l.fork.parent.delegate(host.(Delegator), l.fork.step, l.part, l.haltFailFast)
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
	const unknownBranch = -1
	if l.worker.forkHost.HaltOthers() {
		l.isHalter = true
		l.fork.halter.Store(unknownBranch)
	}
}

// handIn gives the fork each branch that ran, and the backlog those that did not.
func (l *lane) handIn() {
	f := l.fork
	if l.lost != nil {
		f.failure = l.lost
		return
	}
	for i := range l.report.Branches {
		l.handInBranch(&l.report.Branches[i])
	}
	hasEnded := func(b branch) bool { return b.index < len(f.outputs) && f.outputs[b.index] != nil }
	if left := slices.DeleteFunc(l.branches, hasEnded); len(left) > 0 {
		l.queue = slices.Concat(left, l.queue)
		slices.SortFunc(l.queue, func(a, b branch) int { return cmp.Compare(a.index, b.index) })
	}
}

// handInBranch has the lane's worker hand in a branch as if it had run it.
func (l *lane) handInBranch(ended *EndedBranch) {
	w := l.worker
	w.branch = branch{index: ended.Index, rank: ended.Index}
	w.end = ended.Progress.End
	w.Tally = Tally{}
	w.adopt(&ended.Progress)
	if ended.Halter {
		l.haltOthers()
		if l.isHalter {
			l.fork.halter.Store(int64(ended.Index) + 1)
		}
	}
	l.fork.started++
	l.fork.handIn(w)
}
