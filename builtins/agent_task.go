package builtins

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/stdlib/agent"
	"github.com/starflow-lang/starflow/internal/stdlib/model"
	"github.com/starflow-lang/starflow/lang/expr"
	"github.com/starflow-lang/starflow/lang/script"
)

// An agentCall is the body of a task that asks a model.
type agentCall struct {
	agent            *agentValue    // nil for the team's, or else a plain one
	action, expected *expr.Template // or nil
	schema           *model.Schema  // or nil
	tools            *agent.Tools   // nil for the agent's
	refs             []expr.Ref
}

func agentCallParams() []script.Param {
	return []script.Param{
		optional("agent", "The body as a call of an `agent(…)`."),
		optional("action", "A template for what the agent is asked. The default is the input. Without `agent`, a model with no instructions answers."),
		optional("description", "Another word for `action`."),
		optional("expected_output", "A template that tells the agent what its answer should be like."),
		optional("output_json", "A JSON Schema that the agent's answer must fit. The output is then data, and a mismatch is retried with feedback."),
		optional("tools", "The tools that the agent has for this task, in place of its own."),
	}
}

// agentCallArg returns nil if the task does not ask a model. Beside another
// body, a description is only a comment.
func agentCallArg(t *script.Thread, args *script.Args, hasOtherBody bool) *agentCall {
	if hasOtherBody {
		for _, param := range []string{"agent", "action", "expected_output", "output_json", "tools"} {
			if args.Has(param) {
				args.Errorf("%s is for a task that asks an agent, and this one has another body", param)
			}
		}
		return nil
	}
	action := oneOf(args, false, "action", "description")
	if action == "" && !args.Has("agent") {
		return nil
	}
	call := &agentCall{agent: script.As[*agentValue](args, "agent", "agent(…)"), schema: schemaArg(t, args)}
	if args.Has("tools") {
		call.tools = new(toolsArg(t, args))
	}
	call.action, call.expected = call.templateArg(args, cmp.Or(action, "action")), call.templateArg(args, "expected_output")
	return call
}

func (a *agentCall) templateArg(args *script.Args, param string) *expr.Template {
	if !args.Has(param) {
		return nil
	}
	template, err := expr.ParseTemplate(args.String(param))
	if args.Reject(param, err); err == nil {
		a.refs = append(a.refs, template.Refs()...)
	}
	return template
}

// stepName is the name that a suggests for its task, or "".
func (a *agentCall) stepName() string {
	if a.agent == nil {
		return ""
	}
	return a.agent.Name
}

func (a *agentCall) Traits() engine.Traits {
	label := a.stepName()
	if a.action != nil {
		label = a.action.Source()
	}
	refs := slices.Clip(a.refs)
	if a.agent != nil && a.agent.instructions != nil {
		for _, ref := range a.agent.instructions.Refs() {
			refs = append(refs, expr.Ref{Name: ref.Name, Optional: true})
		}
	}
	return engine.Traits{Kind: engine.CodeAgent, Label: label, Refs: refs}
}

func (a *agentCall) run(r *runner, c *engine.Call, outcome *engine.Outcome) error {
	prompt, err := a.Preview(c)
	if err != nil {
		return err
	}
	asked := r.ready(agentOf(c.Step))
	if asked.Instructions, err = agentOf(c.Step).instructionsFor(c); err != nil {
		return err
	}
	if asked.Admitted = r.env.Clock.Now(); a.tools != nil {
		asked.Tools = *a.tools
	}
	answer, err := asked.Ask(r.thread, prompt, a.schema)
	if err == nil {
		outcome.Value, err = r.seal(answer)
	}
	return err
}

// Preview returns the prompt that the call would send, with no secret masked yet.
func (a *agentCall) Preview(c *engine.Call) (string, error) {
	var prompt paragraphs
	var err error
	read := func(name string) string {
		v, failed := c.Lookup(name)
		err = cmp.Or(err, failed)
		return promptText(v)
	}
	render := func(template *expr.Template) string {
		if template == nil {
			return ""
		}
		text, failed := template.Render(c)
		err = cmp.Or(err, failed)
		return text
	}
	if a.action == nil {
		prompt.add("", read(engine.VarInput))
	}
	prompt.add("", render(a.action))
	if asked := len(prompt); !a.names(engine.VarPrevious) {
		for name, output := range c.Context().Entries() {
			prompt.add(fmt.Sprintf("Output of %s:\n", promptText(name)), promptText(output))
		}
		if len(c.Step.Dependencies()) == 0 {
			prompt.add("Output of the previous step:\n", read(engine.VarPrevious))
		}
		if len(prompt) == asked && a.action != nil && !a.names(engine.VarInput) {
			prompt.add("Input:\n", read(engine.VarInput))
		}
	}
	if len(prompt) == 0 && a.action == nil {
		instructions, failed := agentOf(c.Step).instructionsFor(c)
		err = cmp.Or(err, failed)
		prompt.add("", instructions) // they are all that there is to act on
	}
	if len(prompt) == 0 {
		return "", cmp.Or(err, errNothingToAsk)
	}
	prompt.add("Expected output: ", render(a.expected))
	if c.Attempt > 1 {
		prompt.add("Previous attempt feedback: ", read(engine.VarFeedback))
	}
	return prompt.String(), err
}

func (a *agentCall) names(variable string) bool {
	return slices.ContainsFunc(a.refs, func(ref expr.Ref) bool { return ref.Name == variable })
}

// agentOf returns the agent that answers for a task: its own, or its team's, or
// one with no settings.
func agentOf(task *engine.Step) *agentValue {
	if call, ok := task.Task.Body.(*agentCall); ok {
		if call.agent != nil {
			return call.agent
		}
		if team, ok := task.Parent.Agent.(*agentCall); ok {
			return team.agent
		}
	}
	return new(agentValue)
}

// agentsLimit returns the rate limit of a body's agent, or nil. A task that has
// none takes it as its own, so that its timeout does not run during the wait.
func agentsLimit(body engine.Code) *engine.RateLimit {
	if call, ok := body.(*agentCall); ok && call.agent != nil {
		return call.agent.RateLimit
	}
	return nil
}

func hasAgentsLimit(c *engine.Call) bool {
	return c.Step.Task.RateLimit == agentsLimit(c.Step.Task.Body)
}

// ready returns a's settings, with what the current task and its workflows add.
func (r *runner) ready(a *agentValue) agent.Agent {
	settings := a.Agent
	if r.call == nil {
		settings.Budget = r.runtime.Budget
		return settings
	}
	settings.Budget = r.launch.Budget
	if _, isScript := r.call.Code().(*function); !isScript {
		settings.TaskLimit = r.call.Step.Task.RateLimit
	}
	for step := r.call.Step; step != nil && settings.Model == ""; step = step.Flow {
		if step.Workflow != nil {
			settings.Model = step.Workflow.Model
		}
	}
	return settings
}

// teamMembers returns the tasks of a team, or else a task for each of its
// agents, and the agent for the tasks that name none.
func teamMembers(t *script.Thread, args *script.Args) (members []*engine.Node, shared engine.Code) {
	if !args.Has("agents") {
		if !args.Has("tasks") {
			args.Errorf("missing argument for tasks")
		}
		return stepsArg(t, args, "tasks"), nil
	}
	agents := elements(args.Value("agents"))
	for _, v := range agents {
		if _, ok := v.(*agentValue); !ok {
			args.Reject("agents", fmt.Errorf("got %s, want agent(…)", v.Type()))
			return nil, nil
		}
	}
	if !args.Has("tasks") {
		return stepsArg(t, args, "agents"), nil
	}
	members = stepsArg(t, args, "tasks")
	if len(agents) == 1 {
		return members, &agentCall{agent: agents[0].(*agentValue)}
	}
	for i, member := range members {
		if member.Kind != engine.KindTask || len(agents) == 0 {
			continue
		}
		if call, ok := member.Task.Body.(*agentCall); ok && call.agent == nil {
			args.Errorf("tasks[%d] names no agent, and the team has %d: give it agent = …", i, len(agents))
		}
	}
	return members, nil
}
