package run

import (
	"bytes"
	"slices"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/builtins"
	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/draw"
	"github.com/starflow-lang/starflow/lang/value"
)

// A Workflow describes one of a script's workflows, with secrets masked.
type Workflow struct {
	Name        string
	Description string
	Params      []Param
	Triggers    []engine.Trigger
}

// A Param is a variable that a workflow declares. Its values are Go's.
type Param struct {
	Name     string
	Type     string
	Help     string
	Required bool
	Default  any
	Choices  []any
}

// Summary implements [Script].
func (in *Instance) Summary() Summary {
	return Summary{
		Flows:      Flows(in.globals),
		HadEffects: in.Runtime.World.TopLevelEffect.Load() != nil,
		Listings:   in.topLevel.Listings,
		Unfinished: in.inspection.unfinished,
	}
}

// Current implements [Script].
func (in *Instance) Current() bool {
	if in.Runtime.World.TopLevelEffect.Load() != nil || len(in.topLevel.Inputs)+len(in.topLevel.Listings) > 0 {
		return false
	}
	for _, module := range in.Sources() {
		if module.Name == in.source.Name {
			continue
		}
		text, err := in.readModule(module.Name, in.Runtime.Instance.Limits().SourceSize)
		if err != nil || !bytes.Equal(text, module.Text) {
			return false
		}
	}
	return true
}

func (in *Instance) plan(flow string) (*engine.Plan, error) {
	step, err := in.flow(flow)
	if err != nil {
		return nil, err
	}
	plan, _ := step.Plan() // A plan with faults can still be described.
	return plan, nil
}

// Describe implements [Script].
func (in *Instance) Describe(flow string) (*Workflow, error) {
	plan, err := in.plan(flow)
	if err != nil {
		return nil, err
	}
	secrets := &in.Runtime.World.Secrets
	w := &Workflow{Name: plan.Root.Name, Description: plan.Root.Workflow.Description}
	w.Triggers = slices.Clone(plan.Root.Workflow.Triggers)
	for _, declared := range plan.Root.Workflow.Params {
		param := Param{
			Name:     declared.Name,
			Type:     builtins.TypedByDefault(declared).Type,
			Help:     declared.Help,
			Required: declared.Default == nil,
		}
		if !param.Required {
			param.Default = value.ToGo(secrets.MaskValue(declared.Default))
		}
		for _, choice := range declared.Choices {
			param.Choices = append(param.Choices, value.ToGo(secrets.MaskValue(choice)))
		}
		w.Params = append(w.Params, param)
	}
	return w, nil
}

// Draw implements [Script].
func (in *Instance) Draw(flow, format string, width int) (string, error) {
	plan, err := in.plan(flow)
	if err != nil {
		return "", err
	}
	return draw.Step(plan.Root, draw.Options{Format: format, Width: width, Mask: in.Runtime.World.Secrets.Mask})
}

// ParseVar implements [Script].
func (in *Instance) ParseVar(flow, name, text string) (starlark.Value, error) {
	plan, err := in.plan(flow)
	if err != nil {
		return nil, err
	}
	return builtins.VariableReader{Runtime: in.Runtime, Plan: plan}.Text(name, text)
}

// ParseVars implements [Script].
func (in *Instance) ParseVars(flow, text string) (map[string]any, error) {
	plan, err := in.plan(flow)
	if err != nil {
		return nil, err
	}
	return builtins.VariableReader{Runtime: in.Runtime, Plan: plan}.JSON(text)
}
