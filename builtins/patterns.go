package builtins

import (
	"fmt"
	"strings"
	"unicode"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/lang/expr"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/lang/value"
)

// patternFuncs lists the builtins that make a pattern.
func patternFuncs() []*script.Builtin {
	return []*script.Builtin{loopFunc(), parallelFunc(), teamFunc(), routeFunc(), whenFunc(), repeatFunc()}
}

func parallelFunc() *script.Builtin {
	return script.Func("parallel", "Runs branches at the same time. `parallel_outputs` lists their outputs in order, "+
		"and its own output is their text, with `---` between.", newParallel,
		optional("steps", "The branches. A list inside the list is one branch of several steps."),
		script.Required("*more", "More branches, for writing `parallel(a, b)`."),
		optional("max_workers", "How many branches may run at once. The default is all."),
		script.Optional("on_failure", starlark.String("partial_ok"), "When a task in a branch fails: "+
			"`\"partial_ok\"` runs the other branches and then obeys the task's `on_error`; "+
			"`\"fail_all\"` runs them and halts; `\"fail_fast\"` cancels them and halts."),
		nameParam())
}

func newParallel(t *script.Thread, args *script.Args) (starlark.Value, error) {
	members := parallelMembers(args)
	branches := make([][]*engine.Node, len(members))
	for i, member := range members {
		branches[i] = sequence(t, args, "steps", member)
	}
	fork := &engine.Fork{Concurrent: true, MaxWorkers: args.Int("max_workers", 1), OnFailure: onFailureArg(args)}
	return newStep(t, args, &engine.Node{Kind: engine.KindParallel, Branches: branches, Fork: fork})
}

// parallelMembers tells parallel(a, b) from parallel([a, b], 2), whose further arguments are options.
func parallelMembers(args *script.Args) []starlark.Value {
	steps := args.Value("steps")
	if len(args.Rest) == 0 {
		return elements(steps)
	}
	second := args.Rest[0]
	if isList(steps) && (second.Type() == "int" || second == starlark.None) {
		args.BindRest("max_workers", "on_failure")
		return elements(steps)
	}
	return append([]starlark.Value{steps}, args.Rest...)
}

func isList(v starlark.Value) bool { return v.Type() == "list" || v.Type() == "tuple" }

func onFailureArg(args *script.Args) engine.OnFailure {
	switch choiceArg(args, "on_failure", "partial_ok", "fail_all", "fail_fast") {
	case "fail_all":
		return engine.FailAll
	case "fail_fast":
		return engine.FailFast
	}
	return engine.PartialOK
}

func teamFunc() *script.Builtin {
	return script.Func("team", "Runs tasks in the order that their `context` dependencies allow. A failure reaches "+
		"only the tasks that depend on it. "+
		"Its output is that of the last listed task that succeeded.", newTeam,
		optional("tasks", "The tasks. The default is one for each agent."),
		script.KeywordOnly(),
		optional("agents",
			"The team's agents. If there is just one, it does the tasks that have an `action` and no `agent`."),
		script.Optional("parallel", starlark.False, "Starts each task as soon as it is ready."),
		optional("max_workers", "How many tasks may run at once. The default is all."),
		nameParam())
}

func newTeam(t *script.Thread, args *script.Args) (starlark.Value, error) {
	members, shared := teamMembers(t, args)
	branches := make([][]*engine.Node, len(members))
	for i := range members {
		branches[i] = members[i : i+1]
	}
	fork := &engine.Fork{Concurrent: args.Bool("parallel"), MaxWorkers: args.Int("max_workers", 1)}
	return newStep(t, args, &engine.Node{Kind: engine.KindTeam, Branches: branches, Agent: shared, Fork: fork})
}

func routeFunc() *script.Builtin {
	return script.Func("route", "Runs the steps whose key matches the previous output.", newRoute,
		script.Required("routes", "A dict from keys to steps. The key `\"default\"` is for no match."),
		optional("default", "The steps for no match. Without any, the route is skipped."),
		optional("on", "A template, or a function of `ctx`, to match in place of the previous output."),
		nameParam())
}

func newRoute(t *script.Thread, args *script.Args) (starlark.Value, error) {
	route := &engine.Route{HasDefault: args.Has("default")}
	fallback := stepsArg(t, args, "default")
	var branches [][]*engine.Node
	if routes := script.As[*starlark.Dict](args, "routes", "dict"); routes != nil {
		for key, steps := range routes.Entries() {
			switch key.(type) {
			case starlark.String, starlark.Int, starlark.Bool:
			default:
				args.Reject("routes", fmt.Errorf("got a key of type %s, want text", key.Type()))
				continue
			}
			nodes := sequence(t, args, fmt.Sprintf("routes[%s]", key), steps)
			switch {
			case key != starlark.String("default"):
				route.Keys = append(route.Keys, value.Text(key))
				branches = append(branches, nodes)
			case route.HasDefault:
				args.Errorf(`got both default and the key "default", want one of them`)
			default:
				route.HasDefault = true
				fallback = nodes
			}
		}
	}
	var err error
	route.Matcher, err = expr.NewMatcher(route.Keys)
	args.Reject("routes", err)
	return newStep(t, args, &engine.Node{
		Kind:     engine.KindRoute,
		Branches: append(branches, fallback),
		Route:    route,
		Subject:  codeArg(t, args, "on", "a template", engine.ParseTemplate),
	})
}

func whenFunc() *script.Builtin {
	return script.Func("when",
		"Runs one of two lists of steps. With none to run, the previous output passes through.", newWhen,
		script.Required("condition", "Text such as `{{score}} > 80`, or a function of `ctx`."),
		script.Required("then_steps", "The steps to run if it holds."),
		optional("else_steps", "The steps to run if it does not."),
		nameParam())
}

func newWhen(t *script.Thread, args *script.Args) (starlark.Value, error) {
	return newStep(t, args, &engine.Node{
		Kind:     engine.KindWhen,
		Subject:  conditionArg(t, args, "condition"),
		Branches: [][]*engine.Node{stepsArg(t, args, "then_steps"), stepsArg(t, args, "else_steps")},
	})
}

func repeatFunc() *script.Builtin {
	return script.Func("repeat", "Runs steps again and again, feeding each round's output to the next. "+
		"`repeat_iterations` counts the rounds.", newRepeat,
		optional("step", "The step to run, or a list of them."),
		script.KeywordOnly(),
		optional("steps", "Another word for `step`."),
		optional("until", "A condition, checked after each round."),
		script.Optional("max_iterations", starlark.MakeInt(10), "The most rounds."),
		script.Optional("delay", starlark.MakeInt(0), "The wait between rounds."),
		script.Optional("on_exhausted", starlark.String("fail"),
			"If `until` never holds: `\"fail\"` or `\"continue\"`."),
		nameParam())
}

func newRepeat(t *script.Thread, args *script.Args) (starlark.Value, error) {
	if word, ok := args.Value("until").(starlark.String); ok && isBareWord(string(word)) {
		const format = `a bare word is text, so it would always hold: ` +
			`write "{{%[1]s}}" for a variable, or "%[1]s in {{previous_output}}"`
		args.Reject("until", fmt.Errorf(format, string(word)))
	}
	return newStep(t, args, &engine.Node{
		Kind:     engine.KindRepeat,
		Branches: bodyArg(t, args),
		Subject:  conditionArg(t, args, "until"),
		Repeat: &engine.Repeat{
			MaxIterations: args.Int("max_iterations", 1),
			Delay:         args.Duration("delay"),
			MayExhaust:    choiceArg(args, "on_exhausted", "fail", "continue") == "continue",
		},
	})
}

func isBareWord(condition string) bool {
	switch strings.ToLower(condition) {
	case "", "true", "false", "yes", "no", "none":
		return false
	}
	return !strings.ContainsFunc(condition, func(r rune) bool { return r != '_' && !unicode.IsLetter(r) })
}
