// Package engine runs step graphs. It knows Starlark values, never Starlark code.
//
// Builtins assemble a graph of [Node] values, [NewPlan] fixes its names and
// paths, and [Plan.Run] walks it. The walker owns all policy: retries, errors,
// variables and the order of results. It has no goroutines, clock or effects of
// its own, and reaches the world only through a [Host].
package engine

import (
	"fmt"
	"slices"
	"time"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/lang/diag"
	"github.com/starflow-lang/starflow/lang/expr"
	"github.com/starflow-lang/starflow/lang/value"
)

// MaxNesting is how many patterns may enclose a task within one workflow.
const MaxNesting = 5

// A node may be used in many places, and a workflow starts a new count of
// nesting, so these bound the tree that a small script can describe.
const (
	maxHeight = 200
	maxSteps  = 1_000_000
)

// Kind says what a node is, and so which of its fields are set.
type Kind uint8

// The kinds of node, each with the meaning of its Branches.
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

func (k Kind) String() string {
	return [...]string{"task", "loop", "parallel", "route", "when", "repeat", "team", "workflow"}[k]
}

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

	nesting, height, steps int
}

// Measure must be called once n is filled in. It refuses a graph that is too
// deep or too large, and leaves one that can still be checked.
func (n *Node) Measure() (err error) {
	for _, branch := range n.Branches {
		for _, child := range branch {
			n.nesting, n.height, n.steps = max(n.nesting, child.nesting), max(n.height, child.height), n.steps+child.steps
		}
	}
	n.nesting, n.height, n.steps = n.nesting+1, n.height+1, n.steps+1
	if n.Kind == KindTask || n.Kind == KindWorkflow {
		n.nesting = 0
	}
	switch {
	case n.nesting > MaxNesting && n.steps <= maxSteps:
		n.nesting = 0
		return fmt.Errorf("Maximum nesting depth (%d) exceeded: wrap the inner patterns in a workflow, which starts a new count", MaxNesting) //nolint:staticcheck // PraisonAI's wording
	case n.height > maxHeight:
		err = fmt.Errorf("graph depth %w: workflows and patterns may nest %d deep in all", value.ErrLimit, maxHeight)
	case n.steps > maxSteps:
		err = fmt.Errorf("graph size %w: a workflow may hold %d steps", value.ErrLimit, maxSteps)
	default:
		return nil
	}
	n.Incomplete = true
	n.Branches, n.nesting, n.height, n.steps = make([][]*Node, len(n.Branches)), 0, 1, 1
	return err
}

// Clone returns a copy of n whose branches may be changed, and which must then be measured.
func (n *Node) Clone() *Node {
	clone := *n
	clone.Branches, clone.nesting, clone.height, clone.steps = make([][]*Node, len(n.Branches)), 0, 0, 0
	for i, branch := range n.Branches {
		clone.Branches[i] = slices.Clone(branch)
	}
	return &clone
}

// Task is a body and the policy around it.
type Task struct {
	Body Code
	// Definition holds the arguments that decide what the body does, unless that is a function.
	Definition []starlark.Value

	MaxRetries    int
	RetryMistakes bool // the task asked for retries, so a Mistake gets them too
	FixedDelay    bool // wait RetryDelay between attempts, and not 1, 2, 4 … s
	RetryDelay    time.Duration
	Timeout       time.Duration // for one attempt; zero for none
	RateLimit     *RateLimit
	Continue      bool // a failure does not halt the workflow

	ShouldRun      Code
	Context        []Dependency
	Guardrails     []Code
	OutputFile     Code
	OutputVariable string // "" for <name>_output

	// Gate marks a check between steps. When it succeeds it leaves no trace:
	// no record, no variable and no output. It runs only if a step has given
	// an output since the last gate.
	Gate bool
}

// Dependency names a task of the same workflow: by Node, or else by Name.
type Dependency struct {
	Node *Node
	Name string
}

// OnFailure says what a fork does when a task in one of its branches fails.
type OnFailure uint8

const (
	// PartialOK runs the other branches, and then halts if the task said so.
	PartialOK OnFailure = iota
	// FailAll runs the other branches, and then halts.
	FailAll
	// FailFast cancels the other branches, and halts.
	FailFast
	// InOrder starts no branch after one that halts, like a sequence.
	InOrder
)

// Fork is the policy of a pattern that runs many branches.
type Fork struct {
	Concurrent     bool
	MaxWorkers     int // zero for no bound
	OnFailure      OnFailure
	MaxFailures    int    // zero for no bound
	ItemVariable   string // loops only
	OutputVariable string // a second name for the list of outputs, or ""
}

// Route picks a branch by its key.
type Route struct {
	Keys       []string
	Matcher    *expr.Matcher
	HasDefault bool
}

// Repeat runs its body until its subject holds.
type Repeat struct {
	MaxIterations int
	Delay         time.Duration
	MayExhaust    bool // running out of iterations is no failure
}

// Hook is a moment at which a workflow calls a function of the script's.
type Hook uint8

// The hooks.
const (
	OnWorkflowStart Hook = iota
	OnStepStart
	OnStepComplete
	OnStepError
	OnWorkflowComplete
	HookCount
)

func (h Hook) String() string {
	return [...]string{"on_workflow_start", "on_step_start", "on_step_complete", "on_step_error", "on_workflow_complete"}[h]
}

// Workflow is a sequence with variables of its own.
type Workflow struct {
	Description    string
	Model          string  // for the agents that name none, or ""
	Params         []Param // always holds one named input
	History        bool
	Timeout        time.Duration // zero for none
	CleanupTimeout time.Duration
	Hooks          [HookCount]Code
}
