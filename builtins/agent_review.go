package builtins

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/stdlib/agent"
	"github.com/starflow-lang/starflow/lang/expr"
	"github.com/starflow-lang/starflow/lang/script"
)

// A requirement is a guardrail in words, which the task's model judges.
type requirement struct{ *expr.Template }

// newGuardrail reads one guardrail: a function, or text.
func newGuardrail(t *script.Thread, v starlark.Value) (engine.Code, error) {
	text, isText := v.(starlark.String)
	if !isText {
		return newFunction(t, v, "result")
	}
	if strings.TrimSpace(string(text)) == "" {
		return nil, errors.New("got empty text, want a requirement for the model to judge")
	}
	template, err := expr.ParseTemplate(string(text))
	return requirement{template}, err
}

func (q requirement) Traits() engine.Traits {
	return engine.Traits{Kind: engine.CodeAgent, Label: q.Source(), Refs: q.Refs()}
}

func (q requirement) run(r *runner, c *engine.Call, _ *engine.Outcome) error {
	if err := checkPlaceholders(q.Template, c); err != nil {
		return err
	}
	text, err := q.Render(c)
	if err != nil {
		return err
	}
	judge, err := r.ready(agentOf(c.Step).Agent)
	if err != nil {
		return err
	}
	objection, err := judge.Judge(r.thread, text, c.Subject)
	if objection != "" {
		return engine.Fail(engine.Rejected, errors.New(objection))
	}
	return err
}

// A managerCheck is the body of the gate after a step of a hierarchical workflow.
type managerCheck struct{ manager *agentValue }

// managed returns a workflow's steps, with the checks that its process asks for.
func managed(t *script.Thread, args *script.Args, steps []*engine.Node) []*engine.Node {
	if args.Choice("process", "sequential", "hierarchical") == 0 {
		return steps
	}
	manager, ok := args.Value("manager_llm").(*agentValue)
	if !ok {
		manager = &agentValue{Agent: agent.Agent{Name: "manager"}}
		if args.Has("manager_llm") {
			manager.Models = modelsArg(args, "manager_llm")
		}
	}
	var checked []*engine.Node
	for _, step := range steps {
		gate := plainTask(t, "manager_review", managerCheck{manager})
		gate.Pos = step.Pos
		gate.Task.Gate = true
		checked = append(checked, step, gate)
	}
	return checked
}

func (managerCheck) Traits() engine.Traits {
	return engine.Traits{Kind: engine.CodeAgent, Label: "approves or rejects the output"}
}

func (m managerCheck) run(r *runner, c *engine.Call, outcome *engine.Outcome) error {
	reviewed, _ := placeOf(c.Step)
	brief := &promptWriter{call: c}
	const requirement = "The output is a sound result of the step %q, on which later steps can build."
	brief.text.add("", fmt.Sprintf(requirement, reviewed.Name))
	brief.text.add("The workflow's purpose: ", c.Step.Flow.Workflow.Description)
	brief.addValue("The workflow's input: ", brief.lookup(engine.VarInput), "the input")
	if reviewed.Kind == engine.KindTask {
		if call, ok := reviewed.Task.Body.(*agentCall); ok {
			brief.text.add("The step was asked: ", recall(call.action, c))
			brief.text.add("Expected output: ", recall(call.expected, c))
		}
	}
	output := brief.lookup(engine.VarPrevious)
	manager, err := r.ready(m.manager.Agent)
	if err := cmp.Or(brief.err, err); err != nil {
		return err
	}
	objection, err := manager.Judge(r.thread, brief.text.String(), output)
	if objection != "" {
		rejection := fmt.Errorf("the manager rejected the output of %s: %s", reviewed.Name, objection)
		return engine.Fail(engine.Permanent, rejection)
	}
	outcome.Value = starlark.None
	return err
}

// recall renders the template, which may be nil, of a step that has ended. A
// placeholder whose value has gone since stays as it was written.
func recall(template *expr.Template, c *engine.Call) string {
	if template == nil {
		return ""
	}
	text, err := template.Render(afterStep{c})
	if err != nil {
		return template.Source()
	}
	return text
}

type afterStep struct{ *engine.Call }

func (a afterStep) Lookup(name string) (starlark.Value, error) {
	if name == engine.VarPrevious {
		return starlark.String("{{" + name + "}}"), nil
	}
	return a.Call.Lookup(name)
}
