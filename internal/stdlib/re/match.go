package re

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/lang/value"
)

// A match is where a pattern and its groups matched. It is immutable.
type match struct {
	search
	offsets []int // the start and end of each group; -1 if it took no part
}

func (m *match) String() string        { return "<match " + m.group(0, nil).String() + ">" }
func (m *match) Type() string          { return "match" }
func (m *match) Freeze()               {}
func (m *match) Truth() starlark.Bool  { return true }
func (m *match) Hash() (uint32, error) { return 0, errors.New("unhashable type: match") }
func (m *match) AttrNames() []string   { return slices.Sorted(maps.Keys(methods())) }

func (m *match) Attr(name string) (starlark.Value, error) {
	if method := methods()[name]; method != nil {
		return method.Bind(m), nil
	}
	return nil, nil
}

// Get makes m[1] short for m.group(1).
func (m *match) Get(key starlark.Value) (starlark.Value, bool, error) {
	index, err := m.groupIndex(key)
	return m.group(index, starlark.None), err == nil, err
}

// group returns a group's text, or unmatched if the group took no part.
func (m *match) group(index int, unmatched starlark.Value) starlark.Value {
	if m.offsets[2*index] < 0 {
		return unmatched
	}
	return starlark.String(m.text[m.offsets[2*index]:m.offsets[2*index+1]])
}

func (m *match) groups(unmatched starlark.Value) starlark.Tuple {
	groups := make(starlark.Tuple, m.pattern.NumSubexp())
	for i := range groups {
		groups[i] = m.group(i+1, unmatched)
	}
	return groups
}

// groupIndex finds a group by its number or its name.
func (s search) groupIndex(key starlark.Value) (int, error) {
	index, err := starlark.AsInt32(key)
	if name, ok := key.(starlark.String); ok {
		index = s.pattern.SubexpIndex(string(name))
		err = nil
	}
	if err != nil || index < 0 || index > s.pattern.NumSubexp() {
		return 0, fmt.Errorf("the pattern has no group %s", value.Repr(key))
	}
	return index, nil
}

// methods holds the methods of a match, by name.
var methods = sync.OnceValue(func() map[string]*script.Builtin {
	table := map[string]*script.Builtin{}
	define := func(name, doc string, run func(*match, *script.Args) starlark.Value, param script.Param) {
		table[name] = script.Func("match."+name, doc,
			func(_ *script.Thread, args *script.Args) (starlark.Value, error) {
				return run(args.Receiver().(*match), args), nil
			}, param)
	}
	ofGroup := func(name, doc string, run func(m *match, index int) starlark.Value) {
		define(name, doc, func(m *match, args *script.Args) starlark.Value {
			index, err := m.groupIndex(args.Value("group"))
			args.Reject("group", err)
			return run(m, index)
		}, script.Optional("group", starlark.MakeInt(0), "A group's number or name; 0 is the whole match."))
	}
	ofGroup("group", "Returns a group's text, or None if it took no part.", func(m *match, i int) starlark.Value {
		return m.group(i, starlark.None)
	})
	ofGroup("start", "Returns the index at which a group starts, or -1.", func(m *match, i int) starlark.Value {
		return starlark.MakeInt(m.offsets[2*i])
	})
	ofGroup("end", "Returns the index after a group, or -1.", func(m *match, i int) starlark.Value {
		return starlark.MakeInt(m.offsets[2*i+1])
	})

	unmatched := script.Optional("default", starlark.None, "Stands for a group that took no part.")
	define("groups", "Returns the text of every group, as a tuple.", func(m *match, args *script.Args) starlark.Value {
		return m.groups(args.Value("default"))
	}, unmatched)
	define("groupdict", "Returns the text of every named group, by name.",
		func(m *match, args *script.Args) starlark.Value {
			var named []value.Entry
			for i, name := range m.pattern.SubexpNames() {
				if name != "" {
					named = append(named, value.Entry{Key: name, Value: m.group(i, args.Value("default"))})
				}
			}
			return value.Dict(named...)
		}, unmatched)
	return table
})
