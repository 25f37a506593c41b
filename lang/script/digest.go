package script

import (
	"encoding/binary"
	"slices"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/lang/value"
)

// A Digest identifies a value by all that decides what it does. For a function,
// that is its code, with the functions and the globals that it reaches.
type Digest struct {
	Sum uint64
	// Marks holds the marks of all the values that were reached.
	Marks uint
}

// A Digester takes digests of an instance's frozen values. It is not safe for concurrent use.
type Digester struct {
	instance *Instance
	describe Describer

	files   map[string]*fileSyntax
	globals map[*starlark.Module]starlark.StringDict
	done    map[digestKey]Digest
	// met numbers the values that the current call of Digest has begun on, and that lead to a cycle.
	met   map[digestKey]int
	depth int
}

// A Describer tells a [Digester] of the host's own kinds of value. It returns the
// parts that decide what v does, or nil to have v taken by its text and its
// fields. Its marks are passed on to every digest that reaches v.
type Describer func(v starlark.Value) (parts []starlark.Value, marks uint)

// A digestKey tells apart the values that may be large, or reach themselves.
type digestKey struct {
	function *starlark.Function
	data     value.Identity
}

// NewDigester returns a digester for the instance's values.
func (in *Instance) NewDigester(describe Describer) *Digester {
	return &Digester{
		instance: in,
		describe: describe,
		files:    map[string]*fileSyntax{},
		globals:  map[*starlark.Module]starlark.StringDict{},
		done:     map[digestKey]Digest{},
		met:      map[digestKey]int{},
	}
}

// Source returns a digest of one of the instance's files, which its comments and its layout do not change.
func (d *Digester) Source(name string) uint64 { return d.file(name).digest }

func (d *Digester) file(name string) *fileSyntax {
	if d.files[name] != nil {
		return d.files[name]
	}
	source := Source{Name: name, Text: []byte(d.instance.config.Bundled[name])}
	sources := d.instance.Sources()
	if at := slices.IndexFunc(sources, func(s Source) bool { return s.Name == name }); at >= 0 {
		source = sources[at]
	}
	d.files[name] = &fileSyntax{}
	if file, err := source.Parse(); err == nil {
		d.files[name] = newFileSyntax(file)
	}
	return d.files[name]
}

// Digest returns one digest of some values together.
func (d *Digester) Digest(values ...starlark.Value) Digest {
	clear(d.met)
	digest, _ := d.parts("", values)
	return digest
}

// parts also reports whether any of the values leads to a cycle.
func (d *Digester) parts(kind string, parts []starlark.Value) (digest Digest, cyclic bool) {
	var room [128]byte
	text := append(room[:0], kind...)
	for _, part := range parts {
		inner, leadsToCycle := d.value(part)
		text = binary.LittleEndian.AppendUint64(text, inner.Sum)
		digest.Marks |= inner.Marks
		cyclic = cyclic || leadsToCycle
	}
	digest.Sum = sum64(text)
	return digest, cyclic
}

// value remembers the digest of a function or of large data. One that leads to a
// cycle depends on where the cycle was entered, so it is not remembered.
func (d *Digester) value(v starlark.Value) (digest Digest, cyclic bool) {
	const largeText, deepest = 256, 10_000
	function, isShared := v.(*starlark.Function)
	key := digestKey{function: function}
	if !isShared {
		key.data, isShared = value.Identify(v, largeText)
	}
	if !isShared {
		return d.compute(v)
	}
	if digest, ok := d.done[key]; ok {
		return digest, false
	}
	if number, ok := d.met[key]; ok || d.depth == deepest {
		return Digest{Sum: uint64(number)}, true
	}
	d.met[key] = len(d.met) + 1
	d.depth++
	digest, cyclic = d.compute(v)
	d.depth--
	if !cyclic {
		d.done[key] = digest
		delete(d.met, key)
	}
	return digest, cyclic
}

func (d *Digester) compute(v starlark.Value) (digest Digest, cyclic bool) {
	if v == nil {
		return Digest{}, false
	}
	if function, ok := v.(*starlark.Function); ok {
		return d.function(function)
	}
	if encoded, err := value.Encode(nil, v, nil); err == nil {
		return Digest{Sum: sum64(encoded)}, false
	}
	parts, marks := d.describe(v)
	if parts == nil {
		parts = partsOf(v)
	}
	digest, cyclic = d.parts(v.Type(), parts)
	digest.Marks |= marks
	return digest, cyclic
}

func (d *Digester) function(fn *starlark.Function) (digest Digest, cyclic bool) {
	at := fn.Position()
	code := d.file(at.Filename()).functions[position{at.Line, at.Col}]
	if code == nil { // It was typed at a prompt.
		return Digest{Sum: sum64([]byte(fn.Name()))}, false
	}
	if d.globals[fn.Module()] == nil {
		d.globals[fn.Module()] = fn.Globals()
	}
	var parts []starlark.Value
	for _, name := range code.globals {
		parts = append(parts, d.globals[fn.Module()][name])
	}
	for i := range fn.NumFreeVars() {
		_, captured := fn.FreeVar(i)
		parts = append(parts, captured)
	}
	for i := range fn.NumParams() {
		parts = append(parts, fn.ParamDefault(i))
	}
	return d.parts(string(binary.LittleEndian.AppendUint64(nil, code.digest)), parts)
}

// partsOf returns what a value that is not plain data holds.
func partsOf(v starlark.Value) []starlark.Value {
	var parts []starlark.Value
	add := func(part starlark.Value) starlark.Value {
		parts = append(parts, part)
		return part
	}
	switch v := v.(type) {
	case *starlark.List, starlark.Tuple, *starlark.Dict, *starlark.Set:
		value.MapParts(v, add, add)
	case *starlark.Builtin:
		parts = append(parts, starlark.String(v.Name()), v.Receiver())
	case *Builtin:
		parts = append(parts, starlark.String(v.name), v.receiver)
	case starlark.Callable: // It is a module, or a function of the host's.
		add(starlark.String(v.Name()))
	case *value.Struct:
		for _, field := range v.Fields() {
			parts = append(parts, starlark.String(field.Key), field.Value)
		}
	case starlark.HasAttrs:
		add(starlark.String(v.String()))
		for _, name := range v.AttrNames() {
			field, _ := v.Attr(name)
			if _, isMethod := field.(starlark.Callable); !isMethod {
				add(field)
			}
		}
	default:
		add(starlark.String(v.String()))
	}
	return parts
}

// Definition returns the name and the value of each argument that was given, apart
// from those that are left out. A list or a dict is
// copied, so that it stays as it was at the call.
func (a *Args) Definition(leftOut ...string) []starlark.Value {
	var parts []starlark.Value
	same := func(v starlark.Value) starlark.Value { return v }
	for i, param := range a.builtin.params {
		if a.values[i] != nil && !slices.Contains(leftOut, param.Name) {
			parts = append(parts, starlark.String(param.Name), value.MapParts(a.values[i], same, same))
		}
	}
	return parts
}
