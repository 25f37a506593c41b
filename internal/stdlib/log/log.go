// Package log is the log module.
package log

import (
	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/lang/value"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// Module returns the log module.
func Module() *script.Module {
	info := logger("info", "Logs what is happening.")
	return script.NewModule("log",
		"Messages for whoever watches a run. Unlike `print`, they never go to stdout. "+
			"`log(…)` is short for `log.info(…)`.",
		logger("debug", "Logs a detail."),
		info,
		logger("warn", "Logs something that may need attention."),
		logger("error", "Logs a fault, without failing the task."),
	).CalledAs(info)
}

func logger(level, doc string) *script.Builtin {
	return script.Func("log."+level, doc, func(t *script.Thread, args *script.Args) (starlark.Value, error) {
		var message []byte
		add := func(label string, v starlark.Value) {
			if err := value.CheckExtent(v, t.Instance().Limits().ValueSize); err != nil {
				args.Errorf("%w", err)
				return
			}
			if len(message) > 0 {
				message = append(message, ' ')
			}
			message = append(message, label...)
			if v == starlark.None {
				message = append(message, "None"...)
			}
			message = value.AppendText(message, v)
		}
		for _, v := range args.Rest {
			add("", v)
		}
		for _, field := range args.Keywords {
			add(value.Text(field[0])+"=", field[1])
		}
		if args.Err() == nil {
			effect.Of(t).Logged(level, string(message))
		}
		return starlark.None, nil
	},
		script.Required("*values", "Written with spaces between them."),
		script.Required("**fields", "Written after those, as `name=value`."))
}
