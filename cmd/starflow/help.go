package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/cmd/internal/cli"
	"github.com/starflow-lang/starflow/cmd/internal/tty"
)

// addUsageToArgumentErrors makes the error for wrong arguments end with a line of usage.
func addUsageToArgumentErrors(command *cobra.Command) {
	validate := command.Args
	if validate == nil {
		return
	}
	command.Args = func(command *cobra.Command, args []string) error {
		if err := validate(command, args); err != nil {
			return fmt.Errorf("%w\nusage: %s", err, command.UseLine())
		}
		return nil
	}
}

// inspectScript loads a script as far as it goes without effects. The program is
// nil if the script cannot be read. Otherwise the caller closes it, even after an error.
func inspectScript(ctx context.Context, command *cobra.Command, file string) (*starflow.Program, error) {
	return cli.AccessToInspect(command.Flags()).Compile(file, starflow.Inspect(), starflow.WithContext(ctx))
}

// chosenWorkflow returns the workflow that --flow names, or the default one.
func chosenWorkflow(command *cobra.Command, prog *starflow.Program) (*starflow.Workflow, error) {
	name, _ := command.Flags().GetString("flow")
	return prog.Workflow(name)
}

// helpForRun prints the help of run. If a script is named, it lists that script's variables too.
func helpForRun(command *cobra.Command, args []string) {
	files := command.Flags().Args()
	if len(files) == 0 {
		command.Parent().HelpFunc()(command, args)
		return
	}
	out := command.OutOrStdout()
	fmt.Fprint(out, command.UsageString(), "\n")
	prog, err := inspectScript(context.Background(), command, files[0])
	if prog != nil {
		defer prog.Close()
	}
	if err != nil {
		cli.Complain("error", err)
		return
	}
	workflow, err := chosenWorkflow(command, prog)
	if err != nil {
		cli.Complain("note", err)
	} else {
		describeWorkflow(out, files[0], workflow)
	}
	if flows := prog.Flows(); len(flows) > 1 {
		fmt.Fprintf(out, "\nWorkflows for --flow: %s\n", strings.Join(flows, ", "))
	}
}

func describeWorkflow(out io.Writer, file string, workflow *starflow.Workflow) {
	heading := file
	if description := strings.TrimSpace(workflow.Description); description != "" {
		heading += ": " + description
	}
	fmt.Fprintln(out, tty.Harmless(heading))

	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	listed := 0
	for _, param := range workflow.Params {
		// Every workflow has an input, which is listed only if the script says something about it.
		if param.Name == "input" && param.Default == "" && param.Help == "" && param.Choices == nil {
			continue
		}
		listed++
		fmt.Fprintf(table, "  %s\t%s\n", tty.OneLine(paramUsage(param)), tty.OneLine(describeParam(param)))
	}
	if listed == 0 {
		fmt.Fprintln(table, "  It declares no variables.")
	}
	_ = table.Flush() // Cobra's own help ignores a failed write too.
}

// paramUsage shows how a parameter is given on the command line.
func paramUsage(param starflow.Param) string {
	if param.Name == "input" {
		return "INPUT"
	}
	kind := cmp.Or(strings.TrimPrefix(param.Type, "time."), "value")
	return fmt.Sprintf("--var %s=%s", param.Name, strings.ToUpper(kind))
}

func describeParam(param starflow.Param) string {
	const maxDefaultWidth = 60
	note := "required"
	if !param.Required {
		note = "default " + tty.CutEnd(formatValue(param.Default), maxDefaultWidth)
	}
	if param.Choices != nil {
		note += "; one of " + strings.Join(choicesOf(param), ", ")
	}
	return strings.TrimSpace(param.Help + " (" + note + ")")
}

// formatValue returns v as JSON, unless it has a text form of its own, as a duration does.
func formatValue(v any) string {
	if stringer, ok := v.(fmt.Stringer); ok {
		return stringer.String()
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		return fmt.Sprint(v)
	}
	return strings.TrimSpace(text.String())
}

// choicesOf returns a parameter's choices as --var takes them.
func choicesOf(param starflow.Param) []string {
	var choices []string
	for _, choice := range param.Choices {
		text, isText := choice.(string)
		if !isText {
			text = formatValue(choice)
		}
		choices = append(choices, text)
	}
	return choices
}
