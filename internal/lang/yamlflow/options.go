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
type fields struct{ pairs []pair }

func newFields(n *node) *fields { return &fields{pairs: slices.Clone(n.Pairs)} }

// peek returns the first field that has one of the keys.
func (f *fields) peek(keys ...string) (pair, bool) {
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
	if ok {
		f.pairs = slices.DeleteFunc(f.pairs, func(p pair) bool { return p.Key == found.Key })
	}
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
		described, ok := t.host.Predeclared[builtin].(interface{ Keywords() starlark.StringDict })
		if !ok {
			return nil
		}
		t.parameters[builtin] = described.Keywords()
		delete(t.parameters[builtin], "handler")
		delete(t.parameters[builtin], "hooks")
		delete(t.parameters[builtin], "triggers")
	}
	return t.parameters[builtin]
}

// options translates every remaining field into a keyword argument of builtin.
func (t *translator) options(builtin string, f *fields) []item {
	keywords := t.keywords(builtin)
	arguments := make([]item, 0, len(f.pairs))
	for _, p := range f.pairs {
		key := parameterFor(builtin, p.Key.Text)
		byDefault, known := keywords[key]
		earlier := slices.IndexFunc(arguments, func(it item) bool { return it.keyword == key })
		switch {
		case !known:
			t.unknownKey(builtin, p)
		case key != p.Key.Text && isNull(p.Value):
		case earlier >= 0:
			t.errorf(p.Key, "%s is given twice: also at line %d", key, arguments[earlier].source.Line)
		default:
			value := t.option(kindOf(key, byDefault), key, p.Value)
			arguments = append(arguments, item{keyword: key, value: value, source: p.Value})
		}
	}
	return arguments
}

// unknownKey deals with a field that is no parameter of builtin.
func (t *translator) unknownKey(builtin string, p pair) {
	key := p.Key.Text
	if row, ok := foreignRow(builtin, key); ok {
		t.treatForeign(row, p)
		return
	}
	if len(t.faults) == maxFaults {
		return
	}
	advice := t.suggest(key, slices.AppendSeq(slices.Clone(structuralKeys[builtin]), maps.Keys(t.keywords(builtin))))
	if key == "tasks" {
		advice = "; list tasks under their agent, or as steps"
	}
	t.errorf(p.Key, "unknown key %q for %s%s", key, builtin, advice)
}

// structuralKeys lists the keys that may stand among a builtin's options without being
// its parameters, to suggest for a misspelt one.
var structuralKeys = map[string][]string{
	"workflow": {"workflow", "agents", "roles", "topic", "framework", "includes", "llm", "default_llm"},
	"agent":    {"tasks"},
	"task":     {"loop", "repeat", "if", "when", "route", "parallel", "include", "approval", "steps"},
	"loop":     {"agent", "action", "run", "include"},
	"repeat":   {"agent", "action", "run", "include"},
	"when":     {"agent", "action", "run", "include", "then", "else", "steps"},
	"include":  {"file", "recipe", "input", "name"},
}

// A valueKind says how the value of a parameter is written in YAML.
type valueKind int

const (
	dataKind valueKind = iota
	stepsKind
	routesKind
	untilKind
	conditionKind
	guardrailsKind
	spelledKind // data whose numbers keep their spelling
	inputKind
	agentKind
	contextKind
	toolsKind
	rateLimitKind
	envKind
	secretKind
	textKind
	proseKind
	modelKind
	numberKind
	countKind
	switchKind
)

// kindOf returns the kind of a parameter's value, for both the translator and the JSON Schema.
func kindOf(parameter string, byDefault starlark.Value) valueKind {
	switch parameter {
	case "steps", "step", "then_steps", "else_steps", "default", "cleanup", "undo":
		return stepsKind
	case "routes":
		return routesKind
	case "until":
		return untilKind
	case "condition", "should_run":
		return conditionKind
	case "guardrail", "guardrails":
		return guardrailsKind
	case "variables", "over":
		return spelledKind
	case "input":
		return inputKind
	case "agent":
		return agentKind
	case "context":
		return contextKind
	case "tools":
		return toolsKind
	case "rate_limit":
		return rateLimitKind
	case "env", "headers":
		return envKind
	case "api_key", "stdin":
		return secretKind
	case "name", "run", "cwd", "output_file", "from_csv", "from_file", "from_table", "sheet", "message":
		return textKind
	case "description", "action", "expected_output", "instructions", "role", "goal", "backstory":
		return proseKind
	case "model", "llm", "manager_llm":
		return modelKind
	case "temperature", "count", "max_cost":
		return numberKind
	}
	if _, isBool := byDefault.(starlark.Bool); isBool {
		return switchKind
	}
	if strings.HasPrefix(parameter, "max_") {
		return countKind
	}
	return dataKind
}

// option translates the value of a parameter.
func (t *translator) option(kind valueKind, key string, n *node) *code {
	needsValue := key == "steps" || key == "step" || kind == untilKind || kind == conditionKind
	if isNull(n) && !needsValue {
		return data(n)
	}
	switch kind {
	case stepsKind:
		return t.steps(n)
	case routesKind:
		return t.routes(n)
	case untilKind:
		return t.until(n)
	case conditionKind:
		return t.condition(n)
	case guardrailsKind:
		if n.Kind == yamlvalue.List {
			return each(n, t.guardrail)
		}
		return t.guardrail(n)
	case spelledKind:
		return dataAsWritten(n)
	case inputKind:
		if n.Kind == yamlvalue.Scalar {
			return text(n)
		}
		return dataAsWritten(n)
	case agentKind:
		return t.agent(n)
	case contextKind:
		return each(n, t.dependency)
	case toolsKind:
		return t.tools(n)
	case rateLimitKind:
		return t.rateLimit(n)
	case envKind:
		return dataWith(n, textOrSecret)
	case secretKind:
		return textOrSecret(n)
	case textKind, proseKind, modelKind:
		return t.textOption(kind, n)
	}
	return plainOption(kind, n)
}

// textOption translates a value that is text, however YAML reads it.
func (t *translator) textOption(kind valueKind, n *node) *code {
	// In "Fix issue #12" or "color: #{{x}}", the # was meant as text.
	if len(n.Remark) > 1 && strings.ContainsRune("{0123456789", rune(n.Remark[1])) {
		return t.errorf(n, "YAML takes %q for a comment; put the text in quotes, or a space after the #", n.Remark)
	}
	if kind == proseKind {
		return t.prose(n)
	}
	if kind == modelKind && len(n.Pairs) == 1 && n.Pairs[0].Key.Text == "model" {
		return text(n.Pairs[0].Value)
	}
	return text(n)
}

// plainOption translates a number or a switch, which may stand in quotes, or else data.
func plainOption(kind valueKind, n *node) *code {
	switch kind {
	case numberKind:
		if number, err := yamlvalue.Parse(n.Text); err == nil && (number.Type() == "int" || number.Type() == "float") {
			return data(&node{Line: n.Line, Col: n.Col, Scalar: number})
		}
	case countKind:
		if number, err := strconv.Atoi(n.Text); err == nil {
			return atom(n, strconv.Itoa(number))
		}
	case switchKind:
		if on, ok := asBool(n); ok {
			return atom(n, on.String())
		}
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
