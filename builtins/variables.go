package builtins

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

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/lang/diag"
	"github.com/starflow-lang/starflow/lang/value"
)

// A VariableReader reads a workflow's variables as a person gives them. Each
// takes the type of its declared default. A name that the workflow neither
// declares nor mentions is refused.
type VariableReader struct {
	Runtime *Runtime
	Plan    *engine.Plan
}

// TypedByDefault gives a parameter that states no type that of its default.
func TypedByDefault(p engine.Param) *engine.Param {
	if p.Type == "" && p.Choices == nil && p.Default != nil && p.Default != starlark.None && p.Default.Type() != "secret" {
		p.Type = engine.ParamType(p.Default)
	}
	return &p
}

// Text reads one variable as it is typed, with lists and dicts as JSON.
func (r VariableReader) Text(name, text string) (starlark.Value, error) {
	param, err := r.param(name)
	if err != nil {
		return nil, err
	}
	v, err := parseAs(param, text)
	if err == nil {
		v, err = param.Admit(v)
	}
	if err != nil {
		return nil, r.misfit(name, err)
	}
	return v, nil
}

// JSON reads an object of variables.
func (r VariableReader) JSON(text string) (map[string]any, error) {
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
		admitted, err := r.member(text, name, v)
		if err != nil {
			return nil, err
		}
		variables[name] = admitted
	}
	return variables, nil
}

// member fits one member of a JSON object to its variable.
func (r VariableReader) member(object, name string, v starlark.Value) (starlark.Value, error) {
	param, err := r.param(name)
	if err != nil {
		return nil, err
	}
	switch given := v.(type) {
	case starlark.Int, starlark.Float:
		v = fitNumber(param, object, name, given)
	case starlark.String:
		if param.Type == "time.duration" { // JSON has no durations.
			v, err = parseAs(param, string(given))
		}
	case starlark.Bool:
		if isSwitchAsText(param.Default) {
			param = r.Plan.Param(name) // It is as declared, without the type of its default.
		}
	}
	if err == nil {
		v, err = param.Admit(v)
	}
	if err != nil {
		return nil, r.misfit(name, err)
	}
	return v, nil
}

// fitNumber allows for JSON having one kind of number, and for exports that write 12 as 12.0.
func fitNumber(param *engine.Param, object, name string, number starlark.Value) starlark.Value {
	if isNumberAsText(param.Default) {
		return spellingIn(object, name)
	}
	float, isFloat := number.(starlark.Float)
	f := float64(float)
	if isFloat && param.Type == "int" && f == math.Trunc(f) && math.Abs(f) < 1<<53 {
		return starlark.MakeInt64(int64(f))
	}
	return number
}

// isNumberAsText reports whether v is text such as "0.80" or "01234", which is
// how a YAML default keeps a spelling that the number would lose.
func isNumberAsText(v starlark.Value) bool {
	text, _ := v.(starlark.String)
	number, err := strconv.ParseFloat(string(text), 64)
	if err != nil {
		return false
	}
	asFloat := value.Text(starlark.Float(number))
	asInt := strconv.FormatFloat(number, 'f', 0, 64)
	return string(text) != asFloat && string(text) != asInt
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
func (r VariableReader) misfit(name string, err error) error {
	return r.Runtime.World.Secrets.MaskError(fmt.Errorf("variable %s: %w", name, err))
}

// param returns what a variable must be like. It fails for a name that the workflow does not know.
func (r VariableReader) param(name string) (*engine.Param, error) {
	if declared := r.Plan.Param(name); declared != nil {
		if name == engine.VarInput && declared.Default == starlark.String("") {
			return declared, nil // No default was stated.
		}
		return TypedByDefault(*declared), nil
	}
	if r.Plan.Mentions(name) || r.quotes(name) {
		return &engine.Param{Name: name}, nil
	}
	var names []string
	for _, param := range r.Plan.Root.Workflow.Params {
		names = append(names, param.Name)
	}
	return nil, fmt.Errorf("the workflow has no variable %q%s", name, diag.DidYouMean(name, names))
}

// quotes reports whether the script has name as a string, or as a placeholder in
// one, which is how a handler would mention a variable.
func (r VariableReader) quotes(name string) (found bool) {
	placeholder := regexp.MustCompile(`\{\{\s*` + regexp.QuoteMeta(strings.ToValidUTF8(name, "")) + `\s*[.\[|}]`)
	r.Runtime.Instance.WalkSources(func(n syntax.Node) bool {
		if literal, ok := n.(*syntax.Literal); ok {
			text, _ := literal.Value.(string)
			found = found || text == name && text != "" || placeholder.MatchString(text)
		}
		return !found
	})
	return found
}

// parseAs reads text as a value of a parameter's type.
func parseAs(param *engine.Param, text string) (starlark.Value, error) {
	trimmed := strings.TrimSpace(text)
	switch param.Type {
	case "":
		for _, choice := range param.Choices {
			if value.Text(choice) == text {
				return choice, nil
			}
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
