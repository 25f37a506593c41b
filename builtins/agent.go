package builtins

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/stdlib/agent"
	"github.com/starflow-lang/starflow/internal/stdlib/model"
	"github.com/starflow-lang/starflow/internal/stdlib/outbound"
	"github.com/starflow-lang/starflow/lang/expr"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/lang/value"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// agentValue is what agent returns.
type agentValue struct {
	immutable
	agent.Agent
	instructions *expr.Template   // nil if they name no variable
	definition   []starlark.Value // the arguments that decide how it answers
}

func agentFunc() *script.Builtin {
	return script.Func("agent", "Returns a model with instructions. It is a step by itself, or the body of a task that gives it an `action`.", newAgent,
		optional("name", "Names the agent, and the tasks that it does."),
		optional("instructions", "What the model is told before each prompt. In a task, a placeholder that names a variable is filled in."),
		script.KeywordOnly(),
		optional("role", "Who the agent is."),
		optional("goal", "What the agent works towards."),
		optional("backstory", "What the agent brings to the work."),
		optional("model", "The model's name, perhaps after `anthropic/`, `gemini/`, `groq/`, `ollama/` or `openrouter/`. The default is the workflow's, or else `STARFLOW_MODEL`."),
		optional("llm", "Another word for `model`."),
		optional("api_base", "The base URL of another chat-completions server. It passes the outbound guard, and gets no key from the environment."),
		optional("api_key", "The key to send, best given as `secret(\"NAME\")`."),
		optional("temperature", "How much the answers vary. The default is the provider's."),
		optional("max_tokens", "The most tokens in one reply. A reply that is cut off is a failure."),
		optional("tools", "Functions and `mcp(…)` servers that the model may call."),
		script.Optional("max_turns", starlark.MakeInt(10), "The most requests in one conversation with tools."),
		optional("rate_limit", "A `rate_limit(…)` that every request counts against."))
}

func newAgent(t *script.Thread, args *script.Args) (starlark.Value, error) {
	a := &agentValue{Agent: agent.Agent{
		Name:         args.String("name"),
		Instructions: instructionsArg(args),
		BaseURL:      args.String("api_base"),
		Key:          keyArg(t, args),
		Temperature:  temperatureArg(args),
		MaxTokens:    args.Int("max_tokens", 1),
		Tools:        toolsArg(t, args),
		MaxTurns:     args.Int("max_turns", 1),
		RateLimit:    rateLimitArg(args, "rate_limit"),
	}}
	a.definition = args.Definition(agentPolicy...)
	if template := expr.ParseProse(a.Instructions); template.Refs() != nil {
		a.instructions = template
	}
	if param := oneOf(args, false, "model", "llm"); param != "" {
		a.Model = args.String(param)
	}
	if args.Has("api_base") {
		_, err := outbound.ParseURL(a.BaseURL)
		args.Reject("api_base", err)
	}
	return a, nil
}

func toolsArg(t *script.Thread, args *script.Args) (tools agent.Tools) {
	if args.Has("tools") {
		for _, tool := range elements(args.Value("tools")) {
			args.Reject("tools", tools.Add(tool))
			t.Keep(tool)
		}
	}
	return tools
}

// instructionsFor returns a's instructions as the task of c sends them.
func (a *agentValue) instructionsFor(c *engine.Call) (string, error) {
	if a.instructions == nil {
		return a.Instructions, nil
	}
	return a.instructions.RenderKnown(c)
}

func instructionsArg(args *script.Args) string {
	var text paragraphs
	text.add("Your role: ", args.String("role"))
	text.add("Your goal: ", args.String("goal"))
	text.add("", args.String("backstory"))
	text.add("", args.String("instructions"))
	return text.String()
}

func keyArg(t *script.Thread, args *script.Args) starlark.Value {
	switch key := args.Value("api_key").(type) {
	case starlark.NoneType:
	case value.Secret:
		return key
	case starlark.String:
		args.Reject("api_key", value.CheckUnformatted(string(key)))
		model.HideKey(&effect.Of(t).Secrets, "api_key", strings.TrimSpace(string(key)))
		return key
	default:
		args.Want("api_key", `secret("NAME") or a string`)
	}
	return nil
}

func temperatureArg(args *script.Args) *float64 {
	if !args.Has("temperature") {
		return nil
	}
	temperature, isNumber := starlark.AsFloat(args.Value("temperature"))
	if !isNumber {
		args.Want("temperature", "a number")
	} else if temperature < 0 || math.IsNaN(temperature) || math.IsInf(temperature, 0) {
		args.Reject("temperature", fmt.Errorf("got %v, want a number from 0 up", temperature))
	}
	return &temperature
}

// schemaArg reads output_json, and returns nil if it was left out.
func schemaArg(t *script.Thread, args *script.Args) (schema *model.Schema) {
	var text []byte
	var err error
	switch given := args.Value("output_json").(type) {
	case starlark.NoneType:
		return nil
	case starlark.String:
		text = []byte(strings.TrimPrefix(string(given), "\ufeff"))
	case *starlark.Dict:
		if err = value.CheckExtent(given, t.Instance().Limits().SourceSize); err == nil {
			text, err = value.AppendJSON(nil, given)
		}
	default:
		err = fmt.Errorf(`got %s, want a JSON Schema, such as {"type": "object"}`, given.Type())
	}
	if err == nil {
		schema, err = model.NewSchema(text)
	}
	args.Reject("output_json", err)
	return schema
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
	case name == "start" || name == "run" || name == "chat": // PraisonAI has all three
		return agentStartMethod().Bind(a), nil
	}
	return nil, nil
}

var agentStartMethod = sync.OnceValue(func() *script.Builtin {
	return script.Func("agent.start", "Asks the agent once, and returns its answer. Inside a handler, the task's policy retries it.",
		func(t *script.Thread, args *script.Args) (starlark.Value, error) {
			a, schema := args.Receiver().(*agentValue), schemaArg(t, args)
			prompt, err := sealCopy(t)(args.Value("prompt"))
			if args.Reject("prompt", err); args.Err() != nil {
				return nil, args.Err()
			}
			text := cmp.Or(promptText(prompt), a.Instructions)
			if text == "" {
				return nil, errNothingToAsk
			}
			return runnerOf(t).ready(a).Ask(t, text, schema)
		},
		script.Optional("prompt", starlark.String(""), "What to ask. It is not a template."),
		script.KeywordOnly(),
		optional("output_json", "A JSON Schema that the answer must fit. The answer is then data."))
})

var errNothingToAsk = errors.New("the agent has nothing to answer: give it instructions, an action or an input")

// promptText returns a value as a prompt shows it.
func promptText(v starlark.Value) string {
	if v == nil || v == starlark.None {
		return ""
	}
	return value.Text(v)
}

// paragraphs builds a message.
type paragraphs []string

// add adds text after a label, unless the text is blank.
func (p *paragraphs) add(label, text string) {
	if strings.TrimSpace(text) != "" {
		*p = append(*p, label+text)
	}
}

func (p paragraphs) String() string { return strings.Join(p, "\n\n") }
