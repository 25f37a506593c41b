package engine

import (
	"container/heap"
	"slices"
	"strings"
)

// A teamOrder says how the members of a team depend on one another. Each member
// is known by its index.
type teamOrder struct {
	needs    [][]int // sorted
	neededBy [][]int
	order    []int // as listed, as far as the dependencies allow
	rank     []int // each member's place in order
}

func (p *planner) orderTeam(team *Step) {
	count := len(team.Branches)
	t := &teamOrder{needs: memberNeeds(team), neededBy: make([][]int, count), rank: make([]int, count)}
	team.team = t
	for member, needs := range t.needs {
		for _, needed := range needs {
			t.neededBy[needed] = append(t.neededBy[needed], member)
		}
	}
	queue := t.newQueue()
	for queue.hasReady() {
		member := queue.pop()
		t.rank[member] = len(t.order)
		t.order = append(t.order, member)
		queue.release(member)
	}
	if len(t.order) < count {
		p.faultf(team, "team: its tasks depend on one another in a cycle: %s", queue.cycle(team))
	}
}

// memberNeeds lists, for each member, the members that hold a task which it depends on.
func memberNeeds(team *Step) [][]int {
	holders := map[string][]int{} // by marker
	team.visitMembers(func(member int, s *Step) {
		if s.marker != "" {
			holders[s.marker] = append(holders[s.marker], member)
		}
	})
	needs := make([][]int, len(team.Branches))
	team.visitMembers(func(member int, s *Step) {
		for _, dependency := range s.context {
			members := holders[dependency.marker]
			withinMember := dependency.Node != s.Node && slices.Contains(members, member)
			if !withinMember {
				needs[member] = append(needs[member], members...)
			}
		}
	})
	for member := range needs {
		slices.Sort(needs[member])
		needs[member] = slices.Compact(needs[member])
	}
	return needs
}

func (s *Step) visitMembers(f func(member int, s *Step)) {
	for member, branch := range s.Branches {
		for _, step := range branch {
			step.visit(func(s *Step) { f(member, s) })
		}
	}
}

// A readyQueue hands out a team's members once those that they need have ended.
type readyQueue struct {
	*teamOrder
	unmet []int // how many members each still waits for
	ready lowestFirst
}

func (t *teamOrder) newQueue() *readyQueue {
	q := &readyQueue{teamOrder: t, unmet: make([]int, len(t.needs))}
	for member, needs := range t.needs {
		q.unmet[member] = len(needs)
		if len(needs) == 0 {
			q.ready = append(q.ready, member)
		}
	}
	return q
}

func (q *readyQueue) hasReady() bool { return len(q.ready) > 0 }

func (q *readyQueue) pop() int { return heap.Pop(&q.ready).(int) }

// release readies the members that waited only for the one that has ended.
func (q *readyQueue) release(ended int) {
	for _, member := range q.neededBy[ended] {
		q.unmet[member]--
		if q.unmet[member] == 0 {
			heap.Push(&q.ready, member)
		}
	}
}

// cycle names a cycle among the members that never became ready.
func (q *readyQueue) cycle(team *Step) string {
	isStuck := func(member int) bool { return q.unmet[member] > 0 }
	member := slices.IndexFunc(q.unmet, func(unmet int) bool { return unmet > 0 })
	var names []string
	places := map[int]int{} // where each member stands in names
	for {
		names = append(names, team.Branches[member][0].Name)
		if first, seen := places[member]; seen {
			return strings.Join(names[first:], " -> ")
		}
		places[member] = len(names) - 1
		needs := q.needs[member]
		member = needs[slices.IndexFunc(needs, isStuck)]
	}
}

// lowestFirst is a [heap.Interface].
type lowestFirst []int

func (h lowestFirst) Len() int           { return len(h) }
func (h lowestFirst) Less(i, j int) bool { return h[i] < h[j] }
func (h lowestFirst) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *lowestFirst) Push(x any)        { *h = append(*h, x.(int)) }

func (h *lowestFirst) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
