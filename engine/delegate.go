package engine

import (
	"slices"
)

// A quota bounds the work of a part. A nil quota is for a run's first host, which has no bound.
type quota struct {
	parts int  // how many more parts it may delegate
	begun bool // it has run a unit or a branch
}

// mustBegin reports whether a part has yet to do anything. It runs its first unit
// or branch itself, whatever room it has, so that the run gets on.
func (q *quota) mustBegin() bool { return q != nil && !q.begun }

func (q *quota) mayDelegate() bool { return q == nil || q.parts > 0 }

func (q *quota) noteBegun() {
	if q != nil {
		q.begun = true
	}
}

func (q *quota) noteDelegated() {
	if q != nil {
		q.parts--
	}
}

func (s *strand) delegator() Delegator { return s.host.(Delegator) }

// hasRoomFor reports whether the next unit of a series should run on this host.
func (s *strand) hasRoomFor(r *series) bool {
	if r.quota.mustBegin() {
		r.quota.noteBegun()
		return true
	}
	if s.cancelled() { // It makes no call, and so needs no room.
		return true
	}
	room := s.delegator().Room()
	if r.steps == nil || r.quota != nil {
		return room == Ample
	}
	// The last task of a sequence is cheaper to run than to delegate.
	isLastTask := r.next == len(r.steps)-1 && r.steps[r.next].Kind == KindTask
	return room != NoRoom || isLastTask
}

// delegateUnits has another host run the next units of a series, as many as it can.
func (s *strand) delegateUnits(r *series) End {
	host := s.delegator()
	portion := host.Portion()
	part := &Part{Parts: portion.Parts, From: r.next}
	at := r.owner
	switch {
	case r.steps != nil:
		part.IsSequence = true
		at = r.steps[r.next]
	case r.undos != nil:
		part.From = 0
		part.Undos = r.undos[r.next:min(r.next+portion.Branches, len(r.undos))]
	}

	r.quota.noteDelegated()
	report, failure := s.delegate(host, at, part, s.haltFailFast)
	if failure != nil {
		r.over = true
		return s.abort(at, failure)
	}
	if report.Ran == 0 {
		return goOn // It was cancelled, as the next unit will find.
	}
	s.adopt(&report.Progress)
	e := report.Progress.End
	r.next += report.Ran
	r.over = report.Over
	if r.undos != nil { // The part knew only its own.
		r.over = e != goOn || r.next == len(r.undos)
	}
	return e
}

// delegate fills in the rest of a part, and has host run it. It takes in all of
// the report apart from the progress of strands. It calls halt on a failure that
// must cancel branches outside the part.
func (s *strand) delegate(host Delegator, step *Step, part *Part, halt func()) (*Report, *Failure) {
	part.Path = s.path(step)
	part.Variables = s.scope.snapshot()
	part.Standing = s.Standing
	part.Exhausted = s.Exhausted
	part.Tasks = s.addTasks(0)
	part.FailFast = part.FailFast || s.failFast != nil
	report, failure := host.Delegate(part, halt)
	if failure != nil {
		return nil, failure
	}
	if report.FailedFast {
		halt()
	}
	s.scope.addReads(report.Reads)
	s.addTasks(report.Tasks)
	s.undoable.add(report.Undoable...)
	s.run.remember(report.History...)
	return report, nil
}

// takeProgress returns what a strand that ended in e has done, and empties its log.
func (s *strand) takeProgress(e End) Progress {
	p := Progress{Standing: s.Standing, Tally: s.Tally, End: e, Log: *s.log}
	*s.log = Log{}
	for _, at := range s.scope.used {
		slot := &s.scope.slots[at]
		change := Change{Name: s.scope.names[at], Value: slot.value, Automatic: slot.automatic, Read: slot.read}
		p.Changes = append(p.Changes, change)
	}
	return p
}

// adopt makes what another strand did this one's own.
func (s *strand) adopt(p *Progress) {
	s.Standing = p.Standing
	s.addTally(&p.Tally)
	if p.Halt != nil {
		s.Halt = p.Halt
	}
	for _, change := range p.Changes {
		if change.Read {
			s.scope.get(change.Name)
		}
		if change.Value != nil {
			s.scope.set(change.Name, change.Value, change.Automatic)
		}
	}
	s.log.absorb(&p.Log)
}

// RunPart walks a part of a run on host, until the part ends or host is short of room.
func (p *Plan) RunPart(host Delegator, options Options, part *Part) *Report {
	s := p.newPartStrand(host, options, part)
	// One stand-in takes the place of every fail_fast fork around the part.
	around := &fork{parent: &strand{}, step: &Step{Node: &Node{Fork: &Fork{Concurrent: true}}}}
	if part.FailFast {
		s.failFast = &worker{fork: around, forkHost: host}
	}

	report := &Report{}
	if len(part.Branches) > 0 {
		report.Branches = s.runPartOfFork(part)
	} else {
		r := part.series()
		e := s.runSeries(r)
		report.Ran = r.next - part.From
		report.Over = r.over
		report.Progress = s.takeProgress(e)
	}
	report.Undoable = s.undoable.take()
	report.Reads = s.scope.reads()
	report.Tasks = s.addTasks(0) - part.Tasks
	report.History = s.run.history
	report.FailedFast = around.isHalted()
	return report
}

// newPartStrand returns a strand that stands where the one that delegated the part did.
func (p *Plan) newPartStrand(host Host, options Options, part *Part) *strand {
	flow := part.Path.Step.Flow
	if len(part.Undos) > 0 {
		flow = part.Path.Step
	}
	s := &strand{
		run:      new(run),
		host:     host,
		log:      new(Log),
		scope:    &scope{parent: part.Variables.newScope(flow), isolated: true},
		indexes:  part.Path.Indexes,
		tasks:    new(int64),
		undoable: new(undoList),
		Standing: part.Standing,
		Tally:    Tally{Exhausted: part.Exhausted},
	}
	s.run.init(p, host, options)
	*s.tasks = part.Tasks
	return s
}

// series returns the series that a part without branches is the rest of.
func (p *Part) series() *series {
	step := p.Path.Step
	r := &series{next: p.From, quota: &quota{parts: p.Parts}}
	switch {
	case p.IsSequence:
		siblings := step.Parent.Branches
		holdsStep := func(steps []*Step) bool { return slices.Contains(steps, step) }
		r.steps = siblings[slices.IndexFunc(siblings, holdsStep)]
	case len(p.Undos) > 0:
		r.owner = step
		r.undos = p.Undos
	default:
		r.owner = step
		r.outer = new(p.Path.Indexes)
	}
	return r
}
