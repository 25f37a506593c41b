package journal

import (
	"cmp"
	"slices"

	"github.com/starflow-lang/starflow/engine"
)

// An edit may replace or remove a wait that has been given a signal, and has not
// yet taken it into the log. The sender was told that the signal arrived, so it
// is passed on when the run next ends as waiting.

// A lapsedWait is a wait for a signal that the run will never end.
type lapsedWait struct {
	position int
	// successor is the position of the wait that is now open at its place, or 0.
	successor int
}

// lapsedWaits lists those with a successor first. Every branch must have gone as far as it can.
func (r *recording) lapsedWaits() []lapsedWait {
	if r.replay == nil {
		return nil
	}
	var lapsed []lapsedWait
	var stops *stoppages
	for _, v := range r.replay.inOrder {
		n := r.replay.nodeOf(v)
		if n.waitKind() != engine.WaitSignal {
			continue
		}
		successor := r.waits.all[v.address()].position
		for _, e := range v.unendedWaits() {
			if e.position == successor || r.waits.settled[e.position] {
				continue
			}
			if stops == nil {
				stops = r.findStoppages()
			}
			if v.touched || n.isRemoved() || !stops.holdBack(r.replay.ledger, v.visitKey) {
				lapsed = append(lapsed, lapsedWait{e.position, successor})
			}
		}
	}
	slices.SortStableFunc(lapsed, func(a, b lapsedWait) int { return cmp.Compare(b.successor, a.successor) })
	return lapsed
}

// unendedWaits returns the calls that began a wait, and that no answer has followed.
func (v *visit) unendedWaits() []*entry {
	var unended []*entry
	isAnswered := false
	for e := v.last; e != nil; e = e.previous {
		c := e.head()
		if c.key.role != engine.RoleBody {
			continue
		}
		if c.failedAs(engine.Pending) && !isAnswered {
			unended = append(unended, e)
		}
		isAnswered = c.has(callAnswered)
	}
	return unended
}

// A lane is one list of steps, as one iteration runs it. Unlike a [stretch], it may be new to the ledger.
type lane struct {
	holder            address
	branch, iteration int
}

// stoppages says where open waits have stopped the run.
type stoppages struct {
	lanes map[lane]int // the order of the step at which each has stopped
	// patterns holds those whose other branches may be waiting for the one that has stopped.
	patterns map[address]bool
}

func (r *recording) findStoppages() *stoppages {
	stops := &stoppages{lanes: map[lane]int{}, patterns: map[address]bool{}}
	for _, wait := range r.waits.all {
		for at := *wait.place; at.node.parent != nil; at = at.parent() {
			holder := at.parent()
			stops.lanes[lane{holder.address(), at.node.Branch, at.address().iteration}] = at.node.order
			n := holder.node
			if n.is(engine.KindTeam) || !n.Concurrent && (n.iterates() || n.is(engine.KindParallel)) {
				stops.patterns[holder.address()] = true
			}
		}
	}
	return stops
}

// holdBack reports whether the run may still come to a visit, once an open wait has ended.
func (s *stoppages) holdBack(l *ledger, at visitKey) bool {
	iteration := at.address().iteration
	for holder, child := range l.stepsAround(at) {
		order, hasStopped := s.lanes[lane{holder.address(), child.Branch, iteration}]
		if hasStopped && order < child.order || s.patterns[holder.address()] {
			return true
		}
		iteration = holder.address().iteration
	}
	return false
}
