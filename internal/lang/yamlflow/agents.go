package yamlflow

import (
	"cmp"
	"slices"

	"github.com/starflow-lang/starflow/internal/lang/yamlvalue"
	"github.com/starflow-lang/starflow/lang/diag"
)

// A role is an agent that the file defines, with the work that is listed under it.
type role struct {
	id    *node
	tasks pair // its Value is nil if there are none
}

// defineAgents translates a map from ids to agents, or a list of agents with names.
func (t *translator) defineAgents(n *node) {
	for _, element := range n.Items {
		name, ok := newFields(element).peek("name")
		if !ok {
			t.errorf(element, "an agent in a list needs a name")
		} else if t.want(name.Value, yamlvalue.Scalar, "the agent's name") {
			t.defineAgent(name.Value, element)
		}
	}
	if isNull(n) || n.Kind == yamlvalue.List || !t.want(n, yamlvalue.Map, "a map from ids to agents") {
		return
	}
	for _, p := range n.Pairs {
		t.defineAgent(p.Key, p.Value)
	}
}

func (t *translator) defineAgent(id, definition *node) {
	settings := newFields(definition)
	if _, taken := t.agents[id.Text]; taken {
		t.errorf(id, "the agent %q is defined twice", id.Text)
	}
	arguments := []item{{keyword: "name", positional: true, value: quoted(id, id.Text), source: id}}
	if name, ok := settings.take("name"); ok && !isNull(name.Value) {
		arguments[0].value = text(name.Value)
		arguments[0].source = name.Value
	}
	if !isNull(definition) {
		t.want(definition, yamlvalue.Map, "a map of the agent's settings, such as instructions")
	}
	defined := role{id: id}
	if tasks, ok := settings.take("tasks"); ok && !isEmpty(tasks.Value) {
		defined.tasks = tasks
	}
	if llm, ok := settings.peek("llm"); ok && llm.Value.Kind == yamlvalue.Map {
		settings.take("llm")
		settings.pairs = append(settings.pairs, llm.Value.Pairs...)
	}
	agent := call(id, "agent", append(arguments, t.options("agent", settings)...)...)
	agent.name = t.global(id.Text)
	agent.comment = commentOn(id)
	t.agents[id.Text] = agent
	t.agentIDs = append(t.agentIDs, id.Text)
	t.roles = append(t.roles, defined)
	t.shared = append(t.shared, agent)
}

// agent returns the agent that n names. If the file does not define it, it is made with
// default instructions, and the script logs a warning.
func (t *translator) agent(n *node) *code {
	if !t.want(n, yamlvalue.Scalar, "the id of an agent") {
		return atom(n, "None")
	}
	if t.agents[n.Text] == nil {
		t.warnf(n, "the agent %q is not defined%s; it gets default instructions", n.Text, t.suggest(n.Text, t.agentIDs))
		instructions := item{keyword: "instructions", value: quoted(n, "You are a helpful assistant.")}
		agent := call(n, "agent", item{value: text(n)}, instructions)
		agent.name = t.global(n.Text)
		t.agents[n.Text] = agent
		t.shared = append(t.shared, agent)
	}
	return t.agents[n.Text]
}

// stepsOfRoles returns the steps of a file that lists none: each agent's tasks, in the
// order written. An agent with no tasks is a step by itself.
func (t *translator) stepsOfRoles() (steps []*node) {
	for _, r := range t.roles {
		switch tasks := r.tasks.Value; {
		case tasks == nil:
			steps = append(steps, mapAt(r.id, []pair{{Key: keyAt(r.id, "agent"), Value: r.id}}))
		case tasks.Kind == yamlvalue.List:
			for _, task := range tasks.Items {
				steps = append(steps, t.stepOfTask(r.id, nil, task))
			}
		case t.want(tasks, yamlvalue.Map, "a map from names to tasks"):
			for _, p := range tasks.Pairs {
				steps = append(steps, t.stepOfTask(r.id, p.Key, p.Value))
			}
		}
	}
	return steps
}

// stepOfTask returns a task of an agent as a step. The name is nil for a task in a list.
func (t *translator) stepOfTask(agent, name, task *node) *node {
	f := newFields(task)
	isMap := t.want(task, yamlvalue.Map, "a task: a map with description")
	if isMap && !slices.ContainsFunc(f.pairs, isWork) {
		t.errorf(cmp.Or(name, task), "the task has no description")
	}
	// PraisonAI takes an empty list here as none given.
	f.pairs = slices.DeleteFunc(f.pairs, func(p pair) bool {
		return (p.Key.Text == "tools" || p.Key.Text == "context") && len(withoutBlanks(p.Value)) == 0
	})
	var implied []pair
	if name != nil && !f.has("name") {
		implied = append(implied, pair{Key: keyAt(name, "name"), Value: name})
	}
	if !f.has("agent") {
		implied = append(implied, pair{Key: keyAt(agent, "agent"), Value: agent})
	}
	step := mapAt(task, append(implied, f.pairs...))
	if name != nil {
		step.Comment = name.Comment
	}
	return step
}

// isWork reports whether a field says what a task does, or is a misspelling of one that does.
func isWork(p pair) bool {
	keys := []string{"description", "action", "run"}
	return !isNull(p.Value) && (slices.Contains(keys, p.Key.Text) || diag.Closest(p.Key.Text, keys) != "")
}

// warnOfUnusedTasks is for a file with steps, which take the place of its agents' tasks.
func (t *translator) warnOfUnusedTasks() {
	for _, r := range t.roles {
		if r.tasks.Value != nil {
			t.warnf(r.tasks.Key, "the tasks of %s do not run, because the file has steps", r.id.Text)
		}
	}
}

// mapAt returns a map that is not in the file, placed at the node that it stands for.
func mapAt(at *node, pairs []pair) *node {
	return &node{Kind: yamlvalue.Map, Line: at.Line, Col: at.Col, Pairs: pairs}
}
