package script

import (
	"fmt"
	"strings"

	"go.starlark.net/starlark"
)

// A Module is a named set of builtins and constants, such as json.
type Module struct {
	name, doc string
	members   starlark.StringDict
	called    starlark.Callable
}

// NewModule returns a module of the functions, whose names start with "<name>.".
func NewModule(name, doc string, functions ...*Builtin) *Module {
	m := &Module{name: name, doc: doc, members: make(starlark.StringDict, len(functions))}
	for _, f := range functions {
		m.members[strings.TrimPrefix(f.name, name+".")] = f
	}
	return m
}

// With adds an immutable member. Use it only before any script has seen the module.
func (m *Module) With(name string, member starlark.Value) *Module {
	m.members[name] = member
	return m
}

// CalledAs makes calling the module itself call fn. Use it only before any script has seen
// the module.
func (m *Module) CalledAs(fn starlark.Callable) *Module {
	m.called = fn
	return m
}

func (m *Module) CallInternal(
	thread *starlark.Thread, args starlark.Tuple, kwargs []starlark.Tuple,
) (starlark.Value, error) {
	if m.called == nil {
		return nil, fmt.Errorf("%s is a module, not a function: its members are %s",
			m.name, strings.Join(m.AttrNames(), ", "))
	}
	return m.called.CallInternal(thread, args, kwargs)
}

// Name returns the name that scripts know m by.
func (m *Module) Name() string { return m.name }

// Doc returns what m is for, in Markdown.
func (m *Module) Doc() string { return m.doc }

func (m *Module) String() string        { return "<module " + m.name + ">" }
func (m *Module) Type() string          { return "module" }
func (m *Module) Freeze()               {}
func (m *Module) Truth() starlark.Bool  { return true }
func (m *Module) Hash() (uint32, error) { return 0, fmt.Errorf("unhashable type: module") }
func (m *Module) AttrNames() []string   { return m.members.Keys() }

func (m *Module) Attr(name string) (starlark.Value, error) { return m.members[name], nil }
