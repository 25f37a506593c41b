package starflow

import (
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/starflow-lang/starflow/builtins/isolate"
	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/engine/draw"
	"github.com/starflow-lang/starflow/lang/diag"
	"github.com/starflow-lang/starflow/lang/value"
)

// A Workflow describes one of a program's workflows.
type Workflow struct {
	Name        string
	Description string
	// Params are its declared variables, in order. One is named "input".
	Params []Param

	program *Program
	plan    *engine.Plan // nil if the program is isolated
	chosen  string       // the name that it was asked for by
}

// A Param is a variable that a workflow declares.
type Param struct {
	Name     string
	Type     string // "string", "int", "float", "bool", "list", "dict" or another Starlark type; "" for any
	Help     string
	Required bool
	Default  any
	Choices  []any
}

// Workflow describes the named workflow, or for "" the one that runs by default.
func (p *Program) Workflow(name string) (*Workflow, error) {
	if p.isolated != nil {
		return p.isolatedWorkflow(name)
	}
	step, err := p.flow(name)
	if err != nil {
		return nil, err
	}
	plan, _ := step.Plan()
	w := &Workflow{Name: plan.Root.Name, Description: plan.Root.Workflow.Description, program: p, plan: plan}
	secrets := &p.runtime.World.Secrets
	for _, declared := range plan.Root.Workflow.Params {
		param := Param{Name: declared.Name, Type: typedByDefault(declared).Type, Help: declared.Help, Required: declared.Default == nil}
		if !param.Required {
			param.Default = value.ToGo(secrets.MaskValue(declared.Default))
		}
		for _, choice := range declared.Choices {
			param.Choices = append(param.Choices, value.ToGo(choice))
		}
		w.Params = append(w.Params, param)
	}
	return w, nil
}

// typedByDefault gives a parameter that states no type that of its default.
func typedByDefault(p engine.Param) *engine.Param {
	if p.Type == "" && p.Choices == nil && p.Default != nil && p.Default != starlark.None && p.Default.Type() != "secret" {
		p.Type = engine.ParamType(p.Default)
	}
	return &p
}

// ParseVar reads a variable's value as a person types it, for use in [Vars]. Its
// type is that of the declared default, with lists and dicts as JSON. It refuses
// a name that the workflow neither declares nor mentions.
func (w *Workflow) ParseVar(name, text string) (any, error) {
	if w.plan == nil {
		return query[starlark.Value](w.program, isolate.Query{Kind: queryVar, Flow: w.chosen, Name: name, Text: text})
	}
	param, err := w.param(name)
	if err != nil {
		return nil, err
	}
	v, err := parseAs(param, text)
	if err == nil {
		v, err = param.Admit(v)
	}
	if err != nil {
		return nil, w.misfit(name, err)
	}
	return v, nil
}

// ParseVars reads a JSON object of variables, for [Vars], with the checks of [Workflow.ParseVar].
func (w *Workflow) ParseVars(text string) (map[string]any, error) {
	if w.plan == nil {
		return w.isolatedVars(text)
	}
	parsed, err := value.ParseJSON(text)
	if err != nil {
		return nil, err
	}
	object, ok := parsed.(*starlark.Dict)
	if !ok {
		return nil, fmt.Errorf("got a JSON %s, want an object of variables", parsed.Type())
	}
	variables := make(map[string]any, object.Len())
	for key, v := range object.Entries() {
		name := string(key.(starlark.String))
		param, err := w.param(name)
		if err != nil {
			return nil, err
		}
		// JSON has one kind of number, and exports write 12 as 12.0.
		if f, ok := v.(starlark.Float); ok && param.Type == "int" && float64(f) == math.Trunc(float64(f)) && math.Abs(float64(f)) < 1<<53 {
			v = starlark.MakeInt64(int64(f))
		}
		if spelling, ok := v.(starlark.String); ok && param.Type == "time.duration" { // JSON has no durations
			if v, err = parseAs(param, string(spelling)); err != nil {
				return nil, fmt.Errorf("variable %s: %w", name, err)
			}
		}
		if _, isBool := v.(starlark.Bool); isBool && isSwitchAsText(param.Default) {
			param = w.plan.Param(name) // as declared, without the type of its default
		}
		if (v.Type() == "int" || v.Type() == "float") && isNumberAsText(param.Default) {
			v = spellingIn(text, name)
		}
		if variables[name], err = param.Admit(v); err != nil {
			return nil, w.misfit(name, err)
		}
	}
	return variables, nil
}

// isNumberAsText reports whether v is text such as "0.80" or "01234", which is
// how a YAML default keeps a spelling that the number would lose.
func isNumberAsText(v starlark.Value) bool {
	text, _ := v.(starlark.String)
	number, err := strconv.ParseFloat(string(text), 64)
	return err == nil && value.Text(starlark.Float(number)) != string(text) && strconv.FormatFloat(number, 'f', 0, 64) != string(text)
}

// isSwitchAsText reports whether v is a word that older YAML reads as a bool.
func isSwitchAsText(v starlark.Value) bool {
	text, _ := v.(starlark.String)
	return slices.Contains([]string{"yes", "no", "on", "off"}, strings.ToLower(string(text)))
}

// spellingIn returns a member of a valid JSON object as it was written.
func spellingIn(object, name string) starlark.String {
	var members map[string]json.RawMessage
	_ = json.Unmarshal([]byte(strings.TrimPrefix(object, "\uFEFF")), &members)
	return starlark.String(members[name])
}

// misfit returns the error for a value, which it may quote, that does not suit its variable.
func (w *Workflow) misfit(name string, err error) error {
	return masked(fmt.Errorf("variable %s: %w", name, err), &w.program.runtime.World.Secrets)
}

func (w *Workflow) param(name string) (*engine.Param, error) {
	if declared := w.plan.Param(name); declared != nil {
		if name == engine.VarInput && declared.Default == starlark.String("") {
			return declared, nil // no default was stated
		}
		return typedByDefault(*declared), nil
	}
	if w.plan.Mentions(name) || w.program.quotes(name) {
		return &engine.Param{Name: name}, nil
	}
	names := make([]string, len(w.Params))
	for i, param := range w.Params {
		names[i] = param.Name
	}
	return nil, fmt.Errorf("the workflow has no variable %q%s", name, diag.DidYouMean(name, names))
}

// quotes reports whether the script has name as a string, or as a placeholder in
// one, which is how a handler would mention a variable.
func (p *Program) quotes(name string) (found bool) {
	placeholder := regexp.MustCompile(`\{\{\s*` + regexp.QuoteMeta(strings.ToValidUTF8(name, "")) + `\s*[.\[|}]`)
	for _, source := range p.runtime.Instance.Sources() {
		file, err := source.Parse()
		if err != nil {
			continue
		}
		syntax.Walk(file, func(n syntax.Node) bool {
			if literal, ok := n.(*syntax.Literal); ok {
				text, _ := literal.Value.(string)
				found = found || text == name && text != "" || placeholder.MatchString(text)
			}
			return !found
		})
	}
	return found
}

func parseAs(param *engine.Param, text string) (starlark.Value, error) {
	switch trimmed := strings.TrimSpace(text); param.Type {
	case "":
		if at := slices.IndexFunc(param.Choices, func(choice starlark.Value) bool { return value.Text(choice) == text }); at >= 0 {
			return param.Choices[at], nil
		}
	case "int":
		if n, err := value.ParseInt(trimmed, 10); err == nil {
			return n, nil
		}
		return nil, fmt.Errorf("got %q, want a whole number", text)
	case "float":
		if f, err := strconv.ParseFloat(trimmed, 64); err == nil && !math.IsNaN(f) && !math.IsInf(f, 0) {
			return starlark.Float(f), nil
		}
		return nil, fmt.Errorf("got %q, want a number", text)
	case "bool":
		switch strings.ToLower(trimmed) {
		case "true", "yes", "1":
			return starlark.True, nil
		case "false", "no", "0":
			return starlark.False, nil
		}
		return nil, fmt.Errorf("got %q, want true or false", text)
	case "time.duration":
		d, err := value.Duration(starlark.String(trimmed))
		if err != nil {
			return nil, err
		}
		return value.FromGo(d)
	case "list", "dict":
		v, err := value.ParseJSON(text)
		if err != nil {
			return nil, fmt.Errorf("want a %s as JSON: %w", param.Type, err)
		}
		return v, nil
	}
	return starlark.String(text), nil
}

// Draw draws the workflow, with its policies and conditions, in the format
// "tree", "mermaid" or "dot". A tree is wrapped at width columns, unless that is zero.
func (w *Workflow) Draw(format string, width int) (string, error) {
	if w.plan == nil {
		return query[string](w.program, isolate.Query{Kind: queryDrawing, Flow: w.chosen, Text: format, Width: width})
	}
	return draw.Step(w.plan.Root, draw.Options{Format: format, Width: width, Mask: w.program.runtime.World.Secrets.Mask})
}
