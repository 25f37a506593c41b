package script

import (
	"bytes"
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"go.starlark.net/resolve"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/starflow-lang/starflow/lang/diag"
	"github.com/starflow-lang/starflow/lang/value"
)

// typedFile is the file name of what is typed at a prompt.
const typedFile = "<repl>"

// A Namespace holds the globals of an interactive session. Code that runs in it
// looks each global up when it is used, as Python does, so a function sees what
// is defined after it. Use it between Enter and Leave, on an unfrozen instance.
type Namespace struct {
	// Replaced, unless it is nil, is told when a global stops being the function that it was.
	Replaced func(name string, old *starlark.Function)

	instance *Instance
	globals  starlark.StringDict
	defined  []string // the names that code has set, oldest first
}

// Predeclared returns the names that every file sees. The caller must not change them.
func (in *Instance) Predeclared() starlark.StringDict { return in.config.Predeclared }

// NewNamespace returns a namespace with nothing defined.
func (in *Instance) NewNamespace() *Namespace {
	return &Namespace{instance: in, globals: starlark.StringDict{}}
}

// Get returns what name stands for, or nil.
func (n *Namespace) Get(name string) starlark.Value {
	if v := n.globals[name]; v != nil {
		return v
	}
	if v := n.instance.config.Predeclared[name]; v != nil {
		return v
	}
	if name == moduleName {
		return mainModule
	}
	return cmp.Or(printGuards()[name], starlark.Universe[name])
}

// Globals returns what has been defined. The caller may change it.
func (n *Namespace) Globals() starlark.StringDict { return n.globals }

// Names lists, in no order, the names that Get knows.
func (n *Namespace) Names() []string {
	all := maps.Clone(n.globals)
	maps.Copy(all, n.instance.config.Predeclared)
	maps.Copy(all, starlark.Universe)
	return slices.Collect(maps.Keys(all))
}

// Eval runs text. The text starts at the given line of the input, or straight after the
// text before it if that is later. Eval returns the value of the last statement if that is
// an expression, and otherwise None. Its error is a [diag.List].
func (n *Namespace) Eval(t *Thread, text string, line int) (starlark.Value, error) {
	in := n.instance
	if limit := in.Limits().SourceSize; len(text) > limit {
		return nil, diag.List{diag.Errorf(diag.Pos{}, "source size %w: an entry may hold %d bytes",
			value.ErrLimit, limit)}
	}
	first := in.keepTyped(text, line)
	if err := checkUTF8(typedFile, []byte(text), first); err != nil {
		return nil, in.explain(err)
	}
	portion := syntax.FilePortion{Content: []byte(text), FirstLine: int32(first), FirstCol: 1}
	file, err := Dialect().Parse(typedFile, portion, 0)
	if err == nil {
		err = checkSyntaxDepth(file)
	}
	if err != nil {
		return nil, in.explain(err)
	}
	return n.run(t, file, func(string) bool { return true })
}

// Load runs the top level of a file, whose globals join the namespace. Its error
// is a [diag.List], unless the file cannot be read.
func (n *Namespace) Load(t *Thread, name string) error {
	in := n.instance
	text, err := in.config.ReadFile(name, in.Limits().SourceSize)
	if err != nil {
		return err
	}
	file, err := in.Parse(name, text)
	if err != nil {
		return err
	}
	in.loading = append(in.loading, path.Clean(name))
	defer func() { in.loading = in.loading[:len(in.loading)-1] }()
	_, err = n.run(t, file, func(name string) bool { return n.Get(name) != nil })
	return err
}

// run runs a parsed file in the namespace. The file may use a name that it does not define
// only if known allows it.
func (n *Namespace) run(t *Thread, file *syntax.File, known func(name string) bool) (starlark.Value, error) {
	in := n.instance
	in.preview(file)
	file.Options.LoadBindsGlobally = true
	if err := resolve.File(guardFormatting(file), known, starlark.Universe.Has); err != nil {
		return nil, in.explain(err)
	}
	if slices.ContainsFunc(file.Stmts, isLoad) {
		in.forgetEditedModules()
	}
	bindLate(file)
	predeclared := starlark.StringDict{namespaceName: (*namespaceValue)(n)}
	program, err := starlark.FileProgram(file, predeclared.Has)
	if err != nil {
		return nil, in.explain(err)
	}
	own, err := t.initialise(program, predeclared)
	if err != nil {
		return nil, t.Explain(err)
	}
	if last := own[lastValueName]; last != nil {
		return last, nil
	}
	return starlark.None, nil
}

func isLoad(statement syntax.Stmt) bool {
	_, ok := statement.(*syntax.LoadStmt)
	return ok
}

// keepTyped keeps text for diagnostics, and returns the number of its first line.
func (in *Instance) keepTyped(text string, line int) int {
	in.sourcesLock.Lock()
	defer in.sourcesLock.Unlock()
	in.typed = append(in.typed, make([]string, max(line-1-len(in.typed), 0))...)
	first := len(in.typed) + 1
	for line := range strings.Lines(text) {
		in.typed = append(in.typed, strings.TrimRight(line, "\r\n"))
	}
	return first
}

func (in *Instance) typedLine(number int) string {
	in.sourcesLock.Lock()
	defer in.sourcesLock.Unlock()
	if number < 1 || number > len(in.typed) {
		return ""
	}
	return in.typed[number-1]
}

// forgetEditedModules empties the cache of load if any file in it has changed,
// since the others may hold that file's values.
func (in *Instance) forgetEditedModules() {
	seen := map[string]bool{}
	for _, source := range slices.Backward(in.Sources()) {
		if _, cached := in.modules[source.Name]; !cached || seen[source.Name] {
			continue
		}
		seen[source.Name] = true
		text, err := in.config.ReadFile(source.Name, in.Limits().SourceSize)
		if err != nil || !bytes.Equal(text, source.Text) {
			clear(in.modules)
			return
		}
	}
}

// namespaceValue is a namespace as its code sees it: each global is a field.
type namespaceValue Namespace

func (v *namespaceValue) String() string        { return namespaceName }
func (v *namespaceValue) Type() string          { return "namespace" }
func (v *namespaceValue) Freeze()               {}
func (v *namespaceValue) Truth() starlark.Bool  { return true }
func (v *namespaceValue) Hash() (uint32, error) { return 0, nil }
func (v *namespaceValue) AttrNames() []string   { return (*Namespace)(v).Names() }

func (v *namespaceValue) Attr(name string) (starlark.Value, error) {
	if found := (*Namespace)(v).Get(name); found != nil {
		return found, nil
	}
	fault := &diag.Error{Message: "undefined: " + name, Hint: nameHint(name)}
	if fault.Hint == "" {
		const mostRecent = 300 // so that an error costs no more in a long session
		recent := v.defined[max(len(v.defined)-mostRecent, 0):]
		fault.Message += diag.DidYouMean(name,
			slices.Concat(recent, v.instance.config.Predeclared.Keys(), starlark.Universe.Keys()))
	}
	return nil, fault
}

func (v *namespaceValue) SetField(name string, to starlark.Value) error {
	switch old := v.globals[name].(type) {
	case nil:
		v.defined = append(v.defined, name)
	case *starlark.Function:
		if v.Replaced != nil && to != old {
			v.Replaced(name, old)
		}
	}
	v.globals[name] = to
	return nil
}
