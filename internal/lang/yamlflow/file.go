package yamlflow

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/internal/lang/yamlvalue"
	"github.com/starflow-lang/starflow/lang/diag"
)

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
	if framework, ok := top.take("framework"); ok && !isEmpty(framework.Value) {
		if !strings.EqualFold(framework.Value.Text, "praisonai") {
			t.warnf(framework.Key, "the framework %q is not used: Starflow runs the roles and tasks itself",
				framework.Value.Text)
		}
	}
	// "process: workflow" is PraisonAI's way to say that the steps are to be run.
	if process, ok := top.peek("process"); ok && process.Value.Text == "workflow" {
		top.take("process")
	}
	t.declareTopic(top)
	if variables, ok := top.peek("variables"); ok {
		for _, p := range variables.Value.Pairs {
			t.variables[p.Key.Text]++
		}
	}
	for top.has("agents", "roles") { // at the top, and again under workflow
		agents, _ := top.take("agents", "roles")
		t.defineAgents(agents.Value)
	}
	t.completeSteps(root, top)
	main := call(root, "workflow", t.options("workflow", top)...)
	main.name = "main"
	// A task that nothing refers to needs no global, and is written where it runs.
	globals := slices.DeleteFunc(t.shared, func(c *code) bool { return c.name == "" && c.text == "task" })
	slices.SortStableFunc(t.warnings, func(a, b *code) int { return a.at.Line - b.at.Line })
	t.statements = slices.Concat(t.loads, t.warnings, globals, []*code{main})
}

// completeSteps gives the workflow its steps: those listed, or else its agents' tasks,
// and then its includes.
func (t *translator) completeSteps(root *node, top *fields) {
	var added []*node
	if top.has("steps") {
		t.warnOfUnusedTasks()
	} else {
		added = t.stepsOfRoles()
	}
	if includes, ok := top.take("includes"); ok {
		for _, file := range withoutBlanks(includes.Value) {
			added = append(added, mapAt(file, []pair{{Key: keyAt(file, "include"), Value: file}}))
		}
	}
	if added == nil {
		misspellsSteps := func(p pair) bool { return diag.Closest(p.Key.Text, []string{"steps"}) != "" }
		if !top.has("steps") && !slices.ContainsFunc(top.pairs, misspellsSteps) {
			t.errorf(root, "the workflow has no steps")
		}
		return
	}
	if listed, ok := top.take("steps"); ok {
		added = slices.Insert(added, 0, listed.Value)
	}
	steps := &node{Kind: yamlvalue.List, Line: root.Line, Col: root.Col, Items: added}
	top.pairs = append(top.pairs, pair{Key: keyAt(root, "steps"), Value: steps})
}

// declareTopic turns topic into the input and a variable, unless the file gives those itself.
// Where the two are one, a run that is given either gets it as both.
func (t *translator) declareTopic(top *fields) {
	topic, hasTopic := top.take("topic")
	input, hasInput := top.peek("input")
	if !hasTopic || isNull(topic.Value) {
		roles, hasRoles := top.peek("roles")
		if !hasRoles {
			return
		}
		// Under roles, {topic} always stands for the input.
		hasTopic = false
		topic = pair{Key: roles.Key, Value: textAt(roles.Key, "")}
		if hasInput {
			topic.Value = input.Value
		}
	} else if t.want(topic.Value, yamlvalue.Scalar, "text") && strings.Contains(topic.Value.Text, "{{") {
		t.errorf(topic.Value, "topic is not a template: put the placeholder in a task's description")
	}
	if topic.Value.Kind == yamlvalue.Scalar && !isNull(topic.Value) {
		topic.Value = textAt(topic.Value, topic.Value.Text)
	}
	variables := pair{Key: keyAt(topic.Key, "variables"), Value: mapAt(topic.Key, nil)}
	if given, ok := top.peek("variables"); ok && given.Value.Kind != yamlvalue.Map && !isNull(given.Value) {
		return // The workflow reports it.
	} else if ok {
		top.take("variables")
		variables = pair{Key: given.Key, Value: mapAt(given.Value, slices.Clone(given.Value.Pairs))}
	}
	declared := newFields(variables.Value)
	hasInput = hasInput || declared.has("input")
	if hasTopic && !hasInput {
		top.pairs = append(top.pairs, pair{Key: keyAt(topic.Key, "input"), Value: topic.Value})
	}
	if !declared.has("topic") {
		name := textAt(topic.Key, "topic")
		variables.Value.Pairs = append(variables.Value.Pairs, pair{Key: name, Value: topic.Value})
		if !hasTopic || !hasInput {
			top.pairs = append(top.pairs, pair{Key: keyAt(topic.Key, "input_variable"), Value: name})
		}
	}
	top.pairs = append(top.pairs, variables)
}

// textAt returns text that is not in the file, placed at the node that it stands for.
func textAt(at *node, text string) *node {
	return &node{Line: at.Line, Col: at.Col, Text: text, Scalar: starlark.String(text)}
}

// braces matches a placeholder, or else a name in single braces.
var braces = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\{\{[^{}"]*(?:"[^"]*"[^{}"]*)*\}\}|\{[\pL\pN_-]+\}`)
})

// prose translates the text of an agent or a prompt, in which {name} is a placeholder too
// if it names a variable.
func (t *translator) prose(n *node) *code {
	if n.Kind != yamlvalue.Scalar || !strings.Contains(strings.ReplaceAll(n.Text, "{{", ""), "{") {
		return text(n)
	}
	return quoted(n, braces().ReplaceAllStringFunc(n.Text, func(match string) string {
		if t.variables[match[1:len(match)-1]] > 0 {
			return "{" + match + "}"
		}
		return match
	}))
}
