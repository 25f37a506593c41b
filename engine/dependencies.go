package engine

import (
	"cmp"
	"container/heap"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/starflow-lang/starflow/lang/diag"
)

// linkDependencies resolves every task's context within one workflow.
//
// A task that others depend on leaves its output, or its failure, in a hidden
// variable. Dependents thus follow the ordinary rules of scope: inside a loop,
// each iteration sees its own run of the task.
func (p *planner) linkDependencies(flow *flowPlanner) {
	var uses map[*Node][]*Step
	var named map[string][]*Node
	markers := map[string]int{}
	for _, task := range flow.tasks {
		if len(task.Task.Context) > 0 && uses == nil {
			uses, named = indexTasks(flow.tasks)
		}
		taken := map[string]bool{}
		for _, dependency := range task.Task.Context {
			steps := uses[p.resolve(task, dependency, uses, named)]
			if len(steps) == 0 {
				continue
			}
			first := steps[0]
			if taken[first.Name] {
				p.faultf(task, "task %s: its context holds two tasks named %s", task.Name, first.Name)
				continue
			}
			taken[first.Name] = true
			task.context = append(task.context, first)
			if first.marker == "" {
				markers[first.Name]++
				for _, step := range steps {
					step.marker = hiddenPrefix + strconv.Itoa(markers[first.Name]) + first.Name
				}
			}
		}
	}
	for _, team := range flow.teams {
		p.orderTeam(team)
	}
}

func indexTasks(tasks []*Step) (uses map[*Node][]*Step, named map[string][]*Node) {
	uses, named = make(map[*Node][]*Step, len(tasks)), make(map[string][]*Node, len(tasks))
	for _, task := range tasks {
		if uses[task.Node] = append(uses[task.Node], task); len(uses[task.Node]) == 1 {
			named[task.Name] = append(named[task.Name], task.Node)
		}
	}
	return uses, named
}

// resolve returns the node that a dependency of task means, or nil after a fault.
func (p *planner) resolve(task *Step, dependency Dependency, uses map[*Node][]*Step, named map[string][]*Node) *Node {
	switch nodes := named[dependency.Name]; {
	case dependency.Node != nil && uses[dependency.Node] == nil:
		p.faultf(task, "task %s: its context names %s, which is not in this workflow", task.Name, cmp.Or(dependency.Node.Name, "a task"))
	case dependency.Node != nil:
		return dependency.Node
	case len(nodes) == 0:
		p.faultf(task, "task %s: its context names %s, which is not in this workflow%s",
			task.Name, dependency.Name, diag.DidYouMean(dependency.Name, slices.Collect(maps.Keys(named))))
	case len(nodes) > 1:
		p.faultf(task, "task %s: its context names %s, but %d tasks have that name", task.Name, dependency.Name, len(nodes))
	default:
		return nodes[0]
	}
	return nil
}

// teamOrder is how the members of a team depend on one another, by index.
type teamOrder struct {
	needs    [][]int // sorted
	neededBy [][]int
	order    []int // as listed, as far as the dependencies allow
	rank     []int // each member's place in order
}

func (p *planner) orderTeam(team *Step) {
	count := len(team.Branches)
	t := &teamOrder{needs: make([][]int, count), neededBy: make([][]int, count), rank: make([]int, count)}
	team.team = t
	holders := map[string][]int{}
	team.visitMembers(func(member int, s *Step) {
		if s.marker != "" {
			holders[s.marker] = append(holders[s.marker], member)
		}
	})
	team.visitMembers(func(member int, s *Step) {
		for _, dependency := range s.context {
			if members := holders[dependency.marker]; dependency.Node == s.Node || !slices.Contains(members, member) {
				t.needs[member] = append(t.needs[member], members...)
			}
		}
	})
	for member := range t.needs {
		slices.Sort(t.needs[member])
		t.needs[member] = slices.Compact(t.needs[member])
		for _, needed := range t.needs[member] {
			t.neededBy[needed] = append(t.neededBy[needed], member)
		}
	}
	queue := t.newQueue()
	for queue.ready.Len() > 0 {
		member := queue.pop()
		t.rank[member], t.order = len(t.order), append(t.order, member)
		queue.release(member)
	}
	if len(t.order) < count {
		p.faultf(team, "team: its tasks depend on one another in a cycle: %s", queue.cycle(team))
	}
}

func (s *Step) visitMembers(f func(member int, s *Step)) {
	for member, branch := range s.Branches {
		for _, step := range branch {
			step.visit(func(s *Step) { f(member, s) })
		}
	}
}

// readyQueue hands out a team's members once those that they need have ended.
type readyQueue struct {
	*teamOrder
	unmet []int
	ready lowestFirst
}

func (t *teamOrder) newQueue() *readyQueue {
	q := &readyQueue{teamOrder: t, unmet: make([]int, len(t.needs))}
	for member, needs := range t.needs {
		if q.unmet[member] = len(needs); len(needs) == 0 {
			q.ready = append(q.ready, member)
		}
	}
	return q
}

func (q *readyQueue) pop() int { return heap.Pop(&q.ready).(int) }

func (q *readyQueue) release(ended int) {
	for _, member := range q.neededBy[ended] {
		if q.unmet[member]--; q.unmet[member] == 0 {
			heap.Push(&q.ready, member)
		}
	}
}

// cycle names a cycle among the members that never became ready.
func (q *readyQueue) cycle(team *Step) string {
	stuck := func(member int) bool { return q.unmet[member] > 0 }
	member := slices.IndexFunc(q.unmet, func(unmet int) bool { return unmet > 0 })
	var names []string
	for at := map[int]int{}; ; member = q.needs[member][slices.IndexFunc(q.needs[member], stuck)] {
		names = append(names, team.Branches[member][0].Name)
		if first, seen := at[member]; seen {
			return strings.Join(names[first:], " -> ")
		}
		at[member] = len(names) - 1
	}
}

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
