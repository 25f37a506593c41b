package builtins

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/lang/diag"
	"github.com/starflow-lang/starflow/lang/script"
)

// A Step is the value that task, workflow and each pattern return.
type Step struct {
	immutable
	node *engine.Node

	planned sync.Once
	plan    *engine.Plan
	faults  diag.List
	history atomic.Pointer[[]engine.Attempt] // of the latest run
}

// newStep finishes a node that a builtin has filled in.
func newStep(t *script.Thread, args *script.Args, node *engine.Node) (starlark.Value, error) {
	node.Pos = t.CallerPos()
	if node.Name == "" {
		node.Name = args.String("name")
	}
	node.Incomplete = hidesVariables(args)
	if err := node.Measure(); err != nil {
		args.Errorf("%w", err)
	}
	return &Step{node: node}, nil
}

// Node returns the step's place in a graph.
func (s *Step) Node() *engine.Node { return s.node }

// Plan returns the plan that runs s: as it is if it is a workflow, and
// otherwise as the only step of one. A plan with faults must not be run.
func (s *Step) Plan() (*engine.Plan, diag.List) {
	s.planned.Do(func() {
		flow := s.node
		if flow.Kind != engine.KindWorkflow {
			flow = workflowAround(s.node)
			if err := flow.Measure(); err != nil {
				s.faults = diag.List{diag.Errorf(flow.Pos, "%w", err)}
			}
		}
		plan, faults := engine.NewPlan(flow)
		s.plan = plan
		s.faults = append(s.faults, faults...)
	})
	return s.plan, s.faults
}

// workflowAround returns an unmeasured workflow whose only step is node.
func workflowAround(node *engine.Node) *engine.Node {
	input := engine.Param{Name: engine.VarInput, Default: starlark.String("")}
	return &engine.Node{
		Kind:     engine.KindWorkflow,
		Name:     node.Name,
		Pos:      node.Pos,
		Branches: [][]*engine.Node{{node}, nil},
		Workflow: &engine.Workflow{Params: []engine.Param{input}},
	}
}

// withModel returns s as a workflow with another default model, or s itself for "".
func (s *Step) withModel(model string) *Step {
	plan, faults := s.Plan()
	if model == "" || faults != nil {
		return s
	}
	flow := plan.Root.Clone()
	flow.Workflow = new(*flow.Workflow)
	flow.Workflow.Models = []string{model}
	return &Step{node: flow}
}

func (s *Step) Type() string { return s.node.Kind.String() }

func (s *Step) String() string {
	if s.node.Name == "" {
		return "<" + s.Type() + ">"
	}
	return fmt.Sprintf("<%s %s>", s.Type(), s.node.Name)
}

func (s *Step) AttrNames() []string {
	if s.node.Kind == engine.KindWorkflow {
		return []string{"get_history", "name", "start"}
	}
	return []string{"name", "start"}
}

func (s *Step) Attr(name string) (starlark.Value, error) {
	switch {
	case name == "name" && s.node.Name == "":
		return starlark.None, nil
	case name == "name":
		return starlark.String(s.node.Name), nil
	case name == "start" || name == "run": // PraisonAI has both names.
		return startMethod().Bind(s), nil
	case name == "get_history" && s.node.Kind == engine.KindWorkflow:
		return historyMethod().Bind(s), nil
	}
	return nil, nil
}

// asNode returns the node for anything that can stand as a step.
func asNode(t *script.Thread, v starlark.Value) (*engine.Node, error) {
	switch v := v.(type) {
	case *Step:
		return v.node, nil
	case *agentValue:
		return plainTask(t, v.Name, &agentCall{agent: v}), nil
	case starlark.Callable:
		body, err := newFunction(t, v, "ctx")
		if err != nil {
			return nil, err
		}
		return plainTask(t, body.stepName(), body), nil
	}
	return nil, fmt.Errorf("got %s, want a step: a function, an agent, a task, a pattern or a workflow", v.Type())
}

// elements returns the members of a list or tuple, or else v alone.
func elements(v starlark.Value) []starlark.Value {
	switch v := v.(type) {
	case starlark.Tuple:
		return v
	case *starlark.List:
		members := make([]starlark.Value, v.Len())
		for i := range members {
			members[i] = v.Index(i)
		}
		return members
	}
	return []starlark.Value{v}
}

// sequence reads v, a list of steps or one step, for the parameter param.
func sequence(t *script.Thread, args *script.Args, param string, v starlark.Value) []*engine.Node {
	members := elements(v)
	nodes := make([]*engine.Node, 0, len(members))
	for i, member := range members {
		node, err := asNode(t, member)
		switch {
		case err == nil:
			nodes = append(nodes, node)
		case len(members) > 1:
			args.Reject(fmt.Sprintf("%s[%d]", param, i), err)
		default:
			args.Reject(param, err)
		}
	}
	return nodes
}

// stepsArg reads a parameter that holds steps, and may have been left out.
func stepsArg(t *script.Thread, args *script.Args, param string) []*engine.Node {
	if !args.Has(param) {
		return nil
	}
	return sequence(t, args, param, args.Value(param))
}

// oneOf returns which of the parameters was given, or "". Giving two is an
// error, and so is giving none if one is required.
func oneOf(args *script.Args, required bool, params ...string) (given string) {
	for _, param := range params {
		switch {
		case !args.Has(param):
		case given != "":
			args.Errorf("got both %s and %s, want one of them", given, param)
		default:
			given = param
		}
	}
	if given == "" && required {
		last := len(params) - 1
		args.Errorf("missing argument for %s or %s", strings.Join(params[:last], ", "), params[last])
	}
	return given
}

// variableArg reads a parameter that names a variable to set.
func variableArg(args *script.Args, param string) string {
	name := args.String(param)
	if args.Has(param) {
		args.Reject(param, engine.CheckVariableName(name))
	}
	return name
}

// choiceArg reads a parameter that must be one of some words.
func choiceArg(args *script.Args, param string, words ...string) string {
	return words[args.Choice(param, words...)]
}
