package main

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/cmd/internal/tty"
)

// addCompletions lets a shell complete the scripts that a command takes, and their workflows and variables.
func addCompletions(command *cobra.Command) {
	takesScripts := strings.Contains(command.Use, "FILE") || strings.Contains(command.Use, "PATH...")
	if takesScripts && command.ValidArgsFunction == nil {
		extensions := []string{"star", "yaml", "yml"}
		command.ValidArgsFunction = cobra.FixedCompletions(extensions, cobra.ShellCompDirectiveFilterFileExt)
	}
	// These fail, harmlessly, for a command that has no such flag.
	_ = command.RegisterFlagCompletionFunc("flow", completeFlow)
	_ = command.RegisterFlagCompletionFunc("var", completeVar)
}

func completeFlow(command *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	return completeFromScript(command, args, (*starflow.Program).Flows), cobra.ShellCompDirectiveNoFileComp
}

// completeVar offers the names of variables, and after the "=" the choices of the one that is named.
func completeVar(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	name, _, atValue := strings.Cut(typed, "=")
	offers := completeFromScript(command, args, func(prog *starflow.Program) []string {
		workflow, err := chosenWorkflow(command, prog)
		if err != nil {
			return nil
		}
		if atValue {
			return offerChoices(workflow, name)
		}
		return offerNames(workflow)
	})
	if atValue {
		return offers, cobra.ShellCompDirectiveNoFileComp
	}
	return offers, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
}

func offerNames(workflow *starflow.Workflow) []string {
	var offers []string
	for _, param := range workflow.Params {
		if param.Name != "input" {
			offers = append(offers, cobra.CompletionWithDesc(param.Name+"=", tty.OneLine(describeParam(param))))
		}
	}
	return offers
}

func offerChoices(workflow *starflow.Workflow, name string) []string {
	var offers []string
	for _, param := range workflow.Params {
		if param.Name != name {
			continue
		}
		for _, choice := range choicesOf(param) {
			offers = append(offers, name+"="+choice)
		}
	}
	return offers
}

// completeFromScript returns the offers for the script that is the first argument, if it loads soon.
func completeFromScript(command *cobra.Command, args []string, offers func(*starflow.Program) []string) []string {
	if len(args) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	prog, _ := inspectScript(ctx, command, args[0])
	if prog == nil {
		return nil
	}
	defer prog.Close()
	return slices.DeleteFunc(offers(prog), isUnsafeOffer)
}

// isUnsafeOffer reports whether an offer could do harm if a shell's completion script evaluated it.
func isUnsafeOffer(offer string) bool {
	word, _, _ := strings.Cut(offer, "\t")
	return word != tty.OneLine(word) || strings.ContainsAny(word, "$`\\\"'();&|<>")
}
