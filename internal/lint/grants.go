package lint

import (
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/stdlib/model"
	"github.com/starflow-lang/starflow/lang/diag"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// missingGrant returns the refusal that a call of the named builtin would meet, or nil.
func missingGrant(grants *effect.Grants, builtin string, call script.WrittenCall) error {
	module, member, _ := strings.Cut(builtin, ".")
	switch module {
	case "sh":
		return refusal(grants.Commands, builtin, "commands")
	case "http":
		return refusal(grants.HTTP != nil, builtin, "the network")
	case "env", "secret":
		return refusal(grants.LookupEnv != nil, builtin, "the environment")
	case "embed":
		return refusal(grants.Model != nil, builtin, "a model")
	case "agent":
		return refusal(grants.Model != nil || member != "start", builtin, "a model")
	case "loop":
		return refusal(grants.Files != nil || !slices.ContainsFunc(call.Keywords, namesFile), builtin, "files")
	case "fs", "csv", "table":
		switch member {
		case "encode", "decode":
			return nil
		case "write", "append", "mkdir", "remove":
			return grants.Files.CheckWritable(builtin)
		}
		return refusal(grants.Files != nil, builtin, "files")
	}
	return nil
}

// missingServerGrant returns the refusal that the server from a call of mcp would meet, or nil.
// That is no certain fault, since the server starts only when an agent needs it.
func missingServerGrant(grants *effect.Grants, builtin string, call script.WrittenCall) error {
	_, isMock := grants.Model.(model.Offline)
	if builtin != "mcp" || isMock || call.Spreads {
		return nil
	}
	isURL := func(keyword starlark.Tuple) bool { return keyword[0] == starlark.String("url") }
	if slices.ContainsFunc(call.Keywords, isURL) {
		return refusal(grants.HTTP != nil, builtin, "the network")
	}
	return refusal(grants.Commands, builtin, "commands")
}

// namesFile reports whether a keyword argument of loop is certainly a path, as in from_csv = "rows.csv".
func namesFile(keyword starlark.Tuple) bool {
	_, isText := keyword[1].(starlark.String)
	return isText && strings.HasPrefix(string(keyword[0].(starlark.String)), "from_")
}

func refusal(granted bool, what, capability string) error {
	if granted {
		return nil
	}
	return effect.Denied(what, capability)
}

// MissingGrants returns a fault for each grant that a task of plan needs and lacks.
func MissingGrants(grants *effect.Grants, plan *engine.Plan) (faults diag.List) {
	for _, step := range plan.Steps {
		if step.Kind != engine.KindTask || step.Incomplete || step.Task.Body == nil {
			continue
		}
		what := "task " + step.Name
		var errs []error
		for _, code := range append([]engine.Code{step.Task.Body}, step.Task.Guardrails...) {
			switch code.Traits().Kind {
			case engine.CodeCommand:
				errs = append(errs, refusal(grants.Commands, what, "commands"))
			case engine.CodeAgent:
				errs = append(errs, refusal(grants.Model != nil, what, "a model"))
			}
		}
		if step.Task.OutputFile != nil {
			errs = append(errs, grants.Files.CheckWritable("output_file"))
		}
		for _, err := range errs {
			if err != nil {
				faults = append(faults, diag.Errorf(step.Pos, "%w", err))
			}
		}
	}
	return faults
}
