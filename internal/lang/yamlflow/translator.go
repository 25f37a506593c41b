package yamlflow

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/starflow-lang/starflow/internal/lang/yamlvalue"
	"github.com/starflow-lang/starflow/lang/diag"
)

// maxFaults is how many faults one file reports.
const maxFaults = 50

// A translator turns the nodes of one YAML file into code.
type translator struct {
	name        string
	predeclared starlark.StringDict
	exists      func(loaded string) bool
	parameters  map[string]starlark.StringDict // by builtin
	faults      diag.List

	heading    []string // the comment that opens the file
	statements []*code
	loads      []*code
	shared     []*code        // the code that may need a global, each after what it uses
	globals    map[string]int // how often each name has been asked for
	agents     map[string]*code
	agentIDs   []string           // of the agents that the file defines
	tasks      map[string][]*code // by name
	limits     map[*node]*code
	included   map[string]string // the global of each included file
}

func newTranslator(name string, predeclared starlark.StringDict, exists func(string) bool) *translator {
	return &translator{
		name:        name,
		predeclared: predeclared,
		exists:      exists,
		parameters:  map[string]starlark.StringDict{},
		globals:     map[string]int{"main": 1, "ctx": 1},
		agents:      map[string]*code{},
		tasks:       map[string][]*code{},
		limits:      map[*node]*code{},
		included:    map[string]string{},
	}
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
		if !t.predeclared.Has(name) && !starlark.Universe.Has(name) {
			return name
		}
	}
}

func isIdentifier(name string) bool {
	parsed, _ := new(syntax.FileOptions).ParseExpr("", fmt.Sprintf("%.200s", name), 0)
	ident, ok := parsed.(*syntax.Ident)
	return ok && ident.Name == name
}

// file translates the whole document into statements.
func (t *translator) file(root *node) {
	if !t.want(root, yamlvalue.Map, "a workflow: a map with steps") {
		return
	}
	t.heading = commentOn(root)
	top := newFields(root)
	if inner, ok := top.take("workflow"); ok && !isNull(inner.Value) {
		if t.want(inner.Value, yamlvalue.Map, "a map of the workflow's settings") {
			top.pairs = append(top.pairs, inner.Value.Pairs...)
		}
	}
	for top.has("agents") { // at the top, and again under workflow
		agents, _ := top.take("agents")
		t.defineAgents(agents.Value)
	}
	misspellsSteps := func(p pair) bool { return diag.Closest(p.Key.Text, []string{"steps"}) != "" }
	if !top.has("steps") && !slices.ContainsFunc(top.pairs, misspellsSteps) {
		t.errorf(root, "the workflow has no steps")
	}
	top.rename("default_llm", "model")
	// "process: workflow" is PraisonAI's way to say that the steps are to be run.
	if process, ok := top.peek("process"); ok && process.Value.Text == "workflow" {
		top.take("process")
	}
	main := call(root, "workflow", t.options("workflow", top)...)
	main.name = "main"
	// A task that nothing refers to needs no global, and is written where it runs.
	globals := slices.DeleteFunc(t.shared, func(c *code) bool { return c.name == "" && c.text == "task" })
	t.statements = slices.Concat(t.loads, globals, []*code{main})
}

func (t *translator) defineAgents(n *node) {
	if isNull(n) || !t.want(n, yamlvalue.Map, "a map from ids to agents") {
		return
	}
	for _, p := range n.Pairs {
		t.defineAgent(p)
	}
}

// defineAgent translates one entry under agents.
func (t *translator) defineAgent(p pair) {
	id := p.Key.Text
	settings := newFields(p.Value)
	if _, taken := t.agents[id]; taken {
		t.errorf(p.Key, "the agent %q is defined twice", id)
	}
	arguments := []item{{keyword: "name", positional: true, value: quoted(p.Key, id), source: p.Key}}
	if name, ok := settings.take("name"); ok && !isNull(name.Value) {
		arguments[0].value = text(name.Value)
		arguments[0].source = name.Value
	}
	if !isNull(p.Value) {
		t.want(p.Value, yamlvalue.Map, "a map of the agent's settings, such as instructions")
	}
	agent := call(p.Key, "agent", append(arguments, t.options("agent", settings)...)...)
	agent.name = t.global(id)
	agent.comment = commentOn(p.Key)
	t.agents[id] = agent
	t.agentIDs = append(t.agentIDs, id)
	t.shared = append(t.shared, agent)
}

// agent returns the agent that n names. If the file does not define it, it is made with
// default instructions, and the script logs a warning.
func (t *translator) agent(n *node) *code {
	if !t.want(n, yamlvalue.Scalar, "the id of an agent") {
		return atom(n, "None")
	}
	if t.agents[n.Text] == nil {
		warning := fmt.Sprintf("%s:%d: the agent %q is not defined%s; it gets default instructions",
			t.name, n.Line, n.Text, t.suggest(n.Text, t.agentIDs))
		instructions := item{keyword: "instructions", value: quoted(n, "You are a helpful assistant.")}
		agent := call(n, "agent", item{value: text(n)}, instructions)
		agent.name = t.global(n.Text)
		t.agents[n.Text] = agent
		t.shared = append(t.shared, call(n, "log.warn", item{value: quoted(n, warning)}), agent)
	}
	return t.agents[n.Text]
}

// suggest is diag.DidYouMean, but gives up where it could take quadratic time.
func (t *translator) suggest(name string, candidates []string) string {
	if len(candidates) > 1000 || len(t.agents)-len(t.agentIDs) > maxFaults || len(t.faults) == maxFaults {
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

// tool returns a function of the host by its name, or an MCP server.
func (t *translator) tool(n *node) *code {
	server := newFields(n)
	if command, ok := server.take("mcp"); ok {
		if command.Value.Kind == yamlvalue.Map { // It holds the options, such as a url.
			server.pairs = append(server.pairs, command.Value.Pairs...)
			return call(command.Key, "mcp", t.options("mcp", server)...)
		}
		first := item{keyword: "command", positional: true, value: text(command.Value), source: command.Value}
		return call(command.Key, "mcp", append([]item{first}, t.options("mcp", server)...)...)
	}
	if !t.want(n, yamlvalue.Scalar, "a function's name, or a map with mcp") {
		return atom(n, "None")
	}
	if !t.isHostFunction(n.Text) {
		return t.errorf(n, "unknown tool %q; a tool is a function that the Go host gives, or {mcp: COMMAND}", n.Text)
	}
	return atom(n, n.Text)
}

func (t *translator) isHostFunction(name string) bool {
	_, callable := t.predeclared[name].(starlark.Callable)
	return callable && t.keywords(name) == nil
}

// guardrail returns a requirement in words, or a function of the host by its name.
func (t *translator) guardrail(n *node) *code {
	switch {
	case !t.want(n, yamlvalue.Scalar, "a requirement in words"):
	case t.isHostFunction(n.Text):
		return atom(n, n.Text)
	case strings.Contains(n.Text, "_") && isIdentifier(n.Text):
		return t.errorf(n,
			"unknown function %q; write the requirement in words for the model to judge, or use Starlark", n.Text)
	}
	return text(n)
}

// textOrSecret is text, in which {secret: NAME} stands for secret("NAME").
func textOrSecret(n *node) *code {
	if name, ok := newFields(n).take("secret"); ok && len(n.Pairs) == 1 {
		return call(name.Key, "secret", item{value: text(name.Value)})
	}
	return text(n)
}
