package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/cmd/internal/cli"
	"github.com/starflow-lang/starflow/cmd/internal/tty"
)

// assist gives each command that takes a script completion that knows the
// script, and gives run a help that does. Wrong arguments get a line of usage.
func assist(root *cobra.Command) {
	for _, command := range root.Commands() {
		if command.ValidArgsFunction == nil && (strings.Contains(command.Use, "FILE") || strings.Contains(command.Use, "PATH...")) {
			command.ValidArgsFunction = cobra.FixedCompletions([]string{"star", "yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt)
		}
		for flag, complete := range map[string]cobra.CompletionFunc{"flow": completeFlow, "var": completeVar} {
			if command.Flags().Lookup(flag) != nil {
				_ = command.RegisterFlagCompletionFunc(flag, complete) // the command may have its own
			}
		}
		if accept := command.Args; accept != nil {
			command.Args = func(command *cobra.Command, args []string) error {
				if err := accept(command, args); err != nil {
					return fmt.Errorf("%w\nusage: %s", err, command.UseLine())
				}
				return nil
			}
		}
		if command.Name() == "run" {
			command.SetHelpFunc(helpForRun)
		}
	}
}

// inspected returns the script that a command line names, as far as it loads
// without effects, and nil if it cannot be read. The caller closes it.
func inspected(ctx context.Context, command *cobra.Command, file string) (*starflow.Program, error) {
	return cli.AccessToInspect(command.Flags()).Compile(file, starflow.Inspect(), starflow.WithContext(ctx))
}

func chosenWorkflow(command *cobra.Command, prog *starflow.Program) (*starflow.Workflow, error) {
	name, _ := command.Flags().GetString("flow")
	return prog.Workflow(name)
}

func helpForRun(command *cobra.Command, args []string) {
	files := command.Flags().Args()
	if len(files) == 0 {
		command.Parent().HelpFunc()(command, args)
		return
	}
	out := command.OutOrStdout()
	fmt.Fprint(out, command.UsageString(), "\n")
	prog, err := inspected(context.Background(), command, files[0])
	if prog != nil {
		defer prog.Close()
	}
	if err != nil {
		cli.Complain("error", err)
		return
	}
	flows := prog.Flows()
	if workflow, err := chosenWorkflow(command, prog); err != nil {
		cli.Complain("note", err)
	} else {
		describeWorkflow(out, files[0], workflow)
	}
	if len(flows) > 1 {
		fmt.Fprintf(out, "\nWorkflows for --flow: %s\n", strings.Join(flows, ", "))
	}
}

func describeWorkflow(out io.Writer, file string, workflow *starflow.Workflow) {
	fmt.Fprintln(out, tty.Harmless(strings.TrimSuffix(file+": "+strings.TrimSpace(workflow.Description), ": ")))
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	listed := 0
	for _, param := range workflow.Params {
		usage := fmt.Sprintf("--var %s=%s", param.Name, strings.ToUpper(cmp.Or(strings.TrimPrefix(param.Type, "time."), "value")))
		if param.Name == "input" {
			if usage = "INPUT"; param.Default == "" && param.Help == "" && param.Choices == nil {
				continue
			}
		}
		listed++
		fmt.Fprintf(table, "  %s\t%s\n", tty.OneLine(usage), tty.OneLine(describeParam(param)))
	}
	if listed == 0 {
		fmt.Fprintln(table, "  It declares no variables.")
	}
	_ = table.Flush() // like cobra's own help
}

func describeParam(param starflow.Param) string {
	const widest = 60
	notes := []string{"required"}
	if !param.Required {
		notes[0] = "default " + tty.CutEnd(asJSON(param.Default), widest)
	}
	if param.Choices != nil {
		notes = append(notes, "one of "+strings.Join(choicesOf(param), ", "))
	}
	return strings.TrimSpace(param.Help + " (" + strings.Join(notes, "; ") + ")")
}

func asJSON(v any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if _, spelt := v.(fmt.Stringer); spelt || encoder.Encode(v) != nil {
		return fmt.Sprint(v)
	}
	return strings.TrimSpace(text.String())
}

// choicesOf returns a parameter's choices as --var takes them.
func choicesOf(param starflow.Param) (choices []string) {
	for _, choice := range param.Choices {
		text, isText := choice.(string)
		if !isText {
			text = asJSON(choice)
		}
		choices = append(choices, text)
	}
	return choices
}

// fromScript completes from the script that is the first argument, if it loads soon.
func fromScript(command *cobra.Command, args []string, complete func(*starflow.Program) []string) []string {
	if len(args) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	prog, _ := inspected(ctx, command, args[0])
	if prog == nil {
		return nil
	}
	defer prog.Close()
	// A shell's completion script may evaluate what it is offered.
	return slices.DeleteFunc(complete(prog), func(offer string) bool {
		word, _, _ := strings.Cut(offer, "\t")
		return word != tty.OneLine(word) || strings.ContainsAny(word, "$`\\\"'();&|<>")
	})
}

func completeFlow(command *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	return fromScript(command, args, (*starflow.Program).Flows), cobra.ShellCompDirectiveNoFileComp
}

func completeVar(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	name, _, atValue := strings.Cut(typed, "=")
	offers := fromScript(command, args, func(prog *starflow.Program) (offers []string) {
		workflow, err := chosenWorkflow(command, prog)
		if err != nil {
			return nil
		}
		for _, param := range workflow.Params {
			if !atValue && param.Name != "input" {
				offers = append(offers, param.Name+"=\t"+tty.OneLine(describeParam(param)))
			} else if atValue && param.Name == name {
				for _, choice := range choicesOf(param) {
					offers = append(offers, name+"="+choice)
				}
			}
		}
		return offers
	})
	if atValue {
		return offers, cobra.ShellCompDirectiveNoFileComp
	}
	return offers, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
}
