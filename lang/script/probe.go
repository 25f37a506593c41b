package script

import (
	"errors"
	"fmt"
	"slices"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/lang/diag"
)

// A WrittenCall is the arguments of a call as far as its text shows them. A
// value that is known only when the call is made is nil.
type WrittenCall struct {
	Positional starlark.Tuple
	Keywords   []starlark.Tuple
	// Spreads says that a *list or a **dict supplies further arguments.
	Spreads bool
}

var errProbing = errors.New("the call is only being checked")

// CheckCall returns what is certainly wrong with a call of b: the number and the
// names of its arguments, and the type or range of those that are known.
//
// Only b knows what it wants of an argument, so b runs, up to where it checks
// [Args.Err]. All the same, t should belong to an instance that is thrown away.
// If t is nil, b does not run, and no value is checked.
func (b *Builtin) CheckCall(t *Thread, call WrittenCall) (faults []error) {
	args := &Args{builtin: b, values: make([]starlark.Value, len(b.params))}
	positional := withUnknowns(call.Positional)
	keywords := make([]starlark.Tuple, len(call.Keywords))
	for i, keyword := range call.Keywords {
		keywords[i] = withUnknowns(keyword)
	}
	if call.Spreads {
		args.bindPositional(positional)
		args.bindKeywords(keywords)
	} else {
		args.bind(positional, keywords)
	}
	for _, fault := range args.faults {
		faults = append(faults, fault.err)
	}
	if faults != nil || call.Spreads || t == nil {
		return faults
	}

	args.err = errProbing
	var raised error
	defer CatchRaised(&raised)
	_, _ = b.run(t, args)
	for _, fault := range args.faults {
		// Any other fault may come of an argument that is not known.
		_, isMisfit := errors.AsType[misfitError](fault.err)
		if isMisfit && args.Value(fault.param) != (unknown{}) {
			faults = append(faults, fault.err)
		}
	}
	return faults
}

func withUnknowns(values starlark.Tuple) starlark.Tuple {
	filled := slices.Clone(values)
	for i, v := range filled {
		if v == nil {
			filled[i] = unknown{}
		}
	}
	return filled
}

// A misfitError says that an argument is wrong whatever the other arguments are.
type misfitError struct{ error }

func (m misfitError) Unwrap() error { return m.error }

// rejectMisfit is [Args.Reject] for a value that the parameter never takes.
func (a *Args) rejectMisfit(name string, err error) {
	if err != nil {
		a.Reject(name, misfitError{err})
	}
}

// Called returns what a call of m itself calls, or nil if m is no function.
func (m *Module) Called() starlark.Callable { return m.called }

// NoSuchMember returns the fault that reading name from holder would be when it runs.
func NoSuchMember(pos diag.Pos, holder starlark.HasAttrs, name string) *diag.Error {
	message := fmt.Sprintf("%s has no .%s field or method", holder.Type(), name)
	if meant := diag.Closest(name, holder.AttrNames()); meant != "" {
		message += fmt.Sprintf(" (did you mean .%s?)", meant)
	}
	return &diag.Error{Pos: pos, Message: message, Hint: runtimeHint(message, false)}
}
