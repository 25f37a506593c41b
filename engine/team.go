package engine

import (
	"cmp"
	"slices"
	"sync"

	"go.starlark.net/starlark"
)

// team gives the output of its last listed member that succeeded.
func (s *strand) team(step *Step) End {
	size := len(step.Branches)
	members := &memberSource{step: step, queue: step.team.newQueue(), outputs: make([]starlark.Value, size)}
	f := s.newFork(step, members, size)
	if step.Fork.Concurrent {
		f.board = &teamBoard{teamOrder: step.team, writes: map[string][]teamWrite{}, reaches: map[[2]int]bool{}}
	}
	if e := f.run(); e != goOn {
		return e
	}
	for _, output := range slices.Backward(members.outputs) {
		if output != nil {
			s.give(output)
			return goOn
		}
	}
	s.LastFailed = s.LastFailed || f.failures > 0
	return goOn
}

// A memberSource hands out a team's members as they become ready.
type memberSource struct {
	step    *Step
	queue   *readyQueue
	outputs []starlark.Value // of the members that succeeded
	latest  starlark.Value   // of the last of them to end
}

// next gives a member the output of the last member that it depends on, so that
// it sees the same whether or not the team is concurrent.
func (m *memberSource) next(b *branch) (ok, more bool, failure *Failure) {
	if !m.queue.hasReady() {
		return false, false, nil
	}
	b.index = m.queue.pop()
	b.rank = m.queue.rank[b.index]
	b.steps = m.step.Branches[b.index]
	if m.latest != nil && m.buildsOnLatest(b.steps[0]) {
		b.previous = m.latest
	}
	for _, needed := range m.queue.needs[b.index] {
		if output := m.outputs[needed]; output != nil {
			b.previous = output
		}
	}
	return true, m.queue.hasReady(), nil
}

// buildsOnLatest reports whether a member gets the output of whichever came
// before it. Only an agent with no context does, in a team that takes turns.
func (m *memberSource) buildsOnLatest(member *Step) bool {
	task := member.Task
	return !m.step.Fork.Concurrent && task != nil && len(task.Context) == 0 && task.Body.Traits().Kind == CodeAgent
}

func (m *memberSource) ended(w *worker) {
	index := w.branch.index
	switch w.end {
	case goOn:
		if w.Produced && !w.LastFailed {
			m.outputs[index] = w.Previous
			m.latest = w.Previous
		}
	case halted:
		m.step.Branches[index][0].visit(w.failIfUnreached)
	default:
		return
	}
	if w.fork.board != nil {
		w.fork.board.post(index, w.scope)
	}
	m.queue.release(index)
}

// failIfUnreached marks a task of a halted member as failed if it never ran, so
// that what depends on it fails too.
func (w *worker) failIfUnreached(step *Step) {
	if step.marker == "" {
		return
	}
	if at := w.scope.find(step.marker); at < 0 || w.scope.slots[at].value == nil {
		w.scope.set(step.marker, failedMarker, true)
	}
}

// A teamBoard holds what the members of a concurrent team have set. A member
// sees only what those that it depends on set, and so nothing that depends on timing.
type teamBoard struct {
	*teamOrder
	mu      sync.Mutex
	writes  map[string][]teamWrite // for each variable, in the order of rank
	reaches map[[2]int]bool        // the answers of dependsOn so far
}

type teamWrite struct {
	member int
	value  starlark.Value
}

// post shows what a member has set to those that depend on it.
func (b *teamBoard) post(member int, from *scope) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, at := range from.used {
		if v := from.slots[at].value; v != nil {
			name := from.names[at]
			writes := b.writes[name]
			b.writes[name] = slices.Insert(writes, b.before(writes, member), teamWrite{member, v})
		}
	}
}

// before returns how many of writes come from members that rank below member.
func (b *teamBoard) before(writes []teamWrite, member int) int {
	byRank := func(w teamWrite, rank int) int { return cmp.Compare(b.rank[w.member], rank) }
	at, _ := slices.BinarySearchFunc(writes, b.rank[member], byRank)
	return at
}

// dependsOn also follows dependencies of dependencies. The caller holds mu.
func (b *teamBoard) dependsOn(member, other int) bool {
	_, direct := slices.BinarySearch(b.needs[member], other)
	if direct || b.rank[member] <= b.rank[other] {
		return direct
	}
	pair := [2]int{member, other}
	reaches, known := b.reaches[pair]
	if !known {
		reaches = slices.ContainsFunc(b.needs[member], func(needed int) bool { return b.dependsOn(needed, other) })
		b.reaches[pair] = reaches
	}
	return reaches
}

// latest returns the last write of name that member depends on. The caller holds mu.
func (b *teamBoard) latest(name string, member int) (v starlark.Value, from int) {
	if len(b.needs[member]) == 0 {
		return nil, -1
	}
	writes := b.writes[name]
	for _, w := range slices.Backward(writes[:b.before(writes, member)]) {
		if b.dependsOn(member, w.member) {
			return w.value, w.member
		}
	}
	return nil, -1
}

// A teamMember is one member's view of the board.
type teamMember struct {
	board *teamBoard
	index int
}

// inherited returns a variable and the member that set it, or nil and -1.
func (m *teamMember) inherited(name string) (v starlark.Value, from int) {
	m.board.mu.Lock()
	defer m.board.mu.Unlock()
	return m.board.latest(name, m.index)
}

func (m *teamMember) eachInherited(f func(name string)) {
	m.board.mu.Lock()
	defer m.board.mu.Unlock()
	for name := range m.board.writes {
		if v, _ := m.board.latest(name, m.index); v != nil {
			f(name)
		}
	}
}
