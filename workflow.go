package starflow

import (
	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/builtins"
	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/draw"
	"github.com/starflow-lang/starflow/internal/isolate"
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
		param := Param{Name: declared.Name, Type: builtins.TypedByDefault(declared).Type, Help: declared.Help, Required: declared.Default == nil}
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

// ParseVar reads a variable's value as a person types it, for use in [Vars]. Its
// type is that of the declared default, with lists and dicts as JSON. It refuses
// a name that the workflow neither declares nor mentions.
func (w *Workflow) ParseVar(name, text string) (any, error) {
	if w.plan == nil {
		return query[starlark.Value](w.program, isolate.Query{Kind: queryVar, Flow: w.chosen, Name: name, Text: text})
	}
	return w.reader().Text(name, text)
}

// ParseVars reads a JSON object of variables, for [Vars], with the checks of [Workflow.ParseVar].
func (w *Workflow) ParseVars(text string) (map[string]any, error) {
	if w.plan == nil {
		return w.isolatedVars(text)
	}
	return w.reader().JSON(text)
}

func (w *Workflow) reader() builtins.VariableReader {
	return builtins.VariableReader{Runtime: w.program.runtime, Plan: w.plan}
}

// Draw draws the workflow, with its policies and conditions, in the format
// "tree", "mermaid" or "dot". A tree is wrapped at width columns, unless that is zero.
func (w *Workflow) Draw(format string, width int) (string, error) {
	if w.plan == nil {
		return query[string](w.program, isolate.Query{Kind: queryDrawing, Flow: w.chosen, Text: format, Width: width})
	}
	return draw.Step(w.plan.Root, draw.Options{Format: format, Width: width, Mask: w.program.runtime.World.Secrets.Mask})
}
