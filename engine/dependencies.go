package engine

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/starflow-lang/starflow/lang/diag"
)

// A taskIndex finds the tasks of one workflow.
type taskIndex struct {
	steps   map[*Node][]*Step // the places where a node is used
	named   map[string][]*Node
	markers map[string]int // how many tasks of each name have a marker
}

func newTaskIndex(tasks []*Step) *taskIndex {
	index := &taskIndex{
		steps:   make(map[*Node][]*Step, len(tasks)),
		named:   make(map[string][]*Node, len(tasks)),
		markers: map[string]int{},
	}
	for _, task := range tasks {
		if index.steps[task.Node] == nil {
			index.named[task.Name] = append(index.named[task.Name], task.Node)
		}
		index.steps[task.Node] = append(index.steps[task.Node], task)
	}
	return index
}

// linkDependencies resolves every task's context within one workflow.
//
// A task that others depend on leaves its output, or its failure, in a hidden
// variable: its marker. Dependents thus follow the ordinary rules of scope.
// Inside a loop, each iteration sees its own run of the task.
func (p *planner) linkDependencies(flow *flowPlanner) {
	var index *taskIndex
	for _, task := range flow.tasks {
		if len(task.Task.Context) == 0 {
			continue
		}
		if index == nil {
			index = newTaskIndex(flow.tasks)
		}
		p.linkTask(task, index)
	}
	for _, team := range flow.teams {
		p.orderTeam(team)
	}
}

func (p *planner) linkTask(task *Step, index *taskIndex) {
	taken := map[string]bool{}
	for _, dependency := range task.Task.Context {
		steps := p.resolve(task, dependency, index)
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
		if first.marker != "" {
			continue
		}
		index.markers[first.Name]++
		for _, step := range steps {
			step.marker = hiddenPrefix + strconv.Itoa(index.markers[first.Name]) + first.Name
		}
	}
}

// resolve returns the steps that a dependency of task means, or nil after a fault.
func (p *planner) resolve(task *Step, dependency Dependency, index *taskIndex) []*Step {
	const absent = "task %s: its context names %s, which is not in this workflow%s"
	if dependency.Node != nil {
		steps := index.steps[dependency.Node]
		if steps == nil {
			p.faultf(task, absent, task.Name, cmp.Or(dependency.Node.Name, "a task"), "")
		}
		return steps
	}
	nodes := index.named[dependency.Name]
	switch len(nodes) {
	case 0:
		suggestion := diag.DidYouMean(dependency.Name, slices.Collect(maps.Keys(index.named)))
		p.faultf(task, absent, task.Name, dependency.Name, suggestion)
	case 1:
		return index.steps[nodes[0]]
	default:
		const ambiguous = "task %s: its context names %s, but %d tasks have that name"
		p.faultf(task, ambiguous, task.Name, dependency.Name, len(nodes))
	}
	return nil
}
