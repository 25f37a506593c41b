package starflow

import (
	"reflect"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/internal/isolate"
	"github.com/starflow-lang/starflow/lang/value"
)

// What an isolated program asks its child, which alone has the script.
const (
	queryWorkflow uint8 = iota
	queryVar
	queryVars
	queryDrawing
	queryCheck
	queryDoubts
)

// query returns the child's answer as a T.
func query[T any](p *Program, q isolate.Query) (answer T, err error) {
	response, err := p.isolated.Ask(q)
	if err == nil {
		err = value.Into(response.Data, reflect.ValueOf(&answer).Elem())
	}
	return answer, err
}

func (p *Program) isolatedWorkflow(name string) (*Workflow, error) {
	w, err := query[*Workflow](p, isolate.Query{Kind: queryWorkflow, Flow: name})
	if err != nil {
		return nil, err
	}
	w.program, w.chosen = p, name
	for i := range w.Params {
		if len(w.Params[i].Choices) == 0 {
			w.Params[i].Choices = nil
		}
	}
	return w, nil
}

func (w *Workflow) isolatedVars(json string) (map[string]any, error) {
	parsed, err := query[map[string]starlark.Value](w.program, isolate.Query{Kind: queryVars, Flow: w.chosen, Text: json})
	if err != nil {
		return nil, err
	}
	variables := make(map[string]any, len(parsed))
	for name, v := range parsed {
		variables[name] = v
	}
	return variables, nil
}

func (p *Program) isolatedFaults(kind uint8, variables []value.Entry) ([]*Error, error) {
	data, err := isolate.Encode(value.Dict(variables...))
	if err != nil {
		return nil, err
	}
	response, err := p.isolated.Ask(isolate.Query{Kind: kind, Data: data})
	return response.Faults, err
}

func (p *Program) isolatedDoubts(variables map[string]any) []*Error {
	var names []value.Entry
	for name := range variables {
		names = append(names, value.Entry{Key: name, Value: starlark.None})
	}
	doubts, err := p.isolatedFaults(queryDoubts, names)
	if err != nil {
		return []*Error{{Message: err.Error(), Cause: err}}
	}
	return doubts
}

func (p inChild) Answer(q isolate.Query) (response isolate.Response, err error) {
	variables, err := isolate.DecodeVariables(q.Data)
	switch {
	case err != nil:
	case q.Kind == queryCheck:
		response.Faults, err = p.Check(variables)
	case q.Kind == queryDoubts:
		response.Faults = p.Doubts(variables)
	default:
		var answer any
		if answer, err = p.answerOfWorkflow(q); err == nil {
			response.Data, err = value.FromGo(answer)
		}
	}
	return response, err
}

func (p inChild) answerOfWorkflow(q isolate.Query) (any, error) {
	w, err := p.Workflow(q.Flow)
	switch {
	case err != nil:
		return nil, err
	case q.Kind == queryVar:
		return w.ParseVar(q.Name, q.Text)
	case q.Kind == queryVars:
		return w.ParseVars(q.Text)
	case q.Kind == queryDrawing:
		return w.Draw(q.Text, q.Width)
	}
	return w, nil
}
