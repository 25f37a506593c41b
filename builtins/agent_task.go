package builtins

import (
	"cmp"
	"fmt"
	"slices"

	"go.starlark.net/starlark"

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
	attachments      []attachmentSource
	schema           *model.Schema // or nil
	tools            *agent.Tools  // nil for the agent's
	// alone says that the task has an empty context, and so gets no earlier output.
	alone bool
	// refs are the variables that the task's own templates name.
	refs []expr.Ref
}

func agentCallParams() []script.Param {
	return []script.Param{
		optional("agent", "The body as a call of an `agent(…)`."),
		optional("action", "A template for what the agent is asked. The default is the input. "+
			"Without `agent`, a model with no instructions answers."),
		optional("description", "Another word for `action`."),
		optional("expected_output", "A template that tells the agent what its answer should be like."),
		optional("output_json", "A JSON Schema that the agent's answer must fit. "+
			"The output is then data, and a mismatch is retried with feedback."),
		optional("tools", "The tools that the agent has for this task, in place of its own."),
		optional("attachments", "Images and PDFs for the agent: bytes, or templates that give paths or bytes."),
	}
}

// agentCallArg returns nil if the task does not ask a model. Beside another
// body, a description is only a comment.
func agentCallArg(t *script.Thread, args *script.Args, hasOtherBody bool) *agentCall {
	if hasOtherBody {
		for _, param := range []string{"agent", "action", "expected_output", "output_json", "tools", "attachments"} {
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
	call := &agentCall{
		agent:  script.As[*agentValue](args, "agent", "agent(…)"),
		schema: schemaArg(t, args, "output_json"),
		alone:  args.Has("context") && len(elements(args.Value("context"))) == 0,
	}
	if args.Has("tools") {
		call.tools = new(toolsArg(t, args))
	}
	call.action = call.templateArg(args, cmp.Or(action, "action"))
	call.expected = call.templateArg(args, "expected_output")
	call.attachmentsArg(args)
	return call
}

// templateArg returns nil if the parameter was left out.
func (a *agentCall) templateArg(args *script.Args, param string) *expr.Template {
	if !args.Has(param) {
		return nil
	}
	return a.parseTemplate(args, param, args.String(param))
}

// parseTemplate notes the variables that a template names. It returns nil after recording an error.
func (a *agentCall) parseTemplate(args *script.Args, param, source string) *expr.Template {
	template, err := expr.ParseTemplate(source)
	if err != nil {
		args.Reject(param, err)
		return nil
	}
	a.refs = append(a.refs, template.Refs()...)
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
	traits := engine.Traits{Kind: engine.CodeAgent, Label: a.stepName(), Refs: slices.Clip(a.refs)}
	if a.action != nil {
		traits.Label = a.action.Source()
	}
	if a.agent == nil {
		return traits
	}
	traits.Refs = append(traits.Refs, modelRefs(a.agent.Models)...)
	if a.agent.instructions != nil {
		for _, ref := range a.agent.instructions.Refs() {
			traits.Refs = append(traits.Refs, expr.Ref{Name: ref.Name, Optional: true})
		}
	}
	return traits
}

func (a *agentCall) run(r *runner, c *engine.Call, outcome *engine.Outcome) error {
	asked, question, files, err := a.render(r, c)
	if err != nil {
		return err
	}
	question.Attachments, err = r.loadAttachments(files)
	if err != nil {
		return err
	}
	answer, err := asked.Ask(r.thread, question)
	if err != nil {
		return err
	}
	outcome.Value, err = r.seal(answer)
	return err
}

// render fills in each template of the call, and has no effect. The attachments
// are still paths and bytes.
func (a *agentCall) render(r *runner, c *engine.Call) (
	asked agent.Agent, q agent.Question, files []starlark.Value, err error,
) {
	q.Schema = a.schema
	q.Prompt, q.Feedback, err = a.prompt(c)
	if err != nil {
		return asked, q, nil, err
	}
	asked, err = r.ready(agentOf(c.Step).Agent)
	if err != nil {
		return asked, q, nil, err
	}
	asked.Instructions, err = agentOf(c.Step).instructionsFor(c)
	if err != nil {
		return asked, q, nil, err
	}
	if a.tools != nil {
		asked.Tools = *a.tools
	}
	files, err = a.renderAttachments(c)
	return asked, q, files, err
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
	return &agentValue{Agent: agent.Agent{MaxTurns: defaultTurns}}
}

// agentsLimit returns the rate limit of a body's agent, or nil. A task that has
// none takes it as its own, so that drawings show it and a mock waits for it.
func agentsLimit(body engine.Code) *engine.RateLimit {
	if call, ok := body.(*agentCall); ok && call.agent != nil {
		return call.agent.RateLimit
	}
	return nil
}

// PacesItself reports whether a call waits for its rate limit at each request,
// so that the host need not make it wait. It is for [engine.Local.Exempt].
func (l *Launch) PacesItself(c *engine.Call) bool {
	_, asksModel := c.Code().(*agentCall)
	return asksModel && l.mockOf(c.Step) == nil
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
