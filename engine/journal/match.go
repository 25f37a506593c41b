package journal

import (
	"slices"
	"strconv"

	"github.com/starflow-lang/starflow/engine"
)

// After an edit, each step of the new graph takes over the ID of the step that it
// was, and with that ID its records. Whether a record still holds is decided
// later, by its code and by what it read. A generous match therefore costs a
// question at most, while a missed one would repeat an effect unasked.

// A matcher pairs the steps of a new graph with those of the recorded one.
type matcher struct {
	newer *graph
	older *graph
	was   map[*node]*node // for each new step that has a match
	taken map[*node]bool  // the old steps that have one
}

// inherit gives g the IDs of the recorded graph. It returns what each step was, if anything.
func (g *graph) inherit(older *graph, edited bool) map[*node]*node {
	m := &matcher{newer: g, older: older, was: map[*node]*node{}, taken: map[*node]bool{}}
	m.pair(g.nodes[0], older.nodes[0])
	if !edited && g.firstDifference(older) == nil {
		for i, n := range g.nodes {
			m.pair(n, older.nodes[i])
		}
	} else {
		m.matchTasks()
		m.matchPatterns()
	}
	m.renumber()
	return m.was
}

// firstDifference returns the first step that has another place in the two graphs, or nil.
func (g *graph) firstDifference(other *graph) *node {
	for i, n := range g.nodes {
		if i == len(other.nodes) || n.Kind != other.nodes[i].Kind || !samePlace(n, other.nodes[i]) {
			return n
		}
	}
	if len(other.nodes) > len(g.nodes) {
		return other.nodes[len(g.nodes)]
	}
	return nil
}

// samePlace compares names by their digests, since the stored text is masked.
func samePlace(n, older *node) bool {
	if older.Names == 0 { // Format 1 has no digests, and its JSON replaced what is not UTF-8.
		return string([]rune(n.step.Place())) == older.Place
	}
	return n.Names == older.Names && n.Parent == older.Parent && n.Branch == older.Branch
}

func (m *matcher) pair(n, old *node) {
	m.was[n] = old
	m.taken[old] = true
}

// A trait is what two steps must share to be paired. The zero trait pairs none.
type trait struct {
	a, b uint64
	text string
}

// pairBy pairs, in order, the steps of one class that have no match yet and share a trait.
func (m *matcher) pairBy(tasks bool, traitOf func(*node) trait) {
	waiting := map[trait][]*node{}
	for _, old := range slices.Concat(m.older.nodes, m.older.removed) {
		if !m.taken[old] && old.is(engine.KindTask) == tasks {
			shared := traitOf(old)
			waiting[shared] = append(waiting[shared], old)
		}
	}
	delete(waiting, trait{})
	for _, n := range m.newer.nodes {
		if m.was[n] != nil || n.is(engine.KindTask) != tasks {
			continue
		}
		shared := traitOf(n)
		if candidates := waiting[shared]; len(candidates) > 0 {
			m.pair(n, candidates[0])
			waiting[shared] = candidates[1:]
		}
	}
}

func (m *matcher) matchTasks() {
	// The same names and code. Among twins, those in the same patterns go first.
	m.pairBy(true, func(n *node) trait { return trait{a: n.Names, b: n.Digest, text: n.setting()} })
	m.pairBy(true, func(n *node) trait { return trait{a: n.Names, b: n.Digest} })
	// A named task that was edited.
	m.pairBy(true, func(n *node) trait {
		if n.isUnnamed() {
			return trait{}
		}
		return trait{a: n.Names}
	})
	m.matchFormat1Tasks()
	// A task that was renamed, or moved into another pattern.
	m.pairBy(true, func(n *node) trait { return trait{a: n.Digest, b: uint64(n.depth())} })
	// A named task that was edited, while a pattern around it was renamed, added or removed.
	m.pairBy(true, func(n *node) trait {
		if n.isUnnamed() {
			return trait{}
		}
		return trait{a: uint64(n.depth()), text: n.Name}
	})
	// An unnamed task that takes the place of one that is gone.
	m.matchNeighbours(false)
	m.matchNeighbours(true)
}

// isUnnamed reports whether the node is a task of the new graph that is known only by its number.
func (n *node) isUnnamed() bool { return n.step != nil && n.step.Node.Name == "" }

// setting describes the patterns around a step, and which of their branches holds it.
func (n *node) setting() string {
	var text []byte
	for ; n.parent != nil; n = n.parent {
		text = strconv.AppendUint(text, n.parent.Digest, 36)
		switch {
		case n.parent.is(engine.KindRoute) && n.Branch < len(n.parent.Keys):
			text = append(text, n.parent.Keys[n.Branch]...)
		case n.parent.is(engine.KindWhen):
			text = strconv.AppendInt(text, int64(n.Branch), 10)
		}
	}
	return string(text)
}

// matchNeighbours pairs unnamed tasks with old ones that follow the same matched
// task, or with backwards, that precede it.
func (m *matcher) matchNeighbours(backwards bool) {
	neighbour := map[*node]int{} // the old ID of the nearest matched task, or 0
	for _, g := range []*graph{m.older, m.newer} {
		nodes := slices.Clone(g.nodes)
		if backwards {
			slices.Reverse(nodes)
		}
		nearest := 0
		for _, n := range nodes {
			switch {
			case !n.is(engine.KindTask):
			case m.taken[n]:
				nearest = n.ID
			case m.was[n] != nil:
				nearest = m.was[n].ID
			default:
				neighbour[n] = nearest
			}
		}
	}
	m.pairBy(true, func(n *node) trait {
		if n.isRemoved() || n.step != nil && !n.isUnnamed() {
			return trait{}
		}
		tidiesUp := n.inCleanup || n.undoOf != nil
		return trait{a: uint64(neighbour[n]), b: uint64(n.depth()), text: strconv.FormatBool(tidiesUp)}
	})
}

// matchPatterns pairs the patterns around matched tasks, and then the others by their names.
func (m *matcher) matchPatterns() {
	for _, task := range m.newer.nodes {
		if !task.is(engine.KindTask) || m.was[task] == nil {
			continue
		}
		n := task.parent
		old := m.was[task].parent
		for n != nil && old != nil && n.Kind == old.Kind && m.was[n] == nil && !m.taken[old] && !n.is(engine.KindTask) {
			m.pair(n, old)
			n = n.parent
			old = old.parent
		}
	}
	m.pairBy(false, func(n *node) trait { return trait{a: n.Names, b: n.Digest} })
	m.pairBy(false, func(n *node) trait { return trait{a: n.Names} })
	m.pairBy(false, func(n *node) trait { return trait{text: n.Kind + " " + n.Place} })
}

// renumber gives out the IDs, and keeps the old steps that have no match, since a
// later edit may bring them back.
func (m *matcher) renumber() {
	lastID := 0
	for _, old := range slices.Concat(m.older.nodes, m.older.removed) {
		lastID = max(lastID, old.ID)
		if m.taken[old] {
			continue
		}
		removed := *old
		if !old.isRemoved() {
			removed.ParentID = old.parent.ID
		}
		m.newer.removed = append(m.newer.removed, &removed)
	}
	for _, n := range m.newer.nodes {
		if old := m.was[n]; old != nil {
			n.ID = old.ID
			n.Format1 = old.Format1
			n.KeyChanges = old.KeyChanges
			if n.Key != old.Key {
				n.KeyChanges++
			}
		} else {
			lastID++
			n.ID = lastID
		}
	}
	m.newer.index()
}
