package engine

import (
	"errors"
	"fmt"
	"slices"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/lang/value"
)

// The names of the variables that the engine sets.
const (
	VarInput            = "input"
	VarPrevious         = "previous_output"
	VarFeedback         = "validation_feedback"
	varLoopIndex        = "loop_index"
	varLoopOutputs      = "loop_outputs"
	varParallelOutputs  = "parallel_outputs"
	varRepeatIterations = "repeat_iterations"
	varStatus           = "status"
	varFailureReason    = "failure_reason"
	varRunID            = "run_id"
	varIdempotencyKey   = "idempotency_key"
)

// templateNames are what every template can use beside the variables; see [Call.Lookup].
var templateNames = []string{VarPrevious, varRunID, varIdempotencyKey}

// TemplateNames lists what every template can use beside the variables.
func TemplateNames() []string { return slices.Clone(templateNames) }

// SetVariables lists the variables that the engine may set without being given a name.
func SetVariables() []string {
	return []string{
		VarInput, VarFeedback, "item", varLoopIndex, varLoopOutputs, varParallelOutputs, varRepeatIterations,
		varStatus, varFailureReason,
	}
}

// CheckVariableName refuses a name that no variable can have.
func CheckVariableName(name string) error {
	switch {
	case name == VarPrevious:
		return errors.New("previous_output is the previous step's output, and cannot be set")
	case name == "" || isHidden(name):
		return fmt.Errorf("%q cannot name a variable", name)
	}
	return nil
}

// A Param is a variable that a workflow declares.
type Param struct {
	Name    string
	Default starlark.Value // nil if the variable is required
	Type    string         // a Starlark type's name, or "" for any
	Help    string
	Choices []starlark.Value
}

// ParamType returns the Type of a parameter that holds values like v.
func ParamType(v starlark.Value) string {
	if _, isTuple := v.(starlark.Tuple); isTuple || value.IsRange(v) {
		return "list"
	}
	return v.Type()
}

// Admit returns v as p holds it, or says why p cannot hold it.
func (p *Param) Admit(v starlark.Value) (starlark.Value, error) {
	n, isInt := v.(starlark.Int)
	switch {
	case v == starlark.None && p.Default == starlark.None:
		return v, nil
	case p.Type == "float" && isInt:
		v = n.Float()
	case p.Type != "" && p.Type != ParamType(v):
		return nil, fmt.Errorf("got %s, want %s", v.Type(), p.Type)
	}
	isChosen := func(choice starlark.Value) bool {
		same, err := starlark.Equal(choice, v)
		return same && err == nil
	}
	if p.Choices != nil && !slices.ContainsFunc(p.Choices, isChosen) {
		return nil, fmt.Errorf("got %s, want one of %s", v, starlark.NewList(p.Choices))
	}
	return v, nil
}

// missing is the error for a required p that nothing supplied.
func (p *Param) missing() error {
	if p.Help != "" {
		return fmt.Errorf("it is required, and has no value (%s)", p.Help)
	}
	return errors.New("it is required, and has no value")
}
