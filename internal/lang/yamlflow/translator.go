package yamlflow

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/internal/lang/yamlvalue"
	"github.com/starflow-lang/starflow/lang/diag"
)

// maxFaults is how many faults one file reports.
const maxFaults = 50

// A translator turns the nodes of one YAML file into code.
type translator struct {
	name       string
	host       Host
	parameters map[string]starlark.StringDict // by builtin
	faults     diag.List

	heading    []string // the comment that opens the file
	statements []*code
	loads      []*code
	warnings   []*code
	warned     map[string]bool // the text of each warning, without its place
	shared     []*code         // the code that may need a global, each after what it uses
	globals    map[string]int  // how often each name has been asked for
	variables  map[string]int  // above 0 for each variable that the next step can see
	agents     map[string]*code
	agentIDs   []string // of the agents that the file defines
	roles      []role
	tasks      map[string][]*code // by name
	limits     map[*node]*code
	included   map[string]string // the global of each included file
	box        *toolbox
}

func newTranslator(name string, host Host) *translator {
	return &translator{
		name:       name,
		host:       host,
		parameters: map[string]starlark.StringDict{},
		warned:     map[string]bool{},
		globals:    map[string]int{"main": 1, "ctx": 1},
		variables:  map[string]int{"input": 1, "previous_output": 1},
		agents:     map[string]*code{},
		tasks:      map[string][]*code{},
		limits:     map[*node]*code{},
		included:   map[string]string{},
	}
}

// warnf makes the script log a warning. Each is logged once, for its first place.
func (t *translator) warnf(at *node, format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	if t.warned[message] {
		return
	}
	t.warned[message] = true
	placed := fmt.Sprintf("%s:%d: %s", t.name, at.Line, message)
	t.warnings = append(t.warnings, call(at, "log.warn", item{value: quoted(at, placed)}))
}

// errorf records a fault, and returns code to go on with.
func (t *translator) errorf(at *node, format string, args ...any) *code {
	if len(t.faults) < maxFaults {
		fault := diag.Errorf(diag.Pos{File: t.name, Line: at.Line, Col: at.Col}, format, args...)
		if !slices.ContainsFunc(t.faults, func(f *diag.Error) bool { return f.Pos == fault.Pos }) {
			t.faults = append(t.faults, fault)
		}
	}
	return atom(at, "None")
}

// want reports whether n is of the kind, and records a fault if it is not.
func (t *translator) want(n *node, kind yamlvalue.Kind, what string) bool {
	switch {
	case isNull(n):
		t.errorf(n, "got nothing, want %s", what)
	case n.Kind == kind:
		return true
	case n.Kind == yamlvalue.List:
		t.errorf(n, "got a list, want %s", what)
	case n.Kind == yamlvalue.Map:
		t.errorf(n, "got a map, want %s", what)
	default:
		t.errorf(n, "got %.40q, want %s", n.Text, what)
	}
	return false
}

func isNull(n *node) bool { return n.Scalar == starlark.None }

// global returns an unused Starlark name that resembles id.
func (t *translator) global(id string) string {
	base := strings.Join(strings.FieldsFunc(strings.ToLower(id), func(r rune) bool {
		return !unicode.IsLetter(r) && (r < '0' || r > '9')
	}), "_")
	if !isIdentifier(base) {
		base = "my_" + base
	}
	for {
		name := base
		t.globals[base]++
		if t.globals[base] > 1 {
			name = fmt.Sprintf("%s_%d", base, t.globals[base])
			t.globals[name]++
			if t.globals[name] > 1 {
				continue
			}
		}
		if !t.host.Predeclared.Has(name) && !starlark.Universe.Has(name) {
			return name
		}
	}
}

// reservedWords are the words that Starlark's scanner does not take for a name.
var reservedWords = []string{
	"and", "as", "assert", "async", "await", "break", "class", "continue", "def", "del", "elif", "else", "except",
	"finally", "for", "from", "global", "if", "import", "in", "is", "lambda", "load", "nonlocal", "not", "or", "pass",
	"raise", "return", "try", "while", "with", "yield",
}

func isIdentifier(name string) bool {
	for i, r := range name {
		if !unicode.IsLetter(r) && r != '_' && (i == 0 || r < '0' || r > '9') {
			return false
		}
	}
	return name != "" && !slices.Contains(reservedWords, name)
}

// suggest is diag.DidYouMean, but gives up where it could take quadratic time.
func (t *translator) suggest(name string, candidates []string) string {
	if len(candidates) > 1000 || len(t.warnings) > maxFaults || len(t.faults) == maxFaults {
		return ""
	}
	return diag.DidYouMean(name, candidates)
}

// dependency returns the earlier task that n names, as a global.
func (t *translator) dependency(n *node) *code {
	if !t.want(n, yamlvalue.Scalar, "the name of an earlier step") {
		return atom(n, "None")
	}
	switch tasks := t.tasks[n.Text]; {
	case len(tasks) == 1:
		if tasks[0].name == "" {
			tasks[0].name = t.global(n.Text)
		}
		return tasks[0]
	case len(tasks) > 1:
		return t.errorf(n, "%d earlier steps are named %q; give each a name of its own", len(tasks), n.Text)
	case len(t.faults) == maxFaults:
		return atom(n, "None")
	}
	return t.errorf(n, "no earlier task is named %q%s", n.Text, t.suggest(n.Text, slices.Collect(maps.Keys(t.tasks))))
}

// rateLimit returns a limit as a global, so that an alias of it shares it.
func (t *translator) rateLimit(n *node) *code {
	if t.limits[n] == nil {
		limit := call(n, "rate_limit", item{keyword: "count", positional: true, value: data(n), source: n})
		if n.Kind == yamlvalue.Map {
			limit.items = t.options("rate_limit", newFields(n))
		}
		limit.name = t.global("limit")
		t.limits[n] = limit
		t.shared = append(t.shared, limit)
	}
	return t.limits[n]
}

// textOrSecret is text, in which {secret: NAME} stands for secret("NAME").
func textOrSecret(n *node) *code {
	if name, ok := newFields(n).take("secret"); ok && len(n.Pairs) == 1 {
		return call(name.Key, "secret", item{value: text(name.Value)})
	}
	return text(n)
}
