package builtins

import (
	"fmt"
	"strings"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/lang/diag"
	"github.com/starflow-lang/starflow/lang/expr"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/lang/value"
)

// A function is a script's function of one argument, in whichever role the
// engine calls it.
type function struct{ fn starlark.Callable }

// newFunction checks that v can be called with one argument, described by argument.
func newFunction(t *script.Thread, v starlark.Value, argument string) (*function, error) {
	fn, ok := v.(starlark.Callable)
	if !ok {
		return nil, fmt.Errorf("got %s, want a function", v.Type())
	}
	if def, ok := fn.(*starlark.Function); ok && !takesOne(def) {
		return nil, fmt.Errorf("function %s must take one argument, %s", def.Name(), argument)
	}
	if argument == "ctx" {
		noteHandler(t, fn)
	}
	t.Keep(fn)
	return &function{fn}, nil
}

func takesOne(def *starlark.Function) bool {
	named := def.NumParams()
	for _, gathers := range []bool{def.HasVarargs(), def.HasKwargs()} {
		if gathers {
			named--
		}
	}
	positional := named - def.NumKwonlyParams()
	for i := min(positional, 1); i < named; i++ {
		if def.ParamDefault(i) == nil {
			return false
		}
	}
	return positional > 0 || def.HasVarargs()
}

// functionArg returns nil after recording an error.
func functionArg(t *script.Thread, args *script.Args, param, argument string) *function {
	f, err := newFunction(t, args.Value(param), argument)
	args.Reject(param, err)
	return f
}

// codeArg reads a parameter that is a function of ctx, or text for parse. It
// returns nil if the parameter was left out.
func codeArg(
	t *script.Thread,
	args *script.Args,
	param, textKind string,
	parse func(string) (*engine.Expr, error),
) engine.Code {
	switch v := args.Value(param).(type) {
	case starlark.String:
		parsed, err := parse(string(v))
		args.Reject(param, err)
		if err == nil {
			return parsed
		}
	case starlark.Callable:
		if f := functionArg(t, args, param, "ctx"); f != nil {
			return f
		}
	default:
		if args.Has(param) {
			args.Want(param, textKind+", or a function of ctx")
		}
	}
	return nil
}

func conditionArg(t *script.Thread, args *script.Args, param string) engine.Code {
	if holds, ok := args.Value(param).(starlark.Bool); ok {
		return engine.Constant(holds, holds.String())
	}
	return codeArg(t, args, param, "a condition", engine.ParseCondition)
}

func (f *function) Traits() engine.Traits {
	return engine.Traits{Kind: engine.CodeFunction, Label: f.fn.Name(), MaySet: true}
}

// stepName is the name that f suggests for its task, or "".
func (f *function) stepName() string {
	if name := f.fn.Name(); name != "lambda" {
		return name
	}
	return ""
}

func (f *function) run(r *runner, c *engine.Call, outcome *engine.Outcome) error {
	switch c.Role {
	case engine.RoleHook:
		_, err := r.callWith(f.fn, c.Subject)
		return err
	case engine.RoleGuardrail:
		return f.guard(r, c.Subject)
	}
	result, err := r.callWith(f.fn, r.contextFor(c))
	if err != nil {
		return err
	}
	switch c.Role {
	case engine.RoleBody:
		err = r.sealResult(result, outcome)
	case engine.RoleCondition, engine.RoleShouldRun:
		outcome.Value = starlark.Bool(expr.Truthy(result))
	default:
		if _, isStream := result.(engine.Stream); isStream && c.Role == engine.RoleItems {
			outcome.Value = result
		} else {
			outcome.Value, err = r.seal(result)
		}
	}
	if err != nil {
		return f.faultf("what %s returned: %w", f.fn.Name(), err)
	}
	return nil
}

// faultf returns an error placed at f's definition.
func (f *function) faultf(format string, args ...any) *diag.Error {
	var pos diag.Pos
	if def, ok := f.fn.(*starlark.Function); ok {
		pos = diag.At(def.Position())
	}
	return diag.Errorf(pos, format, args...)
}

// guard returns nil if f accepts output. An error of f's own is not retried.
func (f *function) guard(r *runner, output starlark.Value) error {
	verdict, err := r.thread.Call(f.fn, starlark.Tuple{value.NewStruct(value.Entry{Key: "output", Value: output})}, nil)
	if err != nil {
		failure := engine.AsFailure(err)
		if failure.Kind != engine.Exhausted && failure.Kind != engine.Parked {
			failure.Kind = engine.Permanent
		}
		return failure
	}
	parts := elements(verdict)
	if len(parts) == 1 && verdict.Type() == "bool" {
		parts = append(parts, starlark.None)
	}
	if len(parts) != 2 || parts[0].Type() != "bool" {
		return engine.Fail(
			engine.Permanent,
			f.faultf("guardrail %s returned %s, want a bool or (ok, feedback)", f.fn.Name(), verdict.Type()),
		)
	}
	if parts[0] == starlark.True {
		return nil
	}
	feedback, err := r.seal(parts[1])
	if err != nil {
		return engine.Fail(engine.Permanent, f.faultf("the feedback of guardrail %s: %w", f.fn.Name(), err))
	}
	text := value.Text(feedback)
	if strings.TrimSpace(text) == "" {
		text = "it did not pass the guardrail " + f.fn.Name()
	}
	return engine.Fail(engine.Rejected, f.faultf("%s", text))
}
