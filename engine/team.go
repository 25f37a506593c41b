package engine

import (
	"cmp"
	"slices"
	"sync"

	"go.starlark.net/starlark"
)

func (s *strand) team(step *Step) end {
	members := &memberSource{step: step, queue: step.team.newQueue(), outputs: make([]starlark.Value, len(step.Branches))}
	f := s.newFork(step, members, len(step.Branches))
	if step.Fork.Concurrent {
		f.board = &teamBoard{teamOrder: step.team, writes: map[string][]teamWrite{}, reaches: map[[2]int]bool{}}
	}
	e := f.run()
	if e != goOn {
		return e
	}
	for _, output := range slices.Backward(members.outputs) {
		if output != nil {
			s.give(output)
			return goOn
		}
	}
	s.lastFailed = s.lastFailed || f.failures > 0
	return goOn
}

// memberSource hands out a team's members as they become ready.
type memberSource struct {
	step    *Step
	queue   *readyQueue
	outputs []starlark.Value // of the members that succeeded
	latest  starlark.Value   // the last of them to end
}

// next gives a member the output of the last member that it depends on, so that
// it sees the same whether or not the team is concurrent. Only an agent with no
// context, in a team that takes turns, builds on whichever member came before.
func (m *memberSource) next(b *branch) (ok, more bool, failure *Failure) {
	if m.queue.ready.Len() == 0 {
		return false, false, nil
	}
	b.index = m.queue.pop()
	b.rank, b.steps = m.queue.rank[b.index], m.step.Branches[b.index]
	if task := b.steps[0].Task; task != nil && m.latest != nil && !m.step.Fork.Concurrent && len(task.Context) == 0 && task.Body.Traits().Kind == CodeAgent {
		b.previous = m.latest
	}
	for _, needed := range m.queue.needs[b.index] {
		if output := m.outputs[needed]; output != nil {
			b.previous = output
		}
	}
	return true, m.queue.ready.Len() > 0, nil
}

func (m *memberSource) ended(w *worker) {
	index := w.branch.index
	switch w.end {
	case goOn:
		if w.produced && !w.lastFailed {
			m.outputs[index], m.latest = w.previous, w.previous
		}
	case halted: // what depends on a task that the member never reached fails too
		m.step.Branches[index][0].visit(func(s *Step) {
			if at := w.scope.find(s.marker); s.marker != "" && (at < 0 || w.scope.slots[at].value == nil) {
				w.scope.set(s.marker, starlark.False, true)
			}
		})
	default:
		return
	}
	if w.fork.board != nil {
		w.fork.board.post(index, w.scope)
	}
	m.queue.release(index)
}

// A teamBoard holds what the members of a concurrent team have set. A member
// sees only what those that it depends on set, and so nothing that depends on timing.
type teamBoard struct {
	*teamOrder
	mu      sync.Mutex
	writes  map[string][]teamWrite // by rank
	reaches map[[2]int]bool
}

type teamWrite struct {
	member int
	value  starlark.Value
}

func (b *teamBoard) post(member int, from *scope) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, at := range from.used {
		if v := from.slots[at].value; v != nil {
			writes := b.writes[from.names[at]]
			b.writes[from.names[at]] = slices.Insert(writes, b.before(writes, member), teamWrite{member, v})
		}
	}
}

// before returns how many of writes come from members that rank below member.
func (b *teamBoard) before(writes []teamWrite, member int) int {
	at, _ := slices.BinarySearchFunc(writes, b.rank[member], func(w teamWrite, rank int) int { return cmp.Compare(b.rank[w.member], rank) })
	return at
}

func (b *teamBoard) dependsOn(member, other int) bool {
	if _, direct := slices.BinarySearch(b.needs[member], other); direct || b.rank[member] <= b.rank[other] {
		return direct
	}
	reaches, known := b.reaches[[2]int{member, other}]
	if !known {
		reaches = slices.ContainsFunc(b.needs[member], func(needed int) bool { return b.dependsOn(needed, other) })
		b.reaches[[2]int{member, other}] = reaches
	}
	return reaches
}

// latest returns the last write of name that member depends on.
func (b *teamBoard) latest(name string, member int) (v starlark.Value, from int) {
	if writes := b.writes[name]; len(b.needs[member]) > 0 {
		for _, w := range slices.Backward(writes[:b.before(writes, member)]) {
			if b.dependsOn(member, w.member) {
				return w.value, w.member
			}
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
