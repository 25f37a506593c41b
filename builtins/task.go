package builtins

import (
	"cmp"
	"fmt"
	"slices"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/lang/script"
)

const defaultRetries = 3

func taskFunc() *script.Builtin {
	params := []script.Param{
		optional("handler", "The body as a function of `ctx`."),
		script.KeywordOnly(),
		optional("name", "Names the task in results and paths. The default is the function's or the agent's name, "+
			"or else `step_<n>`."),
		optional("run", "The body as a command: a bash script, or a list of a program and its arguments. A "+
			"`{{placeholder}}` in it is always data."),
		script.Optional("max_retries", starlark.MakeInt(defaultRetries), "Retries after the first attempt. A "+
			"command, and a mistake in the script, are retried only if this or `on_error = \"retry\"` is given."),
		optional("retry_delay",
			"A fixed wait between attempts. Without it the waits are 1, 2, 4 … seconds, at most 60."),
		script.Optional("on_error", starlark.String("stop"),
			"When retries run out, `\"stop\"` and `\"retry\"` halt the workflow, and `\"continue\"` goes on."),
		script.Optional("skip_on_failure", starlark.False, "The same as `on_error = \"continue\"`."),
		optional("timeout", "How long one attempt may take."),
		optional("rate_limit", "A `rate_limit(…)` that every attempt counts against."),
		optional("should_run", "A condition. If it is false, the task is skipped."),
		optional("context", "The tasks that this one depends on, or their names."),
		optional("guardrails", "A function that takes a value with `.output` and returns a bool or `(ok, "+
			"feedback)`, a requirement in words for the model to judge, or a list of them."),
		optional("guardrail", "Another word for `guardrails`."),
		optional("output_file", "A template for the path that the output is written to."),
		optional("undo", "A step, or a list of them, that reverses the task. It runs if the workflow halts or is "+
			"cancelled after the task finished or was cut off."),
		optional("output_variable", "The variable that holds the output. The default is `<name>_output`."),
	}
	return script.Func("task",
		"Returns a step that runs one body under a policy. The options mean the same at every depth.",
		newTask, slices.Concat(params, agentCallParams(), commandOptions())...)
}

func newTask(t *script.Thread, args *script.Args) (starlark.Value, error) {
	body, name := taskBody(t, args)
	if args.Has("name") {
		name = args.String("name")
	}
	onError := choiceArg(args, "on_error", "stop", "continue", "retry")
	task := &engine.Task{
		Body:           body,
		MaxRetries:     args.Int("max_retries", 0),
		RetryMistakes:  args.Has("max_retries") || onError == "retry",
		FixedDelay:     args.Has("retry_delay"),
		RetryDelay:     args.Duration("retry_delay"),
		Timeout:        positiveDuration(args, "timeout"),
		RateLimit:      cmp.Or(rateLimitArg(args, "rate_limit"), agentsLimit(body)),
		Continue:       args.Bool("skip_on_failure") || onError == "continue",
		ShouldRun:      conditionArg(t, args, "should_run"),
		Context:        dependencies(t, args),
		Guardrails:     guardrails(t, args),
		OutputFile:     outputFileArg(args),
		OutputVariable: variableArg(args, "output_variable"),
	}
	if body.Traits().Kind == engine.CodeCommand && !task.RetryMistakes {
		task.MaxRetries = 0
	}
	if body.Traits().Kind != engine.CodeFunction {
		task.Definition = args.Definition(taskPolicy...)
	}
	if name != "" {
		args.Reject("name", engine.CheckVariableName(name))
	}
	node := &engine.Node{Kind: engine.KindTask, Name: name, Task: task}
	if undo := stepsArg(t, args, "undo"); len(undo) > 0 {
		node.Branches = [][]*engine.Node{undo}
	}
	return newStep(t, args, node)
}

// taskBody returns a task's one body, never nil, and the name that it suggests.
func taskBody(t *script.Thread, args *script.Args) (engine.Code, string) {
	if _, isAgent := args.Value("handler").(*agentValue); isAgent {
		args.Move("handler", "agent")
	}
	if !args.Has("run") {
		rejectCommandOptions(args)
	}
	if call := agentCallArg(t, args, args.Has("handler") || args.Has("run")); call != nil {
		return call, call.stepName()
	}
	switch oneOf(args, true, "handler", "run", "agent", "action") {
	case "handler":
		if body := functionArg(t, args, "handler", "ctx"); body != nil {
			return body, body.stepName()
		}
	case "run":
		return newCommand(t, args), ""
	}
	return engine.Constant(starlark.None, ""), ""
}

// plainTask returns the task for a body that stands as a step by itself.
func plainTask(t *script.Thread, name string, body engine.Code) *engine.Node {
	task := &engine.Task{Body: body, MaxRetries: defaultRetries, RateLimit: agentsLimit(body)}
	node := &engine.Node{Kind: engine.KindTask, Name: name, Pos: t.CallerPos(), Task: task}
	_ = node.Measure() // A task is neither deep nor large.
	return node
}

// dependencies reads a task's context.
func dependencies(t *script.Thread, args *script.Args) (needed []engine.Dependency) {
	if !args.Has("context") {
		return nil
	}
	for _, v := range elements(args.Value("context")) {
		if name, ok := v.(starlark.String); ok {
			needed = append(needed, engine.Dependency{Name: string(name)})
			continue
		}
		node, err := asNode(t, v)
		_, isStep := v.(*Step)
		switch {
		case err != nil || node.Kind != engine.KindTask || !isStep && node.Name == "":
			args.Reject("context", fmt.Errorf("got %s, want a task or a task's name", v.Type()))
		case isStep:
			needed = append(needed, engine.Dependency{Node: node})
		default: // Each use of a bare function is a task of its own, so it goes by its name.
			needed = append(needed, engine.Dependency{Name: node.Name})
		}
	}
	return needed
}

func guardrails(t *script.Thread, args *script.Args) (checks []engine.Code) {
	param := oneOf(args, false, "guardrails", "guardrail")
	if param == "" {
		return nil
	}
	for _, v := range elements(args.Value(param)) {
		check, err := newGuardrail(t, v)
		if err != nil {
			args.Reject(param, err)
			continue
		}
		checks = append(checks, check)
	}
	return checks
}
