// Package engine runs step graphs. It knows Starlark values, never Starlark code.
//
// Builtins assemble a graph of [Node] values, [NewPlan] fixes its names and
// paths, and [Plan.Run] walks it. The walker owns all policy: retries, errors,
// variables and the order of results. It has no goroutines, clock or effects of
// its own, and reaches the world only through a [Host].
package engine

import (
	"time"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/lang/expr"
)

// Task is a body and the policy around it.
type Task struct {
	Body Code
	// Definition holds the arguments that decide what the body does, unless that is a function.
	Definition []starlark.Value `json:"-"`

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
	Description string
	Models      []string // for the agents that name none, to be tried in order
	// CacheAge is how old a cached reply may be, for the agents that do not say. Zero says nothing.
	CacheAge       time.Duration
	Params         []Param // always holds one named input
	InputVariable  string  // the parameter that stands for the input, or ""
	History        bool
	Timeout        time.Duration // zero for none
	CleanupTimeout time.Duration
	Hooks          [HookCount]Code
	Triggers       []Trigger `json:"-"`
	// Lock is a template for the name of the lock that a run must hold, or nil.
	Lock *expr.Template `json:"-"`
}

// A Trigger says when a server starts a workflow. It is a schedule if it has a Cron, and otherwise a webhook.
type Trigger struct {
	Cron string
	// Zone names the schedule's time zone.
	Zone string
	// CatchUp says which of the schedule's missed times still run: "latest", "all" or "none".
	CatchUp string
	// Secret names the environment variable that holds the webhook's key.
	Secret string
}
