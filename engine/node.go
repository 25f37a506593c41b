package engine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/starflow-lang/starflow/lang/diag"
	"github.com/starflow-lang/starflow/lang/value"
)

// Kind says what a node is, and so which of its fields are set.
//
// A new pattern needs a Kind, a row in the table below and, if it has options,
// a field of [Node] that holds them as plain data.
type Kind uint8

// The kinds of node, each with the meaning of its Branches. The numbers are
// stored in histories, so new kinds go last.
const (
	KindTask     Kind = iota // its undo, if it has one
	KindLoop                 // the body
	KindParallel             // one for each branch
	KindRoute                // one for each key, then the default
	KindWhen                 // then, else
	KindRepeat               // the body
	KindTeam                 // one for each member, holding it alone
	KindWorkflow             // the steps, the cleanup
)

// kindRules is all that the planner and the walker know of one [Kind]. Only
// name and walk are required.
type kindRules struct {
	name string
	// walk runs a step of this kind.
	walk func(*strand, *Step) End
	// indexed says that the body runs many times, each with an index in its paths.
	indexed bool
	// sets lists the variables that walk sets. Empty names are ignored.
	sets func(*Step) []string
	// leastTasks counts the tasks that are sure to run. The default is none.
	leastTasks func(*Step) int
	// check follows a step before the run, to find unknown variables. By
	// default, each branch sees only the variables from before the step.
	check func(*flowChecker, *Step)
}

// kinds is indexed by Kind. It is filled in by init, since its functions refer to it.
var kinds []kindRules

func init() {
	kinds = []kindRules{
		KindTask: {
			name: "task", walk: (*strand).task,
			sets: taskSets, leastTasks: leastOfTask, check: (*flowChecker).task,
		},
		KindLoop: {
			name: "loop", walk: (*strand).loop, indexed: true,
			sets: loopSets, leastTasks: leastOfLoop, check: (*flowChecker).loop,
		},
		KindParallel: {
			name: "parallel", walk: (*strand).parallel,
			sets: always(varParallelOutputs), leastTasks: leastOfAllBranches,
		},
		KindRoute: {name: "route", walk: (*strand).route},
		KindWhen:  {name: "when", walk: (*strand).when},
		KindRepeat: {
			name: "repeat", walk: (*strand).repeat, indexed: true,
			sets: always(varRepeatIterations), leastTasks: leastOfFirstBranch, check: (*flowChecker).repeat,
		},
		KindTeam: {
			name: "team", walk: (*strand).team,
			leastTasks: leastOfAllBranches, check: (*flowChecker).team,
		},
		KindWorkflow: {
			name: "workflow", walk: (*strand).nestedFlow,
			leastTasks: leastOfFirstBranch, check: (*flowChecker).nestedFlow,
		},
	}
}

func taskSets(task *Step) []string {
	return []string{task.output, task.marker, strings.TrimPrefix(task.errorName, hiddenPrefix)}
}
func loopSets(loop *Step) []string { return []string{varLoopOutputs, loop.Fork.OutputVariable} }

func always(name string) func(*Step) []string {
	return func(*Step) []string { return []string{name} }
}

func (k Kind) String() string { return kinds[k].name }

// KindNamed is the inverse of [Kind.String].
func KindNamed(name string) (kind Kind, ok bool) {
	at := slices.IndexFunc(kinds, func(rules kindRules) bool { return rules.name == name })
	return Kind(max(at, 0)), at >= 0
}

// Indexed reports whether the steps below a node of this kind have an index in their paths.
func (k Kind) Indexed() bool { return kinds[k].indexed }

// A Node is a task or a pattern. It is immutable once measured.
type Node struct {
	Kind     Kind
	Name     string // "" if none was given
	Pos      diag.Pos
	Branches [][]*Node

	// Subject is what a pattern evaluates: a loop's items, the text that a
	// route matches, or the condition of a when or a repeat. It may be nil for
	// a route and for a repeat.
	Subject Code
	// Key, on a loop, is an [*Expr] that names each item. It may be nil.
	Key Code
	// Agent, on a team, stands in for the agent of a member that names none.
	Agent Code

	Task     *Task
	Fork     *Fork // for a loop, a parallel and a team
	Route    *Route
	Repeat   *Repeat
	Workflow *Workflow

	// Incomplete marks a node that is only for checking, as a part of it was
	// wrong. That part may have set any variable.
	Incomplete bool

	size nodeSize
}

// A nodeSize measures a node with all that lies below it.
type nodeSize struct {
	nesting int // the depth of patterns within the same workflow
	height  int
	steps   int
}

// MaxNesting is how many patterns may enclose a task within one workflow.
const MaxNesting = 5

// A node may be used in many places, and a workflow starts a new count of
// nesting, so these bound the tree that a small script can describe.
const (
	maxHeight = 200
	maxSteps  = 1_000_000
)

// Measure must be called once n is filled in. It refuses a graph that is too
// deep or too large, and leaves one that can still be checked.
func (n *Node) Measure() error {
	size := nodeSize{nesting: 1, height: 1, steps: 1}
	for _, branch := range n.Branches {
		for _, child := range branch {
			size.nesting = max(size.nesting, child.size.nesting+1)
			size.height = max(size.height, child.size.height+1)
			size.steps += child.size.steps
		}
	}
	if n.Kind == KindTask || n.Kind == KindWorkflow {
		size.nesting = 0
	}
	n.size = size

	switch {
	case size.nesting > MaxNesting && size.steps <= maxSteps:
		n.size.nesting = 0
		//nolint:staticcheck // The capital letter is PraisonAI's wording.
		return fmt.Errorf("Maximum nesting depth (%d) exceeded: "+
			"wrap the inner patterns in a workflow, which starts a new count", MaxNesting)
	case size.height > maxHeight:
		n.dropBranches()
		return fmt.Errorf("graph depth %w: workflows and patterns may nest %d deep in all", value.ErrLimit, maxHeight)
	case size.steps > maxSteps:
		n.dropBranches()
		return fmt.Errorf("graph size %w: a workflow may hold %d steps", value.ErrLimit, maxSteps)
	}
	return nil
}

func (n *Node) dropBranches() {
	n.Incomplete = true
	n.Branches = make([][]*Node, len(n.Branches))
	n.size = nodeSize{height: 1, steps: 1}
}

// Clone returns a copy of n whose branches may be changed, and which must then be measured.
func (n *Node) Clone() *Node {
	clone := *n
	clone.Branches = make([][]*Node, len(n.Branches))
	for i, branch := range n.Branches {
		clone.Branches[i] = slices.Clone(branch)
	}
	return &clone
}
