package agent

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/internal/stdlib/model"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/lang/value"
)

// paramsOf returns the description of a function, and its parameters.
func paramsOf(v starlark.Value) (doc string, params []script.Param, err error) {
	switch fn := v.(type) {
	case *script.Builtin:
		return fn.Doc(), fn.Params(), nil
	case *starlark.Function:
		if fn.Name() == "lambda" {
			return "", nil, errors.New("a lambda has no name or docstring to tell the model: use def")
		}
		named := fn.NumParams() // *args and **kwargs come last
		if fn.HasVarargs() {
			named--
		}
		if fn.HasKwargs() {
			named--
		}
		for i := range named {
			name, _ := fn.Param(i)
			params = append(params, script.Param{Name: name, Default: fn.ParamDefault(i)})
		}
		return fn.Doc(), params, nil
	}
	return "", nil, fmt.Errorf("got %s, want a function or mcp(…)", v.Type())
}

// paramLine matches a docstring's "name: help" and "name (type): help".
var paramLine = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)^[ \t]*(?:- )?(\w+) *(?:\((\w+)[^)\n]*\))?: *(.*?)\r?$`)
})

// schemaOf describes one parameter. Its type is the docstring's, or else its default's.
func schemaOf(p script.Param, doc string) *starlark.Dict {
	kind := ""
	help := p.Help
	if p.Default != nil {
		kind = p.Default.Type()
	}
	for _, line := range paramLine().FindAllStringSubmatch(doc, -1) {
		if line[1] == p.Name {
			kind = cmp.Or(line[2], kind)
			help = line[3]
		}
	}
	var schema []value.Entry
	typed := func(name string) { schema = append(schema, value.Entry{Key: "type", Value: starlark.String(name)}) }
	switch strings.ToLower(kind) {
	case "str", "string":
		typed("string")
	case "int", "integer":
		typed("integer")
	case "float", "number":
		typed("number")
	case "bool", "boolean":
		typed("boolean")
	case "dict", "object":
		typed("object")
	case "list", "tuple", "array":
		typed("array")
		// OpenAI refuses an array without items.
		schema = append(schema, value.Entry{Key: "items", Value: value.Dict()})
	}
	if help != "" {
		schema = append(schema, value.Entry{Key: "description", Value: starlark.String(help)})
	}
	return value.Dict(schema...)
}

// A HostFunction is a function of the host's, which describes itself.
type HostFunction interface {
	starlark.Callable
	AsTool() (model.Tool, error)
	// Positional orders arguments that fit the tool's schema.
	Positional(*starlark.Dict) starlark.Tuple
}

func describe(fn starlark.Value) (model.Tool, error) {
	if host, ok := fn.(HostFunction); ok {
		return host.AsTool()
	}
	doc, params, err := paramsOf(fn)
	if err != nil {
		return model.Tool{}, err
	}
	var properties []value.Entry
	var required starlark.Tuple
	for _, p := range params {
		if strings.HasPrefix(p.Name, "*") {
			continue
		}
		properties = append(properties, value.Entry{Key: p.Name, Value: schemaOf(p, doc)})
		if p.Default == nil {
			required = append(required, starlark.String(p.Name))
		}
	}
	text, err := value.AppendJSON(nil, value.Dict(
		value.Entry{Key: "type", Value: starlark.String("object")},
		value.Entry{Key: "properties", Value: value.Dict(properties...)},
		value.Entry{Key: "required", Value: required},
		value.Entry{Key: "additionalProperties", Value: starlark.False}))
	return model.Tool{Name: fn.(starlark.Callable).Name(), Description: strings.TrimSpace(doc), Parameters: text}, err
}

func functionTool(fn starlark.Value) (tool, error) {
	described, err := describe(fn)
	if err != nil {
		return tool{}, err
	}
	schema, err := model.NewSchema(described.Parameters)
	if err != nil {
		return tool{}, err
	}
	call := func(t *script.Thread, arguments string) (model.Message, error) {
		data, err := schema.ParseExact(arguments)
		if err != nil {
			return model.Message{}, err
		}
		var result starlark.Value
		if host, ok := fn.(HostFunction); ok {
			result, err = t.Call(fn, host.Positional(data.(*starlark.Dict)), nil)
		} else {
			result, err = t.Call(fn, nil, data.(*starlark.Dict).Items())
		}
		if err == nil {
			err = value.CheckExtent(result, t.Instance().Limits().ValueSize)
		}
		if err != nil {
			return model.Message{}, err
		}
		return resultMessage(result), nil
	}
	return tool{Tool: described, call: call}, nil
}
