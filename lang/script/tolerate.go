package script

import (
	"errors"
	"slices"
	"strings"

	"go.starlark.net/resolve"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/starflow-lang/starflow/lang/diag"
)

// Tolerance lets the top level go on past faults, so that one pass finds them
// all. What it builds is for checking only.
type Tolerance struct {
	// Builtins names those that go on after a wrong argument.
	Builtins []string
	// Faults holds what has been passed over.
	Faults diag.List
}

// unknown stands for a value that a fault has left out. Whatever is made from
// it is unknown too.
type unknown struct{}

const unknownType = "value left out by an earlier fault"

func (unknown) Name() string                        { return unknownType }
func (unknown) String() string                      { return unknownType }
func (unknown) Type() string                        { return unknownType }
func (unknown) Freeze()                             {}
func (unknown) Truth() starlark.Bool                { return true }
func (unknown) Hash() (uint32, error)               { return 0, nil }
func (unknown) AttrNames() []string                 { return nil }
func (unknown) Attr(string) (starlark.Value, error) { return unknown{}, nil }

func (unknown) CallInternal(*starlark.Thread, starlark.Tuple, []starlark.Tuple) (starlark.Value, error) {
	return unknown{}, nil
}

// FollowsOn reports whether fault is only the result of an earlier one that was tolerated.
func FollowsOn(fault *diag.Error) bool { return strings.Contains(fault.Message, unknownType) }

// compile resolves a file, and returns it with the names that it may use.
func (in *Instance) compile(file *syntax.File) (*starlark.Program, starlark.StringDict, error) {
	in.preview(file)
	predeclared := withPrintGuards(in.config.Predeclared)
	predeclared[moduleName] = in.nameOf(file.Path)
	program, err := starlark.FileProgram(guardFormatting(file), predeclared.Has)
	unresolved, _ := errors.AsType[resolve.ErrorList](err)
	if unresolved == nil || in.config.Tolerance == nil {
		return program, predeclared, err
	}
	for _, e := range unresolved {
		match := undefinedName().FindStringSubmatch(e.Msg)
		if match == nil {
			return nil, nil, err
		}
		predeclared[match[1]] = unknown{}
	}
	in.config.Tolerance.Faults = append(in.config.Tolerance.Faults, in.explain(err)...)
	// The resolver has written on the tree, so it needs a fresh one.
	sources := in.Sources()
	file, err = sources[len(sources)-1].Parse()
	if err == nil {
		program, err = starlark.FileProgram(guardFormatting(file), predeclared.Has)
	}
	return program, predeclared, err
}

// Catching reports whether the running builtin was called under catch, where
// an error is something that the script expects.
func (t *Thread) Catching() bool {
	return slices.ContainsFunc(t.Starlark.CallStack(), func(frame starlark.CallFrame) bool {
		return frame.Name == "catch" && frame.Pos.Line == 0
	})
}

// tolerates reports whether the running call of b goes on after a wrong argument.
func (t *Thread) tolerates(b *Builtin) bool {
	tolerance := t.instance.config.Tolerance
	return tolerance != nil && slices.Contains(tolerance.Builtins, b.name) && !t.Catching()
}

// tolerate records the faults of a call, and returns what stands for its result.
func (t *Thread) tolerate(args *Args, result starlark.Value) starlark.Value {
	tolerance := t.instance.config.Tolerance
	pos := t.CallerPos()
	for _, fault := range args.faults {
		tolerance.Faults = append(tolerance.Faults, diag.Errorf(pos, "%w", fault.err))
	}
	if result == nil {
		return unknown{}
	}
	return result
}

// An argumentError is one thing that is wrong with a call.
type argumentError struct {
	param string // "" if it is about the call as a whole
	err   error
}

// HasFault reports whether the call as a whole, or one of the named arguments, is wrong.
func (a *Args) HasFault(names ...string) bool {
	return slices.ContainsFunc(a.faults, func(fault argumentError) bool {
		name, _, _ := strings.Cut(fault.param, "[")
		return name == "" || slices.Contains(names, name)
	})
}
