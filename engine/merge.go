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
	from := w.scope
	for _, at := range from.used {
		name := from.names[at]
		theirs := &from.slots[at]
		if theirs.read {
			f.noteRead(w, name, theirs)
		}
		if theirs.value == nil {
			continue
		}
		if f.isSeenByLaterBranches(theirs) {
			f.parent.scope.set(name, theirs.value, theirs.automatic)
			if f.merged.find(name) < 0 {
				continue
			}
		}
		ours := f.merged.use(name)
		if replaces(name, ours, theirs.value, w.branch.rank) {
			ours.value = theirs.value
			ours.automatic = theirs.automatic
			ours.rank = int32(w.branch.rank)
		}
	}
	from.clear()
}

func (f *fork) isSeenByLaterBranches(written *slot) bool {
	return !f.step.Fork.Concurrent && (!written.automatic || f.step.Kind == KindTeam)
}

// replaces reports whether a value from a branch of that rank wins over the one merged so far.
func replaces(name string, merged *slot, v starlark.Value, rank int) bool {
	if isHidden(name) && (merged.value == failedMarker) != (v == failedMarker) {
		return v == failedMarker // A dependency that failed in any branch has failed.
	}
	return merged.value == nil || int(merged.rank) < rank
}

// noteRead checks a variable that a concurrent branch read from outside itself.
func (f *fork) noteRead(w *worker, name string, theirs *slot) {
	u := update{name: name, version: -1}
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
		name := m.merged.names[at]
		slot := &m.merged.slots[at]
		if slot.read {
			parent.get(name)
		}
		if slot.value != nil {
			parent.set(name, slot.value, slot.automatic)
		}
	}
}

func (m *merger) lostUpdate() *Failure {
	const format = "two concurrent branches each read the variable %q and then set it, so an update would be lost"
	return &Failure{
		Kind:    Permanent,
		Message: fmt.Sprintf(format, m.lost),
		Hint:    "return each branch's part, and combine loop_outputs or parallel_outputs in a later step",
	}
}
