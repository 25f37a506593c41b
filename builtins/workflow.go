package builtins

import (
	"fmt"
	"slices"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/lang/diag"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/lang/value"
)

func workflowFunc() *script.Builtin {
	return script.Func("workflow",
		"Returns a sequence of steps with variables of its own. Name it `main` for `starflow run`, "+
			"call its `start`, or use it as a step.", newWorkflow,
		script.Required("steps", "The steps, in order."),
		script.KeywordOnly(),
		optional("name", "Names the workflow."),
		optional("description", "What the workflow does."),
		optional("triggers", "A list of `schedule(…)` and `webhook(…)`, by which `starflow serve` starts it."),
		script.Optional("input", starlark.String(""), "The default input."),
		optional("variables", "A dict from each variable's name to its default, or to a `param(…)`."),
		optional("input_variable",
			"A variable that stands for the input: a run that is given one of the two gets it as both."),
		script.Optional("history", starlark.False, "Keeps every attempt for `get_history`."),
		optional("timeout", "How long the steps may take in all. Passing it halts the run as failed."),
		optional("cleanup", "Steps that run after success, failure, timeout or cancellation. They see the variables "+
			"`status` and `failure_reason`."),
		script.Optional("cleanup_timeout", starlark.String("5m"),
			"How long the cleanup may take. Undoing may take as long again."),
		optional("lock", "A template for a name. Runs with one lock go one at a time, in order."),
		optional("hooks", "A dict from `on_workflow_start`, `on_step_start`, `on_step_complete`, `on_step_error` or "+
			"`on_workflow_complete` to a function of one event dict."),
		optional("model", "The model of the agents that name none, also in workflows inside this one; "+
			"or a list of them, to fall back on."),
		optional("cache", "True, or an age, reuses the replies that earlier runs accepted. An agent's own wins."),
		script.Optional("process", starlark.String("sequential"),
			"With `\"hierarchical\"`, a manager model approves the output of each top-level step, or halts the run."),
		optional("manager_llm",
			"The manager's model, or an agent whose model and server to use. The default is `model`."),
	)
}

func newWorkflow(t *script.Thread, args *script.Args) (starlark.Value, error) {
	flow := &engine.Workflow{
		Description:    args.String("description"),
		Models:         modelsArg(args, "model"),
		CacheAge:       cacheArg(args),
		Triggers:       triggersArg(args),
		Params:         paramsArg(t, args),
		InputVariable:  variableArg(args, "input_variable"),
		History:        args.Bool("history"),
		Timeout:        positiveDuration(args, "timeout"),
		CleanupTimeout: positiveDuration(args, "cleanup_timeout"),
		Hooks:          hooksArg(t, args),
	}
	isInputVariable := func(p engine.Param) bool { return p.Name == flow.InputVariable }
	if flow.InputVariable != "" && !slices.ContainsFunc(flow.Params, isInputVariable) {
		args.Reject("input_variable", fmt.Errorf("%q is not among the workflow's variables", flow.InputVariable))
	}
	if args.Has("lock") {
		flow.Lock = templateArg(args, "lock", args.Value("lock"))
	}
	steps := managed(t, args, stepsArg(t, args, "steps"))
	branches := [][]*engine.Node{steps, stepsArg(t, args, "cleanup")}
	return newStep(t, args, &engine.Node{Kind: engine.KindWorkflow, Branches: branches, Workflow: flow})
}

// withInputVariable adds the input or the variable that stands for it, if only the other is given.
func withInputVariable(flow *engine.Workflow, given []value.Entry) []value.Entry {
	input := slices.IndexFunc(given, func(e value.Entry) bool { return e.Key == engine.VarInput })
	variable := slices.IndexFunc(given, func(e value.Entry) bool { return e.Key == flow.InputVariable })
	switch {
	case flow.InputVariable == "":
	case input >= 0 && variable < 0:
		return append(slices.Clip(given), value.Entry{Key: flow.InputVariable, Value: given[input].Value})
	case input < 0 && variable >= 0:
		return append(slices.Clip(given), value.Entry{Key: engine.VarInput, Value: given[variable].Value})
	}
	return given
}

// paramsArg reads a workflow's variables, and its input as one of them.
func paramsArg(t *script.Thread, args *script.Args) (params []engine.Param) {
	seal := sealCopy(t)
	declared := script.As[starlark.IterableMapping](args, "variables", "dict")
	entries, err := sealVariables(declared, func(v starlark.Value) (starlark.Value, error) {
		if _, ok := v.(*param); ok {
			return v, nil
		}
		return seal(v)
	})
	args.Reject("variables", err)
	for _, entry := range entries {
		p := engine.Param{Default: entry.Value}
		if described, ok := entry.Value.(*param); ok {
			p = described.Param
		}
		p.Name = entry.Key
		params = append(params, p)
	}
	input, err := seal(args.Value("input"))
	args.Reject("input", err)
	if !slices.ContainsFunc(entries, func(e value.Entry) bool { return e.Key == engine.VarInput }) {
		params = append(params, engine.Param{Name: engine.VarInput, Default: input})
	} else if args.Has("input") {
		args.Errorf("got both input and a variable named input, want one of them")
	}
	return params
}

func hooksArg(t *script.Thread, args *script.Args) (hooks [engine.HookCount]engine.Code) {
	given := script.As[*starlark.Dict](args, "hooks", "dict")
	if given == nil {
		return hooks
	}
	var names []string
	for hook := range engine.HookCount {
		names = append(names, hook.String())
	}
	for key, v := range given.Entries() {
		name, _ := starlark.AsString(key)
		hook := slices.Index(names, name)
		if hook < 0 {
			args.Reject("hooks", fmt.Errorf("there is no hook %s%s", key, diag.DidYouMean(name, names)))
			continue
		}
		f, err := newFunction(t, v, "event")
		if err != nil {
			args.Reject("hooks", fmt.Errorf("%s: %w", name, err))
			continue
		}
		hooks[hook] = f
	}
	return hooks
}

// A param describes a variable of a workflow.
type param struct {
	immutable
	engine.Param
}

func (*param) Type() string   { return "param" }
func (*param) String() string { return "<param>" }

func paramFunc() *script.Builtin {
	return script.Func("param", "Describes a variable of a workflow, whose value is checked before any step runs.",
		newParam,
		script.Omittable("default", "The value if none is supplied. Without it, the variable is required."),
		optional("type", "`str`, `int`, `float`, `bool`, `list` or `dict`, or its name. The default is the type of "+
			"the default, or of the choices."),
		optional("help", "What the variable is for."),
		optional("choices", "The values that are allowed."))
}

func newParam(t *script.Thread, args *script.Args) (starlark.Value, error) {
	p := engine.Param{Type: typeArg(args), Help: args.String("help"), Choices: choicesArg(t, args)}
	examples := p.Choices
	if args.Has("default") {
		sealed, err := sealCopy(t)(args.Value("default"))
		if err != nil {
			args.Reject("default", err)
			return &param{Param: p}, nil
		}
		p.Default = sealed
		if sealed != starlark.None {
			examples = append(slices.Clip(examples), sealed)
		}
	}
	if p.Type == "" {
		p.Type = commonType(examples)
	}
	if p.Default != nil {
		admitted, err := p.Admit(p.Default)
		args.Reject("default", err)
		if err == nil {
			p.Default = admitted
		}
	}
	return &param{Param: p}, nil
}

func choicesArg(t *script.Thread, args *script.Args) []starlark.Value {
	if !args.Has("choices") {
		return nil
	}
	items, err := sealItems(t, args.Value("choices"))
	if err != nil {
		args.Reject("choices", err)
		return nil
	}
	var choices []starlark.Value
	for i := range items.Len() {
		choices = append(choices, items.Index(i))
	}
	return choices
}

// commonType returns the type of a parameter that holds such values, or "" if they differ.
func commonType(examples []starlark.Value) string {
	differs := func(v starlark.Value) bool { return v.Type() != examples[0].Type() }
	if len(examples) == 0 || slices.ContainsFunc(examples, differs) {
		return ""
	}
	return engine.ParamType(examples[0])
}

func typeArg(args *script.Args) string {
	name, _ := starlark.AsString(args.Value("type"))
	if builtin, ok := args.Value("type").(*starlark.Builtin); ok {
		name = builtin.Name()
	}
	switch name {
	case "str":
		return "string"
	case "string", "int", "float", "bool", "list", "dict":
		return name
	}
	if args.Has("type") {
		given := value.Repr(args.Value("type"))
		args.Reject("type", fmt.Errorf("got %s, want str, int, float, bool, list or dict", given))
	}
	return ""
}
