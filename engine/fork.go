package engine

import (
	"fmt"
	"slices"
	"sync/atomic"

	"go.starlark.net/starlark"
)

// A branch is one unit of a fork's work.
type branch struct {
	index    int
	rank     int // of two branches that set a variable, the higher rank wins
	steps    []*Step
	previous starlark.Value
	item     starlark.Value // loops only
	key      starlark.Value // loops with a key only
}

// A source hands out the branches of a loop, a parallel or a team.
type source interface {
	// next fills in the next branch, if one is ready, and reports whether
	// another may be. It finds b.previous set to the output before the fork.
	next(b *branch) (ok, more bool, failure *Failure)
	// ended is told of each branch before its variables are merged.
	ended(w *worker)
}

// A fork runs the branches of one visit to a pattern, at once or one after
// another, and gathers what they give in index order. Apart from halter, it
// changes only in Take.
type fork struct {
	parent *strand
	step   *Step
	source source
	outer  *Indexes // the parent's; records keep it
	solo   *worker  // the one worker of a fork that is not concurrent
	limit  int
	board  *teamBoard // concurrent teams only
	seen   *LoopCount // loops only, if the host follows the run

	halter   atomic.Int64 // 1 + the index of the branch that halted the others
	started  int
	closed   bool     // start no more branches
	failure  *Failure // the pattern's own error
	failures int      // branches in which something failed

	outputs []starlark.Value      // by index; nil for a branch that has not ended
	writers map[string]fileWriter // by the name of an output file
	records sorter
	merger

	end             end
	interrupted     bool
	firstAt, haltAt int // the branches that tally.first and tally.halt came from
	parkedAt        int
	stopOutput      starlark.Value
	tally
}

func (s *strand) newFork(step *Step, source source, size int) *fork {
	f := s.spare
	if f == nil || f.step != step {
		f = new(fork)
	}
	f.merged.clear()
	*f = fork{parent: s, step: step, source: source, limit: step.Fork.MaxWorkers, solo: f.solo, merger: merger{merged: f.merged}}
	if s.spare = f; step.Kind == KindLoop {
		f.outer = new(s.indexes)
	}
	if f.outputs = make([]starlark.Value, 0, max(size, 0)); f.limit == 0 {
		f.limit = size
	}
	return f
}

// run runs the branches, applies their variables, and says how the pattern ends.
func (f *fork) run() end {
	s := f.parent
	if s.run.Delegates {
		f.spreadWidely()
	} else {
		f.spread()
	}
	f.records.flush(s.log)
	f.applyTo(s.scope)
	s.usage.Add(f.usage)
	s.counted += f.counted
	s.undone += f.undone
	s.worked = s.worked || f.worked
	s.files = append(s.files, f.files...)
	if s.parked == nil {
		s.parked = f.parked
	}
	s.exhausted = s.exhausted || f.exhausted
	if s.first == nil {
		s.first = f.first
	}
	return f.verdict()
}

// spread runs branches on the parent's host until the source gives no more.
func (f *fork) spread() {
	s := f.parent
	if f.step.Fork.Concurrent {
		s.host.Fork(s.path(f.step), f.limit, func() Worker { return f.newWorker() })
		return
	}
	if f.solo == nil {
		f.solo = f.newWorker()
	}
	w := f.solo
	w.join()
	if s.run.recorded {
		s.host.(Recorder).InTurn(s.path(f.step), w)
		return
	}
	for index, _ := w.Take(); index >= 0; index, _ = w.Take() {
		w.Run(s.host)
	}
}

func (f *fork) verdict() end {
	s, policy := f.parent, f.step.Fork
	switch {
	case f.interrupted && s.cancelled():
		return cancelled
	case f.failure != nil && (f.failure.Kind != Parked || f.end != halted):
		return s.abort(f.step, f.failure)
	case f.end == cancelled && f.parked != nil:
		return waiting // The branch that halted the others was parked as it cleaned up.
	case f.end == halted:
		s.halt = f.halt
	case f.failures > 0 && policy.OnFailure == FailAll:
		s.halt = f.first
	case policy.MaxFailures > 0 && f.failures >= policy.MaxFailures:
		s.halt = &Fault{s.path(f.step), &Failure{Kind: Permanent, Cause: f.first.Failure, Message: fmt.Sprintf(
			"%d iterations failed, and max_failures is %d; the first: %s", f.failures, policy.MaxFailures, f.first.Failure.Message)}}
	case f.lost != "":
		return s.abort(f.step, f.lostUpdate())
	case f.end == finishedEarly:
		s.give(f.stopOutput)
		fallthrough
	default:
		return f.end
	}
	return halted
}

// gather stores the outputs under each name, and, if the workflow goes on,
// gives their text as the pattern's output.
func (f *fork) gather(e end, name, separator string) {
	for i, output := range f.outputs {
		if output == nil {
			f.outputs[i] = starlark.None
		}
	}
	s := f.parent
	both := &[2]deferred{{outputs: f.outputs, limit: s.run.MaxValueSize}, {outputs: f.outputs, limit: s.run.MaxValueSize, separator: separator}}
	s.scope.set(name, &both[0], true)
	if name = f.step.Fork.OutputVariable; name != "" {
		s.scope.set(name, &both[0], false)
	}
	if e == goOn {
		s.give(&both[1])
	}
}

// A worker is a strand that runs branches of one fork.
type worker struct {
	strand
	fork   *fork
	branch branch
	busy   bool // it holds a branch that has not been handed in
	end    end

	forkHost Host // strand.host changes inside a workflow with a timeout
	ownScope scope
	ownLog   log
	stretch  *stretch
}

func (f *fork) newWorker() *worker {
	w := &worker{fork: f}
	w.ownScope.isolated = f.step.Fork.Concurrent
	if f.step.Kind == KindLoop {
		w.ownScope.grow(f.step.Fork.ItemVariable)
		w.ownScope.grow(varLoopIndex)
	}
	w.join()
	return w
}

// join puts w where its fork's parent stands, with nothing left of an earlier visit.
func (w *worker) join() {
	f, s := w.fork, w.fork.parent
	w.run, w.tasks, w.failFast, w.indexes = s.run, s.tasks, s.failFast, s.indexes
	w.undoable = s.undoable
	w.scope, w.log, w.ownScope.parent, w.forkHost, w.stretch = &w.ownScope, &w.ownLog, s.scope, nil, nil
	if f.step.Kind == KindLoop && !f.step.Fork.Concurrent {
		w.log = s.log // iterations end in order
	}
	if f.step.Fork.OnFailure == FailFast {
		w.failFast = w
	}
}

func (w *worker) Take() (index int, more bool) {
	f := w.fork
	if w.busy {
		f.handIn(w)
	}
	// Workers start as they are needed. So that this cannot be seen, a fork that
	// is halted still starts the branches that could have been running, and they
	// are recorded as cancelled.
	owed := f.step.Kind == KindParallel || f.step.Fork.Concurrent && f.started < f.limit
	if w.busy = false; f.failure != nil || f.exhausted || !owed && (f.closed || f.halter.Load() != 0) {
		return -1, false
	}
	w.branch.previous = f.parent.previous
	var failure *Failure
	if w.busy, more, failure = f.source.next(&w.branch); !w.busy {
		f.failure = failure
		return -1, false
	}
	f.started++
	return w.branch.index, more
}

// Item implements [BranchWorker].
func (w *worker) Item() (item, key starlark.Value) { return w.branch.item, w.branch.key }

func (w *worker) Run(host Host) {
	f, b := w.fork, &w.branch
	if w.forkHost != host {
		w.host, w.forkHost = host, host
	}
	w.tally = tally{}
	w.previous, w.lastFailed = b.previous, false
	if f.board != nil {
		w.scope.member = &teamMember{f.board, b.index}
	}
	if f.step.Kind == KindLoop {
		put(&w.indexes.Outer, f.outer)
		w.indexes.Index = b.index
		// These two are never listed as used, so they are not merged.
		w.ownScope.slots[0].value, w.ownScope.slots[1].value = b.item, starlark.MakeInt(b.index)
	}
	w.produced, w.tooLate = false, f.parent.tooLate || f.halter.Load() != 0
	if w.end = w.sequence(b.steps); w.end == goOn && w.counted == 0 {
		w.end = w.idle()
	}
	if w.end == finishedEarly || w.exhausted {
		w.haltOthers()
	}
	if f.step.Kind == KindLoop && (w.first != nil || f.seen != nil) {
		w.iterationEnded()
	}
}

// idle ends a branch that ran no task.
func (w *worker) idle() end {
	if w.cancelled() {
		return cancelled
	}
	if failure := w.count(); failure != nil {
		w.indexes = w.fork.parent.indexes
		return w.abort(w.fork.step, failure)
	}
	return goOn
}

// haltOthers may be called from any strand below w.
func (w *worker) haltOthers() {
	if !w.fork.step.Fork.Concurrent || w.forkHost.HaltOthers() {
		w.fork.halter.CompareAndSwap(0, int64(w.branch.index)+1)
	}
}

// output is what the worker's branch gives.
func (w *worker) output() starlark.Value {
	if w.lastFailed || w.end != goOn && w.end != finishedEarly {
		return starlark.None
	}
	if !w.produced && w.run.version >= UndoVersion {
		return starlark.None
	}
	return w.previous
}

// handIn gathers the branch that w has run.
func (f *fork) handIn(w *worker) {
	index, policy := w.branch.index, f.step.Fork
	if index >= cap(f.outputs) {
		f.outputs = slices.Grow(f.outputs, index+1-len(f.outputs))
	}
	f.outputs = f.outputs[:max(len(f.outputs), index+1)]
	f.outputs[index] = w.output()
	f.source.ended(w)
	f.merge(w)
	if w.log == &w.ownLog {
		w.stretch = f.records.pass(index, w.log, f.parent.log, w.stretch)
	}
	f.usage.Add(w.usage)
	f.counted += w.counted
	f.undone += w.undone
	f.worked = f.worked || w.worked
	if len(w.files) > 0 {
		f.checkFiles(w)
		f.files = append(f.files, w.files...)
	}
	if w.end == goOn && w.first == nil {
		return
	}

	if w.parked != nil && (f.parked == nil || index < f.parkedAt) {
		f.parked, f.parkedAt = w.parked, index
	}
	halter := int(f.halter.Load())-1 == index
	if w.first != nil {
		if f.failures++; f.first == nil || index < f.firstAt {
			f.first, f.firstAt = w.first, index
		}
	}
	if halter {
		index = -1 // the root cause, whatever else failed at the same time
	}
	if w.end == halted && (f.halt == nil || index < f.haltAt) {
		f.halt, f.haltAt = w.halt, index
	}
	if w.end == finishedEarly && (halter || f.stopOutput == nil) {
		f.stopOutput = w.previous
	}
	f.end, f.exhausted, f.interrupted = max(f.end, w.end), f.exhausted || w.exhausted, f.interrupted || w.end == cancelled
	f.closed = f.closed || w.end == cancelled ||
		w.end == halted && policy.OnFailure == InOrder ||
		w.end == waiting && !policy.Concurrent && f.step.Kind == KindLoop ||
		policy.MaxFailures > 0 && f.failures >= policy.MaxFailures
	if policy.MaxFailures > 0 && f.failures >= policy.MaxFailures {
		f.limit = 0 // nothing more is owed
	}
}
