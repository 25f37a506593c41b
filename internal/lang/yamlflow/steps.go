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

// step translates a step. The result is a sequence, because a list or an include stands
// for several steps.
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
	isProse := t.agents[n.Text] == nil && strings.ContainsAny(n.Text, " :")
	if isNull(n) || strings.TrimSpace(n.Text) == "" || isProse {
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

// mapStep translates a step that is a map, by the key that tells its kind.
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
	} else if body, ok := f.peek("description"); ok {
		at = body.Key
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
	if output, ok := f.peek("output_variable"); ok {
		t.variables[output.Value.Text]++
	} else if named {
		t.variables[name.Value.Text+"_output"]++
	}
	return task
}

func isBody(p pair) bool {
	return slices.Contains([]string{"run", "agent", "action", "description"}, p.Key.Text) &&
		!isNull(p.Value)
}

// pattern translates a step whose head is a pattern's key. The pattern's
// options may stand inside that key or beside it, and so may its steps.
func (t *translator) pattern(head pair, beside *fields) *code {
	form := formOf(head.Key.Text)
	if !beside.has(form.subject, "max_iterations", "from_csv", "from_table", "from_file") && isNull(head.Value) {
		return t.errorf(head.Key, "%s is empty; indent what belongs to it further", head.Key.Text)
	}
	own := newFields(head.Value)
	isShorthand := head.Value.Kind != yamlvalue.Map && !isNull(head.Value) // as in "loop: items"
	if isShorthand || form.builtin == "route" {
		own.pairs = []pair{{Key: keyAt(head.Key, form.subject), Value: head.Value}}
	}
	if _, isCount := head.Value.Scalar.(starlark.Int); isCount && form.builtin == "repeat" {
		own.rename("until", "max_iterations")
	}
	if other, ok := secondPattern(form, beside); ok {
		return t.errorf(other.Key,
			"a step has one pattern, and this has %s and %s; put one under the steps of the other",
			head.Key.Text, other.Key.Text)
	}
	if beside.has("agent", "action", "run", "include") && form.builtin != "route" && form.builtin != "parallel" {
		own.pairs = append(own.pairs, t.takeInlineBody(form, beside))
	}
	own.pairs = append(own.pairs, beside.pairs...)
	own.rename("step", "steps")
	if form.builtin == "when" {
		own.rename("steps", form.body)
		own.rename("then", form.body)
		own.rename("else", "else_steps")
		if !own.has(form.body) && len(own.pairs) == 1 {
			return t.errorf(head.Key, "%s has no steps: list them under then", head.Key.Text)
		}
	}
	if form.builtin == "repeat" && !own.has("max_iterations") {
		own.pairs = append(own.pairs, pair{Key: keyAt(head.Key, "max_iterations"), Value: textAt(head.Key, defaultRounds)})
	}
	if form.builtin == "loop" {
		return t.loop(head.Key, own)
	}
	return call(head.Key, form.builtin, t.arrange(form, own)...)
}

// defaultRounds is PraisonAI's max_iterations for a repeat in YAML.
const defaultRounds = "5"

// loop translates a loop, whose item is a variable for its steps alone.
func (t *translator) loop(at *node, f *fields) *code {
	itemName := "item"
	if name, ok := f.peek("var_name"); ok {
		itemName = name.Value.Text
	}
	t.variables[itemName]++
	arguments := t.options("loop", f)
	t.variables[itemName]--
	if output, ok := f.peek("output_variable"); ok {
		t.variables[output.Value.Text]++
	}
	return call(at, "loop", arguments...)
}

// A patternForm says which call a pattern's key stands for.
type patternForm struct {
	builtin string
	subject string // the parameter that takes the key's own value
	body    string // the parameter that takes the steps
}

func formOf(key string) patternForm {
	switch key {
	case "loop":
		return patternForm{"loop", "over", "steps"}
	case "repeat":
		return patternForm{"repeat", "until", "steps"}
	case "route":
		return patternForm{"route", "routes", "steps"}
	case "if", "when":
		return patternForm{"when", "condition", "then_steps"}
	}
	return patternForm{"parallel", "steps", "steps"}
}

// secondPattern finds the key of another pattern beside one of the given form.
func secondPattern(form patternForm, beside *fields) (pair, bool) {
	if other, ok := beside.peek("loop", "repeat", "if", "when", "route"); ok {
		return other, true
	}
	other, ok := beside.peek("parallel")
	return other, ok && form.builtin != "loop" // there it is an option
}

// takeInlineBody removes the keys beside a pattern that make up a step of their
// own, and returns them as the pattern's body. An option that both a task and the
// pattern have goes to the task, except for a loop's output_variable.
func (t *translator) takeInlineBody(form patternForm, beside *fields) pair {
	isTask := !beside.has("include")
	pairs := beside.split(func(key string) bool {
		ofPattern := t.keywords(form.builtin).Has(key) || key == "then" || key == "else"
		if !ofPattern {
			return true
		}
		if key == "output_variable" && form.builtin == "loop" {
			return false
		}
		return isTask && t.keywords("task").Has(key)
	})
	at := pairs[0].Key
	return pair{Key: keyAt(at, form.body), Value: mapAt(at, pairs)}
}

// arrange translates a pattern's fields, and orders them as people write them.
func (t *translator) arrange(form patternForm, f *fields) []item {
	branches, hasSteps := f.peek("steps")
	if hasSteps && form.builtin == "parallel" {
		f.take("steps")
		arguments := t.options(form.builtin, f)
		if again, twice := f.peek("steps"); twice {
			t.errorf(again.Key, "steps is given twice: also at line %d", branches.Key.Line)
		}
		return append([]item{{value: each(branches.Value, t.branch)}}, arguments...)
	}
	arguments := t.options(form.builtin, f)
	if form.builtin == "repeat" {
		return arguments
	}
	leading := []string{form.subject, form.body}
	if f.has("else_steps") { // then_steps keeps its keyword, to match
		leading = leading[:1]
	}
	// A leading argument needs no keyword as long as none before it is missing.
	for position, keyword := range leading {
		at := slices.IndexFunc(arguments, func(it item) bool { return it.keyword == keyword })
		if at < position {
			break
		}
		argument := arguments[at]
		argument.positional = true
		arguments = slices.Delete(arguments, at, at+1)
		arguments = slices.Insert(arguments, position, argument)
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

// condition translates a condition. It refuses words with no placeholder, since they are
// text and not variables.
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

// until translates the until of a repeat. Plain words are looked for in the output, as a
// route's key is, and anything else is a condition.
func (t *translator) until(n *node) *code {
	if n.Kind != yamlvalue.Scalar || isNull(n) || strings.ContainsAny(n.Text, "{}<>=") ||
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

// exists reports whether a load in the file would find a path.
func (t *translator) exists(loaded string) bool {
	_, err := t.host.ReadFile(loaded)
	return err == nil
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
		taskName := item{keyword: "name", value: quoted(input.Key, "include_input")}
		sequence = append(sequence, call(input.Key, "task", item{value: render}, taskName))
	}
	name, named := beside.take("name")
	t.options("include", beside) // reports each key that is left
	if !t.want(file, yamlvalue.Scalar, "the path of a workflow file") {
		return nil
	}
	step := t.load(file)
	if named {
		steps := item{value: list(file, []*code{step})}
		step = call(head.Key, "workflow", steps, item{keyword: "name", value: text(name.Value), source: name.Value})
	}
	return append(sequence, step)
}

// load returns the global that holds the main workflow of a file, which is loaded once.
func (t *translator) load(file *node) *code {
	source := t.withExtension(file.Text)
	if t.included[source] == "" {
		global := t.global(strings.TrimSuffix(path.Base(source), path.Ext(source)))
		t.included[source] = global
		binding := item{keyword: global, value: quoted(file, "main")}
		t.loads = append(t.loads, call(file, "load", item{value: quoted(file, source)}, binding))
	}
	return atom(file, t.included[source])
}
