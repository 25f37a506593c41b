package builtins

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/lang/diag"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/lang/value"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// A mock stands in for the body of each task of its name, and
// for the agent of its name.
type mock struct {
	name string
	body code
}

// givenOutput is a mock that is no function.
type givenOutput struct{ outcome engine.Outcome }

func (g givenOutput) run(_ *runner, _ *engine.Call, outcome *engine.Outcome) error {
	*outcome = g.outcome
	return nil
}

func mocksArg(t *script.Thread, args *script.Args) (mocks []mock) {
	given := script.As[*starlark.Dict](args, "mocks", "dict")
	if given == nil {
		return nil
	}
	for key, v := range given.Entries() {
		name, ok := key.(starlark.String)
		if !ok {
			args.Reject("mocks", fmt.Errorf("got a key of type %s, want a task's name", key.Type()))
			continue
		}
		body, err := newMockBody(t, v)
		if err != nil {
			args.Reject("mocks", fmt.Errorf("%s: %w", name, err))
			continue
		}
		mocks = append(mocks, mock{name: string(name), body: body})
	}
	return mocks
}

func newMockBody(t *script.Thread, v starlark.Value) (_ code, err error) {
	if _, ok := v.(starlark.Callable); ok {
		return newFunction(t, v, "ctx")
	}
	var given givenOutput
	if result, ok := v.(*stepResult); ok {
		v = result.output
		given.outcome.Stop = result.stop
		given.outcome.Writes, err = sealVariables(result.variables, sealCopy(t))
		if err != nil {
			return nil, err
		}
	}
	given.outcome.Value, err = sealCopy(t)(v)
	return given, err
}

// newMockedLaunch is NewLaunch with stand-ins for some tasks and nested workflows.
func (rt *Runtime) newMockedLaunch(step *Step, variables []value.Entry, mocks []mock) (*Launch, error) {
	if len(mocks) == 0 {
		return rt.NewLaunch(step, variables)
	}
	whole, faults := step.Plan()
	if faults != nil {
		return nil, rt.Annotate(faults)
	}
	names := rt.mockableNames(whole)
	bodies := make(map[string]code, len(mocks))
	for _, m := range mocks {
		if !slices.Contains(names, m.name) {
			return nil, unknownMock(m.name, names)
		}
		bodies[m.name] = m.body
	}
	hollow := hollowed(step.node, bodies, map[*engine.Node]*engine.Node{})
	launch, err := rt.NewLaunch(&Step{node: hollow}, variables)
	if err != nil {
		return nil, err
	}
	launch.Step = step
	launch.mocks = bodies
	return launch, nil
}

func (rt *Runtime) mockableNames(plan *engine.Plan) (names []string) {
	for name := range rt.agentNames.Range {
		names = append(names, name.(string))
	}
	for _, step := range plan.Steps[1:] {
		if step.Kind == engine.KindTask || step.Kind == engine.KindWorkflow && step.Node.Name != "" && !inUndo(step) {
			names = append(names, step.Name)
		}
		if step.Kind == engine.KindTask && slices.ContainsFunc(step.Task.Guardrails, inWords) {
			names = append(names, step.Name+guardrailSuffix)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// inUndo reports whether a step lies below a task, where [hollowed] does not reach.
func inUndo(step *engine.Step) bool {
	return step != nil && (step.Undo || inUndo(step.Flow))
}

func unknownMock(name string, names []string) error {
	const mostNames = 20
	const unknown = "start: mocks names %q, which is no task of this workflow%s"
	fault := diag.Errorf(diag.Pos{}, unknown, name, diag.DidYouMean(name, names))
	if len(names) <= mostNames {
		fault.Hint = "the names are " + strings.Join(names, ", ")
	}
	return fault
}

// hollowed returns node with each mocked workflow below it reduced to one task
// of the same name. Tasks stay the same nodes, since dependencies point at them.
func hollowed(node *engine.Node, bodies map[string]code, done map[*engine.Node]*engine.Node) *engine.Node {
	if node.Kind == engine.KindTask {
		return node
	}
	if done[node] != nil {
		return done[node]
	}
	copied := node.Clone()
	for _, branch := range copied.Branches {
		for i, child := range branch {
			if child.Kind == engine.KindWorkflow && bodies[child.Name] != nil {
				branch[i] = standIn(child)
			} else {
				branch[i] = hollowed(child, bodies, done)
			}
		}
	}
	_ = copied.Measure() // The original passed.
	done[node] = copied
	return copied
}

// standIn keeps a workflow's parameters and timeout, and nothing else.
func standIn(flow *engine.Node) *engine.Node {
	task := &engine.Node{
		Kind: engine.KindTask, Name: flow.Name, Pos: flow.Pos,
		Task: &engine.Task{Body: engine.Constant(starlark.None, "")},
	}
	node := &engine.Node{
		Kind: engine.KindWorkflow, Name: flow.Name, Pos: flow.Pos, Branches: [][]*engine.Node{{task}, nil},
		Workflow: &engine.Workflow{Params: flow.Workflow.Params, Timeout: flow.Workflow.Timeout},
	}
	_ = task.Measure() // Neither node is deep or large.
	_ = node.Measure()
	return node
}

// watchForTestFailure returns a function for when the launch has run. It gives
// the first error that ended the test in any of the run's code, also in a hook
// or in cleanup, whose errors would otherwise go no further.
func (l *Launch) watchForTestFailure() func() error {
	if l.runtime.World.Mode != effect.Testing {
		return func() error { return nil }
	}
	var first atomic.Pointer[engine.Fault]
	l.Wrappers = append(l.Wrappers, func(inner engine.Runner) engine.Runner { return watchedRunner{inner, &first} })
	return func() error {
		if fault := first.Load(); fault != nil {
			return l.runtime.Describe(*fault)
		}
		return nil
	}
}

type watchedRunner struct {
	engine.Runner
	first *atomic.Pointer[engine.Fault]
}

func (w watchedRunner) Run(ctx context.Context, c *engine.Call) *engine.Outcome {
	outcome := w.Runner.Run(ctx, c)
	if outcome.Failure != nil && errors.Is(outcome.Failure, effect.ErrTestFailed) {
		if errors.Is(outcome.Failure, effect.ErrNotMocked) && c.Role == engine.RoleBody {
			outcome.Failure.Hint = fmt.Sprintf("give the task a stand-in: start(mocks = {%q: …})", c.Step.Name)
		}
		w.first.CompareAndSwap(nil, &engine.Fault{Path: c.Path, Failure: outcome.Failure})
	}
	return outcome
}
