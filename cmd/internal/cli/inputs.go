package cli

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/starflow-lang/starflow"
)

// Inputs is what the command line gives to a declared workflow.
type Inputs struct {
	Flow     string
	Input    []string // It holds the INPUT argument, if there is one.
	vars     []string
	varsFile string
}

// AddFlags defines --flow, --var and --vars.
func (in *Inputs) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&in.Flow, "flow", "", "the workflow's `name`, if it is not main or the only one")
	in.AddVariableFlags(flags)
}

// AddVariableFlags defines --var and --vars.
func (in *Inputs) AddVariableFlags(flags *pflag.FlagSet) {
	flags.StringArrayVar(&in.vars, "var", nil, "set a variable, as `name=value`; lists and dicts as JSON")
	flags.StringVar(&in.varsFile, "vars", "", "read variables from a JSON `file`")
}

// Parts splits the inputs into --vars and each --var, so that each can be checked by itself.
func (in *Inputs) Parts() (parts []Inputs) {
	if in.varsFile != "" {
		parts = append(parts, Inputs{varsFile: in.varsFile})
	}
	for _, assignment := range in.vars {
		parts = append(parts, Inputs{vars: []string{assignment}})
	}
	return parts
}

// Given reports whether the command line has an input or a variable.
func (in *Inputs) Given() bool {
	return len(in.Input) > 0 || len(in.vars) > 0 || in.varsFile != ""
}

// Variables returns the values for the chosen workflow, typed as it declares them.
func (in *Inputs) Variables(prog *starflow.Program) (map[string]any, error) {
	variables := map[string]any{}
	if !in.Given() {
		return variables, nil
	}
	workflow, err := prog.Workflow(in.Flow)
	if err != nil {
		return nil, err
	}
	if in.varsFile != "" {
		variables, err = readVariables(workflow, in.varsFile)
		if err != nil {
			return nil, fmt.Errorf("--vars %s: %w", in.varsFile, err)
		}
	}
	for _, assignment := range in.vars {
		name, text, ok := strings.Cut(assignment, "=")
		if !ok {
			return nil, fmt.Errorf("--var %s: want name=value", assignment)
		}
		variables[name], err = workflow.ParseVar(name, text)
		if err != nil {
			return nil, fmt.Errorf("--var: %w", err)
		}
	}
	for _, text := range in.Input {
		variables["input"], err = workflow.ParseVar("input", text)
		if err != nil {
			return nil, err
		}
	}
	return variables, nil
}

// readVariables reads a JSON file. It may start with a byte order mark, which then gives its encoding.
func readVariables(workflow *starflow.Workflow, path string) (map[string]any, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	return workflow.ParseVars(string(data))
}
