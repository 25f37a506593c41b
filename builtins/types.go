package builtins

import (
	"github.com/starflow-lang/starflow/internal/stdlib/http"
	"github.com/starflow-lang/starflow/internal/stdlib/re"
	"github.com/starflow-lang/starflow/lang/script"
)

// Types describes the values whose fields and methods scripts use.
func Types() []script.Type {
	return []script.Type{contextType(), stepType(), resultType(), agentType(), re.MatchType(), http.ResponseType()}
}

func contextType() script.Type {
	return script.Type{
		Name: "ctx",
		Doc:  "What a handler, or a function that serves as a condition, is called with.",
		Fields: []script.Param{
			script.Field("input", "The workflow's input."),
			script.Field("previous_result", "The output of the step before, or None at first."),
			script.Field("variables", "A read-only mapping of the variables, `input` among them."),
			script.Field("current_step", "The task's name."),
			script.Field("attempt", "The number of this attempt, from 1."),
			script.Field("context", "A dict from the name of each task that this one depends on to its output."),
			script.Field("run_id", "The run's id."),
			script.Field("idempotency_key", "Text that stays the same over this task's retries, and after a resume."),
		},
		Methods: []*script.Builtin{renderMethod()},
	}
}

func stepType() script.Type {
	return script.Type{Name: "step", Doc: "What `workflow`, `task` and each pattern return.", Fields: []script.Param{
		script.Field("name", "The name that it was given, or None."),
	}, Methods: []*script.Builtin{startMethod(), historyMethod()}}
}

func resultType() script.Type {
	return script.Type{
		Name:   "result",
		IsDict: true,
		Doc:    "The dict that `start` returns, with these keys.",
		Fields: []script.Param{
			script.Field("status", "`\"completed\"`, `\"failed\"`, `\"cancelled\"` or `\"waiting\"`."),
			script.Field("output", "The last output, or None if a failure halted the run."),
			script.Field("steps", "For each task reached, in graph order, "+
				"a dict of `step`, `path`, `status`, `output`, `error` and `retries`."),
			script.Field("errors", "For each original failure, a dict of `step`, `path` and `error`."),
			script.Field("failure_reason", "Why the run halted, or None if it reached its end."),
			script.Field("variables", "The final variables."),
			script.Field("usage", "The run's `prompt_tokens`, `completion_tokens` and `total_tokens`."),
			script.Field("run_id", "The run's id."),
		},
	}
}

func agentType() script.Type {
	return script.Type{Name: "agent", Doc: "What `agent` returns.", Fields: []script.Param{
		script.Field("name", "The name that it was given, or None."),
	}, Methods: []*script.Builtin{agentStartMethod()}}
}
