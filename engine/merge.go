package engine

import (
	"fmt"

	"go.starlark.net/starlark"
)

// A merger holds what a fork's branches have set until the fork ends.
type merger struct {
	merged  scope
	updated map[update]bool
	lost    string // a variable whose update would be lost
}

// An update is a branch's setting of a variable after reading a version of it.
type update struct {
	name    string
	version int // the team member that set what was read, or -1 for the fork's
}

// merge takes the variables of the branch that w has run, and clears its scope.
func (f *fork) merge(w *worker) {
	from, concurrent := w.scope, f.step.Fork.Concurrent
	for _, at := range from.used {
		name, theirs := from.names[at], &from.slots[at]
		if theirs.read {
			f.noteRead(w, name, theirs)
		}
		if theirs.value == nil {
			continue
		}
		if !concurrent && (!theirs.automatic || f.step.Kind == KindTeam) {
			f.parent.scope.set(name, theirs.value, theirs.automatic) // later branches see it
			if f.merged.find(name) < 0 {
				continue
			}
		}
		ours := f.merged.use(name)
		wins := ours.value == nil || int(ours.rank) < w.branch.rank
		if isHidden(name) && (ours.value == starlark.False) != (theirs.value == starlark.False) {
			wins = theirs.value == starlark.False // a dependency that failed in any branch has failed
		}
		if wins {
			ours.value, ours.automatic, ours.rank = theirs.value, theirs.automatic, int32(w.branch.rank)
		}
	}
	from.clear()
}

// noteRead checks a variable that a concurrent branch read from outside itself.
func (f *fork) noteRead(w *worker, name string, theirs *slot) {
	u := update{name, -1}
	if w.scope.member != nil {
		_, u.version = w.scope.member.inherited(name)
	}
	if u.version < 0 {
		f.merged.use(name).read = true
	}
	if theirs.value == nil || theirs.automatic {
		return
	}
	if f.updated[u] && (f.lost == "" || name < f.lost) {
		f.lost = name
	}
	if f.updated == nil {
		f.updated = map[update]bool{}
	}
	f.updated[u] = true
}

// applyTo makes the branches' reads and writes those of the forking strand.
func (m *merger) applyTo(parent *scope) {
	for _, at := range m.merged.used {
		name, slot := m.merged.names[at], &m.merged.slots[at]
		if slot.read {
			parent.get(name)
		}
		if slot.value != nil {
			parent.set(name, slot.value, slot.automatic)
		}
	}
}

func (m *merger) lostUpdate() *Failure {
	return &Failure{
		Kind:    Permanent,
		Message: fmt.Sprintf("two concurrent branches each read the variable %q and then set it, so an update would be lost", m.lost),
		Hint:    "return each branch's part, and combine loop_outputs or parallel_outputs in a later step",
	}
}
