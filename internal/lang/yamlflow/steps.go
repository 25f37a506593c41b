package yamlflow

import (
	"path"
	"slices"
	"strings"
	"unicode"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/starflow-lang/starflow/internal/lang/yamlvalue"
)

// steps translates a list of steps, or one step that stands for such a list.
func (t *translator) steps(n *node) *code { return list(n, t.step(n)) }

// step translates a step into a sequence, which is mostly of one.
func (t *translator) step(n *node) (sequence []*code) {
	switch n.Kind {
	case yamlvalue.List:
		for _, element := range n.Items {
			sequence = append(sequence, t.element(element)...)
		}
		return sequence
	case yamlvalue.Map:
		return t.mapStep(n, newFields(n))
	}
	if n.Scalar == starlark.None || strings.TrimSpace(n.Text) == "" ||
		t.agents[n.Text] == nil && strings.ContainsAny(n.Text, " :") {
		return []*code{t.errorf(n, `want a step here: an agent's id, or a map such as "run: make" or "agent: writer"`)}
	}
	return []*code{t.task(n, &fields{pairs: []pair{{Key: keyAt(n, "agent"), Value: n}}})}
}

// element is step for an element of a list, whose comment it keeps.
func (t *translator) element(n *node) []*code {
	sequence := t.step(n)
	if len(sequence) > 0 {
		sequence[0].comment = append(commentOn(n), sequence[0].comment...)
	}
	return sequence
}

func (t *translator) mapStep(n *node, f *fields) []*code {
	// Beside loop, parallel is an option of the loop.
	if head, ok := f.take("loop", "repeat", "if", "when", "route"); ok {
		return []*code{t.pattern(head, f)}
	}
	if head, ok := f.take("parallel"); ok {
		return []*code{t.pattern(head, f)}
	}
	if head, ok := f.take("include"); ok {
		return t.include(head, f)
	}
	if head, ok := f.peek("approval"); ok {
		f.rename("approval", "message")
		return []*code{call(head.Key, "approval", t.options("approval", f)...)}
	}
	if group, ok := f.peek("steps"); ok && len(f.pairs) == 1 {
		return t.step(group.Value)
	}
	return []*code{t.task(n, f)}
}

func (t *translator) task(n *node, f *fields) *code {
	at := n
	if body, ok := f.peek("run", "action"); ok {
		at = body.Key
		f.take("description") // only a comment, beside a body
	}
	name, named := f.peek("name")
	if !named {
		name, named = f.peek("agent")
	}
	faults := len(t.faults)
	task := call(at, "task", t.options("task", f)...)
	if len(t.faults) == faults && !slices.ContainsFunc(f.pairs, isBody) {
		t.errorf(at, "the step has nothing to do: give it run, agent or action")
	}
	t.shared = append(t.shared, task)
	if named {
		t.tasks[name.Value.Text] = append(t.tasks[name.Value.Text], task)
	}
	return task
}

func isBody(p pair) bool {
	return slices.Contains([]string{"run", "agent", "action", "description"}, p.Key.Text) &&
		p.Value.Scalar != starlark.None
}

// pattern translates a step whose head is a pattern's key. The pattern's
// options may stand inside that key or beside it, and so may its steps.
func (t *translator) pattern(head pair, beside *fields) *code {
	builtin := head.Key.Text
	main := "steps"
	body := "steps"
	switch builtin {
	case "loop":
		main = "over"
	case "repeat":
		main = "until"
	case "route":
		main = "routes"
	case "if", "when":
		builtin = "when"
		main = "condition"
		body = "then_steps"
	}
	if _, inline := beside.peek(main, "max_iterations", "from_csv", "from_file"); head.Value.Scalar == starlark.None &&
		!inline {
		return t.errorf(head.Key, "%s is empty; indent what belongs to it further", head.Key.Text)
	}
	own := newFields(head.Value)
	if head.Value.Kind != yamlvalue.Map && head.Value.Scalar != starlark.None || builtin == "route" {
		own.pairs = []pair{{Key: keyAt(head.Key, main), Value: head.Value}}
	}
	if builtin == "repeat" && head.Value.Scalar != nil && head.Value.Scalar.Type() == "int" {
		own.rename("until", "max_iterations")
	}
	other, nested := beside.peek("loop", "repeat", "if", "when", "route")
	if !nested {
		other, nested = beside.peek("parallel")
		nested = nested && builtin != "loop"
	}
	if nested {
		return t.errorf(other.Key,
			"a step has one pattern, and this has %s and %s; put one under the steps of the other",
			head.Key.Text, other.Key.Text)
	}
	if _, inline := beside.peek("agent", "action", "run", "include"); inline && builtin != "route" &&
		builtin != "parallel" {
		// The step is the pattern's body, and keeps the options that a task has.
		_, includes := beside.peek("include")
		ofTask := beside.split(func(key string) bool {
			ofPattern := t.keywords(builtin).Has(key) || key == "then" || key == "else"
			return !ofPattern ||
				!includes && t.keywords("task").Has(key) && (key != "output_variable" || builtin != "loop")
		})
		at := ofTask[0].Key
		own.pairs = append(own.pairs, pair{
			Key:   keyAt(at, body),
			Value: &node{Kind: yamlvalue.Map, Line: at.Line, Col: at.Col, Pairs: ofTask},
		})
	}
	own.pairs = append(own.pairs, beside.pairs...)
	own.known = beside.known
	own.rename("step", "steps")
	if builtin == "when" {
		own.rename("steps", body)
		own.rename("then", body)
		own.rename("else", "else_steps")
		if _, ok := own.peek(body); !ok && len(own.pairs) == 1 {
			return t.errorf(head.Key, "%s has no steps: list them under then", head.Key.Text)
		}
	}
	return call(head.Key, builtin, t.arrange(builtin, main, body, own)...)
}

// arrange translates a pattern's fields, and orders them as people write them.
func (t *translator) arrange(builtin, main, body string, f *fields) []item {
	branches, isParallel := f.peek("steps")
	isParallel = isParallel && builtin == "parallel"
	if isParallel {
		f.take("steps")
	}
	arguments := t.options(builtin, f)
	if isParallel {
		if again, twice := f.peek("steps"); twice {
			t.errorf(again.Key, "steps is given twice: also at line %d", branches.Key.Line)
		}
		return append([]item{{value: each(branches.Value, t.branch)}}, arguments...)
	}
	leading := []string{main, body}
	if _, twoWays := f.peek("else_steps"); twoWays {
		leading = leading[:1]
	}
	if builtin == "loop" || builtin == "repeat" {
		return arguments
	}
	// A leading argument needs no keyword as long as none before it is missing.
	for position, keyword := range leading {
		at := slices.IndexFunc(arguments, func(it item) bool { return it.keyword == keyword })
		if at < position {
			break
		}
		argument := arguments[at]
		argument.positional = true
		arguments = slices.Insert(slices.Delete(arguments, at, at+1), position, argument)
	}
	return arguments
}

// branch translates one branch of parallel: a step, or a list of sequential steps.
func (t *translator) branch(n *node) *code {
	sequence := t.element(n)
	if len(sequence) == 1 {
		return sequence[0]
	}
	return list(n, sequence)
}

func (t *translator) routes(n *node) *code {
	routes := &code{kind: dictCode, at: n}
	t.want(n, yamlvalue.Map, "a map from keys to steps")
	for _, p := range n.Pairs {
		routes.items = append(routes.items, item{key: quoted(p.Key, p.Key.Text), value: t.steps(p.Value)})
	}
	return routes
}

// condition refuses words without a placeholder, which are text and no variables.
func (t *translator) condition(n *node) *code {
	_, isSwitch := asBool(n)
	if t.want(n, yamlvalue.Scalar, "a condition") && !isSwitch && !strings.Contains(n.Text, "{{") &&
		strings.ContainsFunc(n.Text, unicode.IsLetter) {
		return t.errorf(n,
			`the condition names no variable, so it would always come out the same; `+
				`write it as in "{{score}} > 80" or "approved in {{previous_output}}"`)
	}
	return text(n)
}

// until reads plain words as a route's key, and anything else as a condition.
func (t *translator) until(n *node) *code {
	if n.Kind != yamlvalue.Scalar || n.Scalar == starlark.None || strings.ContainsAny(n.Text, "{}<>=") ||
		strings.TrimSpace(n.Text) == "" {
		return t.condition(n)
	}
	return atom(n, "lambda ctx: mentions(ctx.previous_result, "+syntax.Quote(n.Text, false)+")")
}

// withExtension completes the path of an included file.
func (t *translator) withExtension(source string) string {
	if IsYAML(source) || path.Ext(source) == ".star" {
		return source
	}
	for _, extension := range []string{".yaml", ".yml"} {
		if t.exists(source + extension) {
			return source + extension
		}
	}
	if path.Ext(source) == "" {
		return source + ".yaml"
	}
	return source
}

// include loads the main workflow of another file, and makes it a step.
func (t *translator) include(head pair, beside *fields) (sequence []*code) {
	file := head.Value
	if file.Kind == yamlvalue.Map {
		beside.pairs = append(beside.pairs, file.Pairs...)
		if named, ok := beside.take("file", "recipe"); ok {
			file = named.Value
		}
	}
	if input, ok := beside.take("input"); ok && t.want(input.Value, yamlvalue.Scalar, "a template") {
		render := atom(input.Value, "lambda ctx: ctx.render("+syntax.Quote(input.Value.Text, false)+")")
		sequence = append(sequence, call(input.Key, "task", item{value: render}, item{
			keyword: "name",
			value:   quoted(input.Key, "include_input"),
		}))
	}
	name, named := beside.take("name")
	t.options("include", beside)
	if !t.want(file, yamlvalue.Scalar, "the path of a workflow file") {
		return nil
	}
	source := t.withExtension(file.Text)
	if t.included[source] == "" {
		t.included[source] = t.global(strings.TrimSuffix(path.Base(source), path.Ext(source)))
		t.loads = append(t.loads, call(file, "load", item{value: quoted(file, source)}, item{
			keyword: t.included[source],
			value:   quoted(file, "main"),
		}))
	}
	step := atom(file, t.included[source])
	if named {
		step = call(head.Key, "workflow", item{value: list(file, []*code{step})}, item{
			keyword: "name",
			value:   text(name.Value),
			source:  name.Value,
		})
	}
	return append(sequence, step)
}
