package yamlflow

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/internal/lang/yamlvalue"
)

// fields holds the keys of a map that have not been translated yet.
type fields struct {
	pairs []pair
	known []string // keys that were looked for, to suggest for a misspelt one
}

func newFields(n *node) *fields { return &fields{pairs: slices.Clone(n.Pairs)} }

// peek returns the first field that has one of the keys.
func (f *fields) peek(keys ...string) (pair, bool) {
	f.known = append(f.known, keys...)
	for _, p := range f.pairs {
		if slices.Contains(keys, p.Key.Text) {
			return p, true
		}
	}
	return pair{}, false
}

// has reports whether there is a field with one of the keys.
func (f *fields) has(keys ...string) bool {
	_, ok := f.peek(keys...)
	return ok
}

// take is peek, and removes the field.
func (f *fields) take(keys ...string) (pair, bool) {
	found, ok := f.peek(keys...)
	f.pairs = slices.DeleteFunc(f.pairs, func(p pair) bool { return p.Key == found.Key })
	return found, ok
}

// split removes the fields whose keys pass chosen, and returns them.
func (f *fields) split(chosen func(key string) bool) (taken []pair) {
	f.pairs = slices.DeleteFunc(f.pairs, func(p pair) bool {
		if chosen(p.Key.Text) {
			taken = append(taken, p)
		}
		return chosen(p.Key.Text)
	})
	return taken
}

// rename gives a field the name of the parameter that it stands for.
func (f *fields) rename(from, to string) {
	f.known = append(f.known, from)
	for i, p := range f.pairs {
		if p.Key.Text == from {
			f.pairs[i].Key = keyAt(p.Key, to)
		}
	}
}

// keyAt returns a key that is not in the file, placed at the node that it stands for.
func keyAt(at *node, key string) *node { return &node{Line: at.Line, Col: at.Col, Text: key} }

// keywords returns the parameters of a builtin that YAML can give, with their defaults.
func (t *translator) keywords(builtin string) starlark.StringDict {
	if t.parameters[builtin] == nil {
		described, ok := t.predeclared[builtin].(interface{ Keywords() starlark.StringDict })
		if !ok {
			return nil
		}
		t.parameters[builtin] = described.Keywords()
		delete(t.parameters[builtin], "handler")
		delete(t.parameters[builtin], "hooks")
	}
	return t.parameters[builtin]
}

// options translates every remaining field into a keyword argument of builtin.
func (t *translator) options(builtin string, f *fields) (arguments []item) {
	keywords := t.keywords(builtin)
	for _, p := range f.pairs {
		key := p.Key.Text
		byDefault, known := keywords[key]
		switch earlier := slices.IndexFunc(arguments, func(it item) bool { return it.keyword == key }); {
		case earlier >= 0:
			t.errorf(p.Key, "%s is given twice: also at line %d", key, arguments[earlier].source.Line)
		case known:
			arguments = append(arguments, item{keyword: key, value: t.option(key, byDefault, p.Value), source: p.Value})
		case !changesNothing(builtin, p) && len(t.faults) < maxFaults:
			advice := instead(key)
			if advice == "" {
				advice = t.suggest(key, slices.AppendSeq(f.known, maps.Keys(keywords)))
			}
			t.errorf(p.Key, "unknown key %q for %s%s", key, builtin, advice)
		}
	}
	return arguments
}

// option translates the value of a parameter.
func (t *translator) option(key string, byDefault starlark.Value, n *node) *code {
	needsValue := slices.Contains([]string{"steps", "step", "until", "condition", "should_run"}, key)
	if isNull(n) && !needsValue {
		return data(n)
	}
	switch key {
	case "steps", "step", "then_steps", "else_steps", "default", "cleanup":
		return t.steps(n)
	case "routes":
		return t.routes(n)
	case "until":
		return t.until(n)
	case "condition", "should_run":
		return t.condition(n)
	case "guardrail", "guardrails":
		if n.Kind == yamlvalue.List {
			return each(n, t.guardrail)
		}
		return t.guardrail(n)
	case "variables", "over":
		return dataAsWritten(n)
	case "agent":
		return t.agent(n)
	case "context":
		return each(n, t.dependency)
	case "tools":
		return each(n, t.tool)
	case "rate_limit":
		return t.rateLimit(n)
	case "env", "headers":
		return dataWith(n, textOrSecret)
	case "api_key", "stdin":
		return textOrSecret(n)
	case "name", "description", "run", "cwd", "action", "expected_output", "instructions", "role", "goal", "backstory",
		"model", "llm", "manager_llm", "output_file", "from_csv", "from_file", "message":
		// In "Fix issue #12" or "color: #{{x}}", the # was meant as text.
		if len(n.Remark) > 1 && strings.ContainsRune("{0123456789", rune(n.Remark[1])) {
			return t.errorf(n, "YAML takes %q for a comment; put the text in quotes, or a space after the #", n.Remark)
		}
		return text(n)
	case "temperature", "count":
		if number, err := yamlvalue.Parse(n.Text); err == nil && (number.Type() == "int" || number.Type() == "float") {
			return data(&node{Line: n.Line, Col: n.Col, Scalar: number})
		}
	case "input":
		if n.Kind == yamlvalue.Scalar {
			return text(n)
		}
		return dataAsWritten(n)
	}
	if _, isBool := byDefault.(starlark.Bool); isBool {
		if on, ok := asBool(n); ok {
			return atom(n, on.String())
		}
	}
	if number, err := strconv.Atoi(n.Text); err == nil && strings.HasPrefix(key, "max_") {
		return atom(n, strconv.Itoa(number))
	}
	return data(n)
}

// each translates a list, or one value that stands for a list of one.
func each(n *node, element func(*node) *code) *code {
	if n.Kind == yamlvalue.List {
		return dataWith(n, element)
	}
	return list(n, []*code{element(n)})
}

// asBool reads a switch, also as YAML 1.1 spells it.
func asBool(n *node) (on starlark.Bool, ok bool) {
	switch strings.ToLower(n.Text) {
	case "true", "yes", "on":
		return true, true
	case "false", "no", "off":
		return false, true
	}
	return false, false
}

// changesNothing reports whether a key of PraisonAI's only affects display, or
// asks for what happens anyway.
func changesNothing(builtin string, p pair) bool {
	on, isSwitch := asBool(p.Value)
	switch p.Key.Text {
	case "verbose", "stream", "description":
		return true
	case "framework":
		return builtin == "workflow" && p.Value.Text == "praisonai"
	case "output":
		return builtin == "workflow" && p.Value.Kind == yamlvalue.Scalar
	case "create_directory":
		return bool(on)
	case "planning", "reasoning", "memory", "cache", "allow_delegation", "async_execution":
		return isSwitch && !bool(on)
	}
	return false
}

// instead returns the end of the error for a key of PraisonAI's that has no meaning here:
// what to write in its place. It returns "" for any other key.
func instead(key string) string {
	switch key {
	case "topic":
		return "; use input, or a variable"
	case "roles", "tasks":
		return "; list agents under agents, and their work under steps"
	case "framework":
		return "; only praisonai workflows run here"
	case "includes":
		return "; add a step with include"
	case "max_iter":
		return "; use max_turns"
	case "max_rpm":
		return "; use rate_limit"
	case "max_execution_time":
		return "; use timeout on the step"
	case "output_pydantic":
		return "; use output_json with a JSON Schema"
	case "async_execution":
		return "; put the steps under parallel"
	case "callback", "callbacks", "hooks", "handler":
		return "; functions need Starlark, which `starflow convert` prints"
	case "planning", "planning_llm", "reasoning", "memory", "memory_config", "cache", "allow_delegation":
		return "; Starflow has no such feature, so remove the key"
	}
	return ""
}
