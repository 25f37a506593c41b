package builtins

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strconv"

	"github.com/google/jsonschema-go/jsonschema"
	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/stdlib/agent"
	"github.com/starflow-lang/starflow/internal/stdlib/model"
)

// HostModel is a model of the host's, whose errors are classed as those of its functions.
type HostModel struct{ model.Model }

// Complete also holds the reply to the rules for a provider's.
func (m HostModel) Complete(ctx context.Context, r *model.Request) (model.Reply, error) {
	reply, err := m.Model.Complete(ctx, r)
	if !reply.Cost.Known && r.Price != nil {
		reply.Cost = r.Price.Of(&reply)
	}
	if err == nil {
		return reply, model.CheckFinish(reply.FinishReason)
	}
	if _, classed := errors.AsType[*engine.Failure](err); !classed {
		err = hostFailure(err)
	}
	return reply, err
}

var _ agent.HostFunction = (*GoFunc)(nil)

// takesFields reports whether the model's arguments are the fields of f's one parameter.
func (f *GoFunc) takesFields() bool {
	return len(f.params) == 1 && !f.variadic && hasFields(f.params[0]) && f.params[0].String() != "time.Time"
}

// AsTool describes f to a model. Go keeps no names for parameters, so those that
// are not the fields of one struct are arg1, arg2 and so on.
func (f *GoFunc) AsTool() (model.Tool, error) {
	whole := &jsonschema.Schema{
		Type:                 "object",
		Properties:           map[string]*jsonschema.Schema{},
		AdditionalProperties: &jsonschema.Schema{Not: &jsonschema.Schema{}},
	}
	for i, param := range f.params {
		for param.Kind() == reflect.Pointer {
			param = param.Elem()
		}
		schema, err := jsonschema.ForType(param, nil)
		if err != nil {
			return model.Tool{}, fmt.Errorf("%s cannot be described to a model: %w", f.name, err)
		}
		if f.takesFields() {
			whole = schema
			break
		}
		whole.Properties[argumentName(i)] = schema
		whole.Required = append(whole.Required, argumentName(i))
	}
	parameters, err := json.Marshal(whole)
	return model.Tool{Name: f.name, Description: f.Doc, Parameters: parameters}, err
}

func argumentName(i int) string { return "arg" + strconv.Itoa(i+1) }

// Positional orders arguments that fit the schema of [GoFunc.AsTool].
func (f *GoFunc) Positional(arguments *starlark.Dict) (args starlark.Tuple) {
	if f.takesFields() {
		return starlark.Tuple{arguments}
	}
	for i := range f.params {
		v, _, _ := arguments.Get(starlark.String(argumentName(i)))
		switch {
		case !f.variadic || i < len(f.params)-1:
			args = append(args, v)
		case v != starlark.None:
			args = append(args, elements(v)...)
		}
	}
	return args
}
