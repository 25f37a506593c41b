package script

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"go.starlark.net/resolve"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/starflow-lang/starflow/lang/diag"
)

// maxCallers is how much of a call stack a diagnostic keeps.
const maxCallers = 8

// Explain turns the error of a call on t into diagnostics; there is at least one.
func (t *Thread) Explain(err error) diag.List {
	faults := t.instance.explain(err)
	t.blameInterruption(faults[0])
	return faults
}

// Locate is Explain for an error of running code, without the source line. The
// fault's Cause wraps err, unless a limit or cancellation was the real cause.
func (t *Thread) Locate(err error) *diag.Error {
	fault := t.instance.raised(err)
	t.blameInterruption(fault)
	return fault
}

// blameInterruption makes the limit or the cancellation that stopped t, if any, the cause
// of fault.
func (t *Thread) blameInterruption(fault *diag.Error) {
	cause := t.limit
	if cause == nil && t.ctx.Err() != nil {
		cause = fmt.Errorf("cancelled: %w", t.ctx.Err())
	}
	if cause != nil {
		fault.Message = cause.Error()
		fault.Cause = cause
	}
}

// explain turns an error of parsing, resolving or running into diagnostics.
func (in *Instance) explain(err error) diag.List {
	if faults, ok := errors.AsType[diag.List](err); ok {
		return faults
	}
	if unresolved, ok := errors.AsType[resolve.ErrorList](err); ok {
		var faults diag.List
		for _, e := range unresolved {
			faults = append(faults, in.unresolved(e))
		}
		return faults
	}
	if e, ok := errors.AsType[syntax.Error](err); ok {
		fault := in.Annotate(&diag.Error{Pos: diag.At(e.Pos), Message: "syntax error: " + e.Msg})
		fault.Hint = syntaxHint(fault.Source, e.Msg)
		return diag.List{fault}
	}
	return diag.List{in.Annotate(in.raised(err))}
}

var undefinedName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^undefined: (\w+)`) })

// unresolved explains an error of the resolver, such as an undefined name.
func (in *Instance) unresolved(e resolve.Error) *diag.Error {
	fault := in.Annotate(&diag.Error{Pos: diag.At(e.Pos), Message: e.Msg})
	if match := undefinedName().FindStringSubmatch(e.Msg); match != nil {
		// The resolver suggests only the script's own names.
		fault.Hint = nameHint(match[1])
		if fault.Hint != "" {
			fault.Message = match[0]
		} else if e.Msg == match[0] {
			fault.Message += diag.DidYouMean(match[1],
				slices.Concat(in.config.Predeclared.Keys(), starlark.Universe.Keys()))
		}
	}
	return fault
}

// raised explains an error of running code. It places the error at the
// innermost call in the user's files, unless the error brings a place of its own.
func (in *Instance) raised(err error) *diag.Error {
	fault := &diag.Error{Message: err.Error(), Cause: err}
	if own, ok := errors.AsType[*diag.Error](err); ok {
		*fault = *own
		fault.Cause = err
	}
	if eval, ok := errors.AsType[*starlark.EvalError](err); ok {
		for _, frame := range slices.Backward(eval.CallStack) {
			pos := diag.At(frame.Pos)
			if !in.isUsers(pos) {
				continue
			}
			if !fault.Pos.Known() {
				fault.Pos = pos
			} else if pos != fault.Pos && len(fault.Callers) < maxCallers {
				fault.Callers = append(fault.Callers, diag.Frame{Function: frame.Name, Pos: pos})
			}
		}
	}
	if fault.Hint == "" {
		fault.Hint = runtimeHint(fault.Message, in.frozen)
	}
	return fault
}

// Annotate fills in the source line of fault, and returns fault.
func (in *Instance) Annotate(fault *diag.Error) *diag.Error {
	if fault.Pos.File == typedFile {
		fault.Source = in.typedLine(fault.Pos.Line)
		return fault
	}
	for _, source := range slices.Backward(in.Sources()) {
		if source.Name != fault.Pos.File {
			continue
		}
		if source.yaml != nil {
			source.yaml.Annotate(fault)
			break
		}
		source.narrow(fault)
		if lines := source.lines(); fault.Pos.Known() && fault.Pos.Line <= len(lines) {
			fault.Source = strings.TrimRight(lines[fault.Pos.Line-1], "\r")
		}
		break
	}
	return fault
}
