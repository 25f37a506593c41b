package engine

import (
	"slices"
	"sync/atomic"
)

// A Delegator is a host that can take only so many calls, as it keeps a history
// of them. When it runs short, the walker hands the rest of a sequence, a repeat
// or a fork, a [Part] at a time, to [Plan.RunPart] on other hosts, and goes on from
// their reports as if it had run those steps itself.
//
// With [Options.Delegates], every host of the run must be a Delegator. Its strands
// take turns: only one runs at a time.
type Delegator interface {
	Host
	Codec() *Codec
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
	Delegate(at Path, part *Part, halt func()) (*Report, *Failure)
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
	Branches int // the most branches of a fork
	Width    int // the most that run at once
	Lanes    int // the most parts of one fork that run at once
	Parts    int // how many parts of its own it may hand on, before it reports
}

// A Part is some steps of a sequence, rounds of a repeat or branches of a fork,
// and the state of the strand that reached them. It is plain data.
type Part struct {
	// Path is that of the fork or the repeat, or of the first step to run.
	Path       PackedPath
	IsSequence bool
	From       int // the first step or round
	Parts      int // see Portion

	Branches                 []packedBranch
	Width, Started, Failures int

	Undos []packedUndoable // to run in this order, for the workflow at Path

	Variables []Packed
	Strand    packedStrand
	Tasks     int64
	FailFast  bool // it lies in a fail_fast fork, or is some of one
}

// A Report is what came of a [Part], which may have stopped short. It is plain data.
type Report struct {
	// For a sequence or a repeat: how many steps or rounds ran, and whether they ended it.
	Ran    int
	Over   bool
	Strand packedStrand
	// For a fork: the branches that ran, as they ended.
	Branches []packedBranch

	Undoable   []packedUndoable
	Reads      []Packed
	Tasks      int64
	History    []packedAttempt
	FailedFast bool
}

// A packedStrand is where a strand stands and, in a report, what it did.
type packedStrand struct {
	Previous                                   Packed
	LastFailed, Produced, Unchecked, Exhausted bool

	End         end
	First, Halt *packedFault
	Counted     int
	Undone      int
	PassedOn    bool
	Parked      *PackedFailure
	Files       []packedFile
	Usage       Usage
	Slots       []packedSlot
	Log         []packedEntry
}

type packedFile struct {
	Name Packed
	By   PackedPath
}

type packedUndoable struct {
	Path      PackedPath
	Output    Packed
	Variables []Packed
}

func (c *Codec) packUndoable(tasks []Undoable) (packed []packedUndoable) {
	for _, task := range tasks {
		packed = append(packed, packedUndoable{task.Path.Pack(), c.pack(task.Output), c.packVariables(task.Variables)})
	}
	return packed
}

func (c *Codec) unpackUndoable(plan *Plan, packed []packedUndoable) (tasks []Undoable) {
	for _, p := range packed {
		task := Undoable{Path: p.Path.Unpack(plan), Output: c.unpack(p.Output)}
		for _, page := range p.Variables {
			task.Variables = append(task.Variables, c.UnpackEntries(page))
		}
		tasks = append(tasks, task)
	}
	return tasks
}

type packedSlot struct {
	Name, Value     Packed
	Automatic, Read bool
}

func (s *strand) delegator() Delegator { return s.host.(Delegator) }

func (s *strand) packStanding(c *Codec) packedStrand {
	return packedStrand{Previous: c.pack(s.previous), LastFailed: s.lastFailed, Produced: s.produced, Unchecked: s.unchecked, Exhausted: s.exhausted, PassedOn: s.passedOn}
}

// packDeeds packs a strand that ended in e, and empties its log.
func (s *strand) packDeeds(c *Codec, e end) packedStrand {
	p := s.packStanding(c)
	p.End, p.First, p.Halt, p.Counted, p.Usage, p.Log = e, c.packFault(s.first), c.packFault(s.halt), s.counted, s.usage, c.packLog(s.run.plan, s.log)
	*s.log = log{}
	p.Undone, p.Parked = s.undone, c.packFailure(s.parked)
	for _, file := range s.files {
		p.Files = append(p.Files, packedFile{c.packText(file.Name), file.By.Pack()})
	}
	for _, at := range s.scope.used {
		slot := &s.scope.slots[at]
		p.Slots = append(p.Slots, packedSlot{c.packText(s.scope.names[at]), c.pack(slot.value), slot.automatic, slot.read})
	}
	return p
}

// adopt makes what another strand did this one's own.
func (s *strand) adopt(c *Codec, p *packedStrand) {
	plan := s.run.plan
	s.previous, s.lastFailed, s.produced, s.unchecked = c.unpack(p.Previous), p.LastFailed, p.Produced, p.Unchecked
	s.exhausted, s.counted = s.exhausted || p.Exhausted, s.counted+p.Counted
	s.usage.Add(p.Usage)
	s.passedOn = p.PassedOn
	s.undone += p.Undone
	if s.parked == nil {
		s.parked = c.unpackFailure(p.Parked)
	}
	for _, file := range p.Files {
		s.files = append(s.files, WrittenFile{c.unpackText(file.Name), file.By.Unpack(plan)})
	}
	if s.first == nil {
		s.first = c.unpackFault(plan, p.First)
	}
	if p.Halt != nil {
		s.halt = c.unpackFault(plan, p.Halt)
	}
	for _, slot := range p.Slots {
		name := c.unpackText(slot.Name)
		if slot.Read {
			s.scope.get(name)
		}
		if len(slot.Value) > 0 {
			s.scope.set(name, c.unpack(slot.Value), slot.Automatic)
		}
	}
	c.unpackLog(plan, p.Log, s.log)
}

// delegate fills in the rest of a part, has host run it, and takes in all of its
// report but what its steps or branches did. It calls halt on a failure that must
// cancel branches outside the part.
func (s *strand) delegate(host Delegator, step *Step, part *Part, halt func()) (*Report, *Failure) {
	c := host.Codec()
	part.Path, part.Variables, part.Strand = s.path(step).Pack(), c.packScope(s.scope), s.packStanding(c)
	part.Tasks, part.FailFast = s.tasks.Load(), part.FailFast || s.failFast != nil
	report, failure := host.Delegate(s.path(step), part, halt)
	if failure != nil {
		return nil, failure
	}
	if report.FailedFast {
		halt()
	}
	for _, name := range report.Reads {
		s.scope.get(c.unpackText(name))
	}
	s.tasks.Add(report.Tasks)
	s.undoable.add(c.unpackUndoable(s.run.plan, report.Undoable)...)
	s.run.history = append(s.run.history, c.unpackHistory(s.run.plan, report.History)...)
	return report, nil
}

// RunPart walks a part of a run on host, until the part ends or host is short of room.
func (p *Plan) RunPart(host Delegator, options Options, part *Part) *Report {
	c, at := host.Codec(), part.Path.Unpack(p)
	flow := at.Step.Flow
	if len(part.Undos) > 0 {
		flow = at.Step
	}
	s := &strand{
		undoable: new(undoList),
		run:      &run{Options: options, plan: p, version: versionOf(host), keepsHistory: p.Root.Workflow.History},
		host:     host, log: new(log), indexes: at.Indexes, tasks: new(atomic.Int64),
		scope: &scope{parent: c.unpackScope(flow, part.Variables), isolated: true},
	}
	s.tasks.Store(part.Tasks)
	s.adopt(c, &part.Strand)
	// One worker stands in for every fail_fast fork around the part.
	around := &fork{parent: &strand{}, step: &Step{Node: &Node{Fork: &Fork{Concurrent: true}}}}
	if part.FailFast {
		s.failFast = &worker{fork: around, forkHost: host}
	}

	report := &Report{}
	if len(part.Branches) > 0 {
		report.Branches = s.runBranches(at.Step, part)
	} else {
		series := series{step: at.Step, next: part.From, isPart: true, parts: part.Parts}
		series.undos = c.unpackUndoable(p, part.Undos)
		if part.IsSequence {
			branches := at.Step.Parent.Branches
			series.steps = branches[slices.IndexFunc(branches, func(steps []*Step) bool { return slices.Contains(steps, at.Step) })]
		}
		e := s.series(&series)
		report.Ran, report.Over, report.Strand = series.next-part.From, series.over, s.packDeeds(c, e)
	}
	report.Reads, report.Tasks, report.History = c.packReads(s.scope), s.tasks.Load()-part.Tasks, c.packHistory(s.run.history)
	report.Undoable = c.packUndoable(s.undoable.take())
	report.FailedFast = around.halter.Load() != 0
	return report
}

// A series is the steps of a sequence or the rounds of a repeat, as far as they have run.
type series struct {
	step  *Step      // a repeat's
	steps []*Step    // a sequence's
	undos []Undoable // a workflow's
	next  int
	over  bool

	isPart bool
	parts  int // how many more it may hand on, if it is a part
}

func (s *strand) sequenceWidely(steps []*Step) end {
	return s.series(&series{steps: steps, over: len(steps) == 0})
}

// series runs each step or round here if there is room, and otherwise elsewhere.
func (s *strand) series(r *series) (e end) {
	outer := s.indexes
	for first := r.next; !r.over; {
		host, _ := s.host.(Delegator)
		switch {
		case !s.run.Delegates || r.isPart && r.next == first || s.cancelled() || r.suits(host.Room()):
			if r.next++; r.undos != nil {
				if s.undoTask(r.undos[r.next-1]) {
					return waiting
				}
				r.over = r.next == len(r.undos)
			} else if r.steps == nil {
				e, r.over = s.round(r.step, &outer, r.next)
			} else {
				e = s.walk(r.steps[r.next-1])
				r.over = e != goOn || r.next == len(r.steps)
			}
		case r.isPart && r.parts == 0:
			return goOn
		case r.undos != nil:
			r.parts--
			portion := host.Portion()
			undos := r.undos[r.next:min(r.next+portion.Branches, len(r.undos))]
			report, failure := s.delegate(host, r.step, &Part{Undos: host.Codec().packUndoable(undos), Parts: portion.Parts}, s.haltFailFast)
			if failure != nil {
				return s.abort(r.step, failure)
			}
			if report.Ran > 0 {
				s.adopt(host.Codec(), &report.Strand)
				e, r.next = report.Strand.End, r.next+report.Ran
				r.over = e != goOn || r.next == len(r.undos)
			}
		default:
			if r.parts--; r.steps != nil {
				r.step = r.steps[r.next]
			}
			report, failure := s.delegate(host, r.step, &Part{IsSequence: r.steps != nil, From: r.next, Parts: host.Portion().Parts}, s.haltFailFast)
			if failure != nil {
				e, r.over = s.abort(r.step, failure), true
			} else if report.Ran > 0 {
				s.adopt(host.Codec(), &report.Strand)
				e, r.over, r.next = report.Strand.End, report.Over, r.next+report.Ran
			}
		}
	}
	return e
}

// suits reports whether the next step or round should run on a host with that much room.
func (r *series) suits(room Room) bool {
	if r.steps == nil || r.isPart {
		return room == Ample
	}
	lastTask := r.next == len(r.steps)-1 && r.steps[r.next].Kind == KindTask // cheaper to run than to hand on
	return room != NoRoom || lastTask
}
