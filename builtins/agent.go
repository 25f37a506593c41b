package builtins

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"sync"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/stdlib/agent"
	"github.com/starflow-lang/starflow/internal/stdlib/model"
	"github.com/starflow-lang/starflow/lang/expr"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/lang/value"
)

const defaultTurns = 10

// agentValue is what agent returns. Its Models are templates.
type agentValue struct {
	immutable
	agent.Agent
	instructions *expr.Template   // nil if they name no variable
	definition   []starlark.Value // the arguments that decide how it answers
}

func agentFunc() *script.Builtin {
	params := []script.Param{
		optional("name", "Names the agent, and the tasks that it does."),
		optional("instructions", "What the model is told before each prompt. "+
			"In a task, a placeholder that names a variable is filled in."),
		script.KeywordOnly(),
		optional("role", "Who the agent is."),
		optional("goal", "What the agent works towards."),
		optional("backstory", "What the agent brings to the work."),
		optional("model", "A template for the model's name, perhaps after `anthropic/`, `gemini/`, `groq/`, `ollama/` "+
			"or `openrouter/`; or a list of them, to fall back on. "+
			"The default is the workflow's, or else `STARFLOW_MODEL`."),
		optional("llm", "Another word for `model`."),
		optional("api", "The protocol: `\"chat\"`, `\"responses\"` or `\"messages\"`. The default depends on the server."),
		optional("temperature", "How much the answers vary. The default is the provider's."),
		optional("max_tokens", "The most tokens in one reply. A reply that is cut off is a failure."),
		optional("reasoning_effort", "How long a reasoning model thinks, in the provider's word, such as `\"low\"`."),
		optional("tools", "Functions and `mcp(…)` servers that the model may call."),
		script.Optional("max_turns", starlark.MakeInt(defaultTurns), "The most replies in one conversation with tools."),
	}
	const doc = "Returns a model with instructions. " +
		"It is a step by itself, or the body of a task that gives it an `action`."
	return script.Func("agent", doc, newAgent, append(params, serverParams()...)...)
}

func newAgent(t *script.Thread, args *script.Args) (starlark.Value, error) {
	a := &agentValue{Agent: serverArgs(t, args)}
	a.Name = args.String("name")
	a.Instructions = instructionsArg(args)
	a.API = apiArg(args)
	a.Temperature = temperatureArg(args)
	a.MaxTokens = args.Int("max_tokens", 1)
	a.ReasoningEffort = args.String("reasoning_effort")
	a.Tools = toolsArg(t, args)
	a.MaxTurns = args.Int("max_turns", 1)
	if template := expr.ParseProse(a.Instructions); template.Refs() != nil {
		a.instructions = template
	}
	if param := oneOf(args, false, "model", "llm"); param != "" {
		a.Models = modelsArg(args, param)
		if len(modelRefs(a.Models)) == 0 {
			args.Reject(param, a.CheckModels())
		}
	}
	a.definition = args.Definition(agentPolicy...)
	if a.Name != "" {
		runnerOf(t).runtime.agentNames.Store(a.Name, true)
	}
	return a, nil
}

// instructionsFor returns a's instructions as the task of c sends them.
func (a *agentValue) instructionsFor(c *engine.Call) (string, error) {
	if a.instructions == nil {
		return a.Instructions, nil
	}
	if err := checkPlaceholders(a.instructions, c); err != nil {
		return "", err
	}
	return a.instructions.RenderKnown(c)
}

func (a *agentValue) Type() string        { return "agent" }
func (a *agentValue) String() string      { return strings.TrimSpace("<agent "+a.Name) + ">" }
func (a *agentValue) AttrNames() []string { return []string{"name", "start"} }

func (a *agentValue) Attr(name string) (starlark.Value, error) {
	switch {
	case name == "name" && a.Name == "":
		return starlark.None, nil
	case name == "name":
		return starlark.String(a.Name), nil
	case name == "start" || name == "run" || name == "chat": // PraisonAI has all three.
		return agentStartMethod().Bind(a), nil
	}
	return nil, nil
}

var agentStartMethod = sync.OnceValue(func() *script.Builtin {
	const doc = "Asks the agent once, and returns its answer. Inside a handler, the task's policy retries it."
	return script.Func("agent.start", doc, startAgent,
		script.Optional("prompt", starlark.String(""), "What to ask. It is not a template."),
		script.KeywordOnly(),
		optional("output_json", "A JSON Schema that the answer must fit. The answer is then data."),
		optional("history", "The conversation so far: "+
			"a list of dicts of `role` (`\"user\"` or `\"assistant\"`) and `content`."),
		optional("attachments", "Images and PDFs, as paths or bytes."))
})

var errNothingToAsk = errors.New("the agent has nothing to answer: give it instructions, an action or an input")

func startAgent(t *script.Thread, args *script.Args) (starlark.Value, error) {
	a := args.Receiver().(*agentValue)
	question := agent.Question{
		Prompt:  cmp.Or(textArg(t, args, "prompt", args.Value("prompt")), a.Instructions),
		History: historyArg(t, args),
		Schema:  schemaArg(t, args, "output_json"),
	}
	if err := args.Err(); err != nil {
		return nil, err
	}
	r := runnerOf(t)
	if answer, mocked, err := r.mockedAnswer(a.Name, question.Schema); mocked {
		return answer, err
	}
	var err error
	if args.Has("attachments") {
		question.Attachments, err = r.loadAttachments(elements(args.Value("attachments")))
		if err != nil {
			return nil, err
		}
	}
	if question.Prompt == "" && len(question.Attachments) == 0 {
		return nil, errNothingToAsk
	}
	asked, err := r.ready(a.Agent)
	if err != nil {
		return nil, err
	}
	return asked.Ask(t, question)
}

// textArg returns data from an argument as a prompt shows it.
func textArg(t *script.Thread, args *script.Args, param string, v starlark.Value) string {
	data, err := sealCopy(t)(v)
	var text string
	if err == nil {
		text, err = agent.PromptText(data, "it")
	}
	args.Reject(param, err)
	return text
}

func historyArg(t *script.Thread, args *script.Args) []model.Message {
	if !args.Has("history") {
		return nil
	}
	var history []model.Message
	for i, v := range elements(args.Value("history")) {
		var role, content starlark.Value
		if entry, ok := v.(*starlark.Dict); ok && entry.Len() == 2 {
			role, _, _ = entry.Get(starlark.String("role"))
			content, _, _ = entry.Get(starlark.String("content"))
		}
		if content == nil || role != starlark.String(model.User) && role != starlark.String(model.Assistant) {
			args.Reject("history", fmt.Errorf(`item %d is not {"role": "user" or "assistant", "content": …}`, i))
			return nil
		}
		message := model.Message{Role: model.Role(value.Text(role)), Content: textArg(t, args, "history", content)}
		history = append(history, message)
	}
	return history
}

// ready returns an agent's settings, with what the current task and its workflows add.
func (r *runner) ready(a agent.Agent) (agent.Agent, error) {
	if r.call != nil {
		a.Models = modelsAt(r.call.Step, a.Models)
	}
	return r.withPolicy(a)
}

// modelsAt returns an agent's own models, or else those of the nearest workflow around a step.
func modelsAt(step *engine.Step, own []string) []string {
	for flow := step; flow != nil && len(own) == 0; flow = flow.Flow {
		if flow.Workflow != nil && len(flow.Workflow.Models) > 0 {
			return flow.Workflow.Models
		}
	}
	return own
}

// withPolicy fills in the names of an agent's models, and adds the policy of the task and the run.
func (r *runner) withPolicy(a agent.Agent) (agent.Agent, error) {
	var err error
	a.Models, err = renderModels(a.Models, r.call)
	a.Policy = agent.Policy{Budget: r.runtime.Budget, Retries: defaultRetries}
	if r.call == nil {
		a.Policy.OnText = r.runtime.OnReplyText
		// A top level with a tape must ask for the same each time that it runs.
		if cache := r.runtime.Cache; cache != nil && r.env.Tape == nil {
			a.Policy.Cache = cache
			a.CacheAge = cmp.Or(a.CacheAge, cache.Age)
		}
		return a, err
	}
	a.Policy.Budget = r.launch.Budget
	a.Policy.Run = r.launch.Agents
	a.Policy.Cache = r.launch.Cache
	a.Policy.Memory = r.memoryOfCall()
	if r.launch.StreamReplies {
		a.Policy.OnText = r.emitReplyText
	}
	for step := r.call.Step; step != nil; step = step.Parent {
		a.Policy.InLoop = a.Policy.InLoop || step.Kind == engine.KindLoop && step != r.call.Step
		if step.Workflow != nil {
			a.CacheAge = cmp.Or(a.CacheAge, step.Workflow.CacheAge)
		}
	}
	a.CacheAge = cmp.Or(a.CacheAge, r.launch.Cache.Age)
	_, a.Policy.InHandler = r.call.Code().(*function)
	if task := r.call.Step.Task; task != nil {
		a.Policy.Retries = task.MaxRetries
		if task.FixedDelay {
			a.Policy.RetryDelay = &task.RetryDelay
		}
		// A handler's attempt has counted against the task's limit already.
		if !a.Policy.InHandler {
			a.Policy.RateLimit = task.RateLimit
		}
	}
	return a, err
}

func (r *runner) emitReplyText(text string) {
	r.launch.Emit(&engine.Event{Kind: engine.ReplyText, Path: r.call.Path, Attempt: r.call.Attempt, Text: text})
}

// renderModels fills in the templates for models' names. c is nil at the top level.
func renderModels(templates []string, c *engine.Call) ([]string, error) {
	var names []string
	for _, source := range templates {
		if !strings.Contains(source, "{{") {
			names = append(names, source)
			continue
		}
		if c == nil {
			return nil, fmt.Errorf("model %s has a placeholder, and only a task has variables", source)
		}
		template, err := expr.ParseTemplate(source)
		var name string
		if err == nil {
			name, err = template.RenderStrict(c)
		}
		if err != nil {
			return nil, fmt.Errorf("model: %w", err)
		}
		if strings.TrimSpace(name) == "" {
			return nil, fmt.Errorf("model: %s is empty", source)
		}
		names = append(names, strings.TrimSpace(name))
	}
	return names, nil
}

// modelRefs returns the variables that the templates for models' names use.
func modelRefs(templates []string) []expr.Ref {
	var refs []expr.Ref
	for _, source := range templates {
		refs = append(refs, expr.ParseProse(source).Refs()...)
	}
	return refs
}
