package yamlflow

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/starflow-lang/starflow/internal/lang/yamlvalue"
)

// toolsFile, beside the YAML file, defines the tools and guardrails that it names.
const toolsFile = "tools.star"

// A toolbox is what the translator knows of toolsFile.
type toolbox struct {
	defined map[string]bool
	// broken says that the file does not parse. Loading it then reports why.
	broken  bool
	globals map[string]string // for each name that has been loaded
	load    *code
}

// toolbox reads toolsFile on first use. A file that cannot be read defines nothing.
func (t *translator) toolbox() *toolbox {
	if t.box != nil {
		return t.box
	}
	t.box = &toolbox{defined: map[string]bool{}, globals: map[string]string{}}
	source, err := t.host.ReadFile(toolsFile)
	if err != nil {
		return t.box
	}
	file, err := new(syntax.FileOptions).Parse(toolsFile, bytes.TrimPrefix(source, []byte("\uFEFF")), 0)
	if err != nil {
		t.box.broken = true
		return t.box
	}
	t.box.noteDefinitions(file.Stmts)
	return t.box
}

// noteDefinitions notes the names that top-level statements define or assign.
func (box *toolbox) noteDefinitions(statements []syntax.Stmt) {
	for _, statement := range statements {
		switch statement := statement.(type) {
		case *syntax.DefStmt:
			box.defined[statement.Name.Name] = true
		case *syntax.AssignStmt:
			if name, ok := statement.LHS.(*syntax.Ident); ok {
				box.defined[name.Name] = true
			}
		case *syntax.IfStmt:
			box.noteDefinitions(statement.True)
			box.noteDefinitions(statement.False)
		}
	}
}

// function returns the function that n names: the host's, or else one of toolsFile.
// It returns nil if there is none.
func (t *translator) function(n *node) *code {
	name := n.Text
	if _, callable := t.host.Predeclared[name].(starlark.Callable); callable && t.keywords(name) == nil {
		return atom(n, name)
	}
	if !isIdentifier(name) {
		return nil
	}
	box := t.toolbox()
	if !box.defined[name] && !box.broken {
		return nil
	}
	if box.load == nil {
		box.load = call(n, "load", item{value: quoted(n, toolsFile)})
		t.loads = append(t.loads, box.load)
	}
	if box.globals[name] == "" {
		global := t.global(name)
		box.globals[name] = global
		box.load.items = append(box.load.items, item{keyword: global, positional: global == name, value: quoted(n, name)})
	}
	return atom(n, box.globals[name])
}

// suggestFunction returns the "did you mean" for a name that toolsFile lacks.
func (t *translator) suggestFunction(name string) string {
	return t.suggest(name, slices.Sorted(maps.Keys(t.toolbox().defined)))
}

// tools translates a list of tools, or one tool that stands for such a list.
func (t *translator) tools(n *node) *code {
	var tools []*code
	for _, element := range withoutBlanks(n) {
		if tool := t.tool(element); tool != nil {
			tools = append(tools, tool)
		}
	}
	return list(n, tools)
}

// withoutBlanks returns the elements of a list, or else n alone, apart from empty ones.
// PraisonAI's generator writes a list of one empty name for an agent with no tools.
func withoutBlanks(n *node) []*node {
	elements := []*node{n}
	if n.Kind == yamlvalue.List {
		elements = slices.Clone(n.Items)
	}
	return slices.DeleteFunc(elements, isEmpty)
}

// tool returns a function by its name, or an MCP server. It returns nil for a tool that is missing.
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
		return nil
	}
	if function := t.function(n); function != nil {
		return function
	}
	const unknown = "unknown tool %q%s: define it in a " + toolsFile + " beside this file, or use {mcp: COMMAND}"
	if t.host.ToolsOptional {
		t.warnf(n, unknown+"; a run with a real model needs it", n.Text, t.suggestFunction(n.Text))
	} else {
		t.errorf(n, unknown, n.Text, t.suggestFunction(n.Text))
	}
	return nil
}

// guardrail returns a function by its name, or a requirement in words.
func (t *translator) guardrail(n *node) *code {
	if !t.want(n, yamlvalue.Scalar, "a requirement in words") {
		return text(n)
	}
	if function := t.function(n); function != nil {
		return function
	}
	if strings.Contains(n.Text, "_") && isIdentifier(n.Text) {
		return t.errorf(n, "unknown function %q%s: define it in a %s beside this file, "+
			"or write the requirement in words for the model to judge", n.Text, t.suggestFunction(n.Text), toolsFile)
	}
	return text(n)
}
