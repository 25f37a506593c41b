package builtins

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	startime "go.starlark.net/lib/time"
	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/stdlib/model"
	"github.com/starflow-lang/starflow/lang/expr"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/lang/value"
)

// wait is the body of a step that waits: an approval, an ask, a wait_for or a sleep.
type wait struct {
	kind    engine.WaitKind
	builtin string
	// texts holds the question, or the names of the signals, or a sleep's length or end.
	texts   []*expr.Template
	isUntil bool          // the text of a sleep is its end
	schema  *model.Schema // or nil
	timeout time.Duration // zero for none
}

func waitName(builtin string) script.Param {
	return optional("name", "Names the step in results and paths. The default is `"+builtin+"`.")
}

func waitTimeout() script.Param {
	return optional("timeout", "How long to wait. Passing it fails the step.")
}

func waitOnError() script.Param {
	return script.Optional("on_error", starlark.String("stop"),
		"When the step fails, `\"stop\"` halts the workflow, and `\"continue\"` goes on.")
}

func waitOutput() script.Param {
	return optional("output_variable", "The variable that holds the value. The default is `<name>_output`.")
}

func approvalFunc() *script.Builtin {
	return script.Func("approval",
		"Returns a step that passes its input through once a person has approved it. At a terminal it asks. "+
			"Otherwise the run ends as `\"waiting\"`, until it is approved or rejected, and resumed.",
		newApproval,
		script.Optional("message", starlark.String("Go on?"), "A template for the question."),
		waitName("approval"), script.KeywordOnly(), waitTimeout(), waitOnError(),
	)
}

func newApproval(t *script.Thread, args *script.Args) (starlark.Value, error) {
	w := &wait{kind: engine.WaitApproval, builtin: "approval", timeout: positiveDuration(args, "timeout")}
	w.texts = append(w.texts, templateArg(args, "message", args.Value("message")))
	return w.newStep(t, args, &engine.Task{Continue: continuesArg(args)})
}

func askFunc() *script.Builtin {
	return script.Func("ask",
		"Returns a step whose output is a person's answer. At a terminal it asks. "+
			"Otherwise the run ends as `\"waiting\"`, until `starflow answer` gives a value.",
		newAsk,
		script.Required("message", "A template for the question."),
		optional("schema", "A JSON Schema. An answer that does not fit it is refused."),
		waitTimeout(), script.KeywordOnly(), waitName("ask"), waitOnError(), waitOutput(),
	)
}

func newAsk(t *script.Thread, args *script.Args) (starlark.Value, error) {
	w := &wait{kind: engine.WaitAsk, builtin: "ask", timeout: positiveDuration(args, "timeout")}
	w.texts = append(w.texts, templateArg(args, "message", args.Value("message")))
	w.schema = schemaArg(t, args, "schema")
	task := &engine.Task{Continue: continuesArg(args), OutputVariable: variableArg(args, "output_variable")}
	if w.schema != nil {
		task.Definition = []starlark.Value{starlark.String(w.schema.String())}
	}
	return w.newStep(t, args, task)
}

func waitForFunc() *script.Builtin {
	return script.Func("wait_for",
		"Returns a step whose output is the value of a signal, which `starflow signal` sends. "+
			"One that came early is kept, and one signal releases one wait.",
		newWaitFor,
		script.Required("signal", "A template for the signal's name, or a list of them. "+
			"Of a list, the first to come wins, and the variable `<name>_signal` says which."),
		waitTimeout(), script.KeywordOnly(), waitName("wait_for"), waitOnError(), waitOutput(),
	)
}

func newWaitFor(t *script.Thread, args *script.Args) (starlark.Value, error) {
	w := &wait{kind: engine.WaitSignal, builtin: "wait_for", timeout: positiveDuration(args, "timeout")}
	for _, given := range elements(args.Value("signal")) {
		name := templateArg(args, "signal", given)
		if name != nil && len(name.Refs()) == 0 {
			args.Reject("signal", engine.CheckSignalName(name.Source()))
		}
		w.texts = append(w.texts, name)
	}
	if len(w.texts) == 0 {
		args.Reject("signal", errors.New("got an empty list, want at least one name"))
	}
	task := &engine.Task{Continue: continuesArg(args), OutputVariable: variableArg(args, "output_variable")}
	return w.newStep(t, args, task)
}

func sleepFunc() *script.Builtin {
	return script.Func("sleep",
		"Returns a step that passes its input through once a deadline has come. The deadline is recorded once. "+
			"With more than a minute to go, the run ends as `\"waiting\"`. Inside a handler, use `time.sleep`.",
		newSleep,
		optional("duration", "Seconds, a duration, or a template for text such as `\"72h\"`."),
		script.KeywordOnly(),
		optional("until", "A time, or a template for text such as `\"2030-01-31T09:00:00Z\"`."),
		waitName("sleep"),
	)
}

func newSleep(t *script.Thread, args *script.Args) (starlark.Value, error) {
	if runnerOf(t).call != nil {
		return nil, errors.New("sleep() makes a step, and would not wait here: inside a handler, use time.sleep()")
	}
	param := oneOf(args, true, "duration", "until")
	if param == "" {
		return nil, args.Err()
	}
	w := &wait{kind: engine.WaitSleep, builtin: "sleep", isUntil: param == "until"}
	given := args.Value(param)
	if end, isTime := given.(startime.Time); isTime && w.isUntil {
		given = starlark.String(time.Time(end).Format(time.RFC3339Nano))
	} else if given.Type() != "string" && !w.isUntil {
		given = starlark.String(args.Duration(param).String())
	}
	text := templateArg(args, param, given)
	if text != nil && len(text.Refs()) == 0 {
		args.Reject(param, w.readEnd(new(engine.Wait), text.Source()))
	}
	w.texts = append(w.texts, text)
	return w.newStep(t, args, &engine.Task{})
}

func continuesArg(args *script.Args) bool { return args.Choice("on_error", "stop", "continue") == 1 }

// templateArg reads v, which was given for param. It returns nil if that is no template.
func templateArg(args *script.Args, param string, v starlark.Value) *expr.Template {
	source, isText := v.(starlark.String)
	if !isText {
		args.Reject(param, fmt.Errorf("got %s, want string", v.Type()))
		return nil
	}
	template, err := expr.ParseTemplate(string(source))
	args.Reject(param, err)
	if err != nil {
		return nil
	}
	return template
}

// newStep returns the step that has w as the body of task.
func (w *wait) newStep(t *script.Thread, args *script.Args, task *engine.Task) (starlark.Value, error) {
	name := cmp.Or(args.String("name"), w.builtin)
	args.Reject("name", engine.CheckVariableName(name+"_output"))
	if args.Err() != nil {
		return nil, args.Err()
	}
	task.Body = w
	return newStep(t, args, &engine.Node{Kind: engine.KindTask, Name: name, Task: task})
}

func (w *wait) Traits() engine.Traits {
	traits := engine.Traits{Kind: engine.CodeKind(w.kind), MaySet: len(w.texts) > 1}
	sources := make([]string, len(w.texts))
	for i, text := range w.texts {
		sources[i] = text.Source()
		traits.Refs = append(traits.Refs, text.Refs()...)
	}
	traits.Label = strings.Join(sources, " or ")
	if w.isUntil {
		traits.Label = "until " + traits.Label
	}
	return traits
}

// readEnd fills in the length or the deadline of a sleep.
func (w *wait) readEnd(described *engine.Wait, text string) (err error) {
	text = strings.TrimSpace(text)
	if !w.isUntil {
		described.Length, err = value.Duration(starlark.String(text))
		return err
	}
	described.Deadline, err = time.Parse(time.RFC3339, text)
	if err != nil || described.Deadline.Unix() <= 0 {
		return fmt.Errorf(`got %q, want a time after 1970 with its zone, such as "2030-01-31T09:00:00Z"`, text)
	}
	return nil
}
