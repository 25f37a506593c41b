package script

import (
	"strings"

	"go.starlark.net/starlark"
)

// Param is one parameter of a [Builtin]. Three forms of Name are special:
//
//   - "*" makes the parameters after it keyword-only.
//   - "*name" does so too, and gathers extra positional arguments.
//   - "**name" gathers extra keyword arguments.
type Param struct {
	Name    string
	Default starlark.Value // nil if the parameter is required
	Help    string
}

func (p Param) isStarred() bool { return p.Name[0] == '*' }

func (p Param) gathersKeywords() bool { return strings.HasPrefix(p.Name, "**") }

func (p Param) gathersPositional() bool {
	return p.isStarred() && p.Name != "*" && !p.gathersKeywords()
}

// Required returns a parameter that must be given.
func Required(name, help string) Param { return Param{Name: name, Help: help} }

// Optional returns a parameter that has a default. Passing None for it is the
// same as leaving it out.
func Optional(name string, byDefault starlark.Value, help string) Param {
	return Param{name, byDefault, help}
}

// Omittable returns a parameter that may be left out, and for which None is a
// value like any other. Read it only if [Args.Has] says that it was given.
func Omittable(name, help string) Param { return Param{name, omitted{}, help} }

// omitted is the default of an [Omittable] parameter.
type omitted struct{ starlark.NoneType }

func (omitted) String() string { return "..." }

// KeywordOnly marks the end of the positional parameters.
func KeywordOnly() Param { return Param{Name: "*"} }

// A Builtin is a function written in Go. Its one description binds its
// arguments, and feeds help, completion and the reference.
type Builtin struct {
	name, doc string
	params    []Param
	run       func(*Thread, *Args) (starlark.Value, error)
	receiver  starlark.Value
}

// Func defines a builtin. A member of a module has a dotted name, "json.encode".
// Errors about arguments get the name as a prefix; run's own errors do not.
func Func(name, doc string, run func(*Thread, *Args) (starlark.Value, error), params ...Param) *Builtin {
	return &Builtin{name: name, doc: doc, params: params, run: run}
}

// Bind returns b as a method of receiver, which must be immutable.
func (b *Builtin) Bind(receiver starlark.Value) *Builtin {
	bound := *b
	bound.receiver = receiver
	return &bound
}

// Doc returns what b does, in Markdown.
func (b *Builtin) Doc() string { return b.doc }

// Params returns b's parameters. The caller must not change them.
func (b *Builtin) Params() []Param { return b.params }

// Keywords returns the default of each parameter that can be given by name, or
// nil for one that is required.
func (b *Builtin) Keywords() starlark.StringDict {
	keywords := make(starlark.StringDict, len(b.params))
	for _, p := range b.params {
		if !p.isStarred() {
			keywords[p.Name] = p.Default
		}
	}
	return keywords
}

// KeywordHelp returns what the parameter of that name is for, or "".
func (b *Builtin) KeywordHelp(name string) string {
	for _, p := range b.params {
		if p.Name == name {
			return p.Help
		}
	}
	return ""
}

func (b *Builtin) Name() string          { return b.name }
func (b *Builtin) String() string        { return "<built-in function " + b.name + ">" }
func (b *Builtin) Type() string          { return "builtin_function_or_method" }
func (b *Builtin) Freeze()               {}
func (b *Builtin) Truth() starlark.Bool  { return true }
func (b *Builtin) Hash() (uint32, error) { return starlark.String(b.name).Hash() }

// CallInternal binds the arguments, and runs b. A fault in an argument wins over b's own
// error.
func (b *Builtin) CallInternal(
	thread *starlark.Thread, positional starlark.Tuple, keywords []starlark.Tuple,
) (starlark.Value, error) {
	args := &Args{builtin: b}
	if len(b.params) <= len(args.room) {
		args.values = args.room[:len(b.params)]
	} else {
		args.values = make([]starlark.Value, len(b.params))
	}
	t := ThreadOf(thread)
	var result starlark.Value
	var err error
	complete := args.bind(positional, keywords)
	if args.err == nil || complete && t.tolerates(b) {
		result, err = b.run(t, args)
	}
	switch {
	case args.err == nil:
		return result, err
	case t.tolerates(b):
		return t.tolerate(args, result), nil
	}
	return nil, args.err
}
