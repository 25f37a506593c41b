package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/cmd/internal/cli"
	"github.com/starflow-lang/starflow/cmd/internal/tty"
	"github.com/starflow-lang/starflow/server"
)

// A checker holds the flags of the check command, and what it has found.
type checker struct {
	inputs cli.Inputs
	access cli.Access
	json   bool
	// stdinName is the path that a script on stdin is taken to have.
	stdinName string

	findings []finding // They are gathered only for --json.
	faults   int
	warnings int
	given    []*givenInput
}

// A givenInput is one --var, or --vars. It is a fault only if no workflow of any file accepts it.
type givenInput struct {
	cli.Inputs
	accepted bool
	refusal  error // The first reason that a workflow gave for not accepting it.
}

// A finding is a fault or a warning, as --json shows it.
type finding struct {
	Severity string `json:"severity"`
	File     string `json:"file"`
	Line     int    `json:"line,omitempty"`
	Column   int    `json:"column,omitempty"`
	Message  string `json:"message"`
	Step     string `json:"step,omitempty"`
	Hint     string `json:"hint,omitempty"`
}

func checkCommand() *cobra.Command {
	c := checker{findings: []finding{}}
	command := &cobra.Command{
		Use:   "check FILE...",
		Short: "Find every fault that shows without running a step",
		Long: "Find every fault that shows without running a step.\n\n" +
			"The top level runs with reading as its only effect, up to the first start().\n" +
			"A folder stands for the *.star files under it, and - for stdin.",
		RunE: func(_ *cobra.Command, paths []string) error {
			if len(paths) == 0 {
				return errors.New("name a script or a folder, as in: starflow check flow.star")
			}
			debug.SetGCPercent(400) // Collecting often is wasted, since a check keeps nearly all that it builds.
			ctx := cli.UntilSignal()
			return c.checkAll(ctx, paths)
		},
	}
	c.inputs.AddVariableFlags(command.Flags())
	c.access.AddSandboxFlag(command.Flags())
	c.access.IsolateSandbox(command.Flags())
	c.access.AddLimitFlags(command.Flags())
	command.Flags().BoolVar(&c.json, "json", false, "print the findings as a JSON array on stdout")
	command.Flags().StringVar(&c.stdinName, "stdin-name", "<stdin>",
		"the `path` of the script on stdin, which says whether it is YAML and where load looks")
	return command
}

func (c *checker) checkAll(ctx context.Context, paths []string) error {
	files, err := findScripts(paths, ".star")
	if err != nil {
		return err
	}
	for _, part := range c.inputs.Parts() {
		c.given = append(c.given, &givenInput{Inputs: part})
	}
	for _, file := range files {
		c.check(ctx, file)
		if ctx.Err() != nil {
			return cli.ExitCancelled
		}
	}
	for _, input := range c.given {
		if !input.accepted && input.refusal != nil {
			c.report("error", files[0], input.refusal)
		}
	}
	switch {
	case c.json:
		if err := json.NewEncoder(os.Stdout).Encode(c.findings); err != nil {
			return err
		}
	case c.faults == 0 && c.warnings > 0:
		fmt.Fprintf(os.Stderr, "no certain fault found, but %s\n", tty.Counted(c.warnings, "warning"))
	case c.faults == 0:
		fmt.Fprintf(os.Stderr, "no faults found in %s\n", tty.Counted(len(files), "file"))
	default:
		fmt.Fprintf(os.Stderr, "%s found\n", tty.Counted(c.faults, "fault"))
	}
	if c.faults > 0 {
		return cli.ExitUsage
	}
	return nil
}

func (c *checker) check(ctx context.Context, file string) {
	reportWarnings := starflow.Log(func(level, message string) {
		if level == "warn" {
			c.report("warning", file, errors.New(message))
		}
	})
	prog, err := c.compile(file, starflow.Inspect(), starflow.WithContext(ctx), reportWarnings)
	if prog == nil {
		c.report("error", file, err)
		return
	}
	defer prog.Close()
	variables := c.variables(prog, err == nil)
	// The sandbox may be only for this check, so what it refuses is a fault only if the top level needs it.
	topLevelRefused := errors.Is(err, starflow.ErrNotGranted)
	faults, err := prog.Check(variables)
	if err != nil {
		c.report("error", file, err)
	}
	for _, fault := range faults {
		if errors.Is(fault, starflow.ErrNotGranted) && !topLevelRefused {
			c.report("warning", file, fault)
		} else {
			c.report("error", file, fault)
		}
	}
	for _, doubt := range prog.Doubts(variables) {
		c.report("warning", file, doubt)
	}
	if workflow, err := prog.Workflow(""); err == nil {
		if err := server.CheckTriggers(workflow); err != nil {
			c.report("error", file, err)
		}
	}
	if unfinished := prog.Unfinished(); unfinished != nil {
		c.report("warning", file, unfinished)
	}
}

// compile compiles a file, or for "-" stdin.
func (c *checker) compile(file string, options ...starflow.Option) (*starflow.Program, error) {
	if file != "-" {
		return c.access.Compile(file, options...)
	}
	src, err := c.access.ReadSource(os.Stdin)
	if err != nil {
		return nil, err
	}
	return c.access.CompileSource(c.stdinName, src, options...)
}

// variables returns the variables of the command line that some workflow of prog accepts.
func (c *checker) variables(prog *starflow.Program, loaded bool) map[string]any {
	variables := map[string]any{}
	for _, input := range c.given {
		accepted, err := variablesForAnyWorkflow(prog, input.Inputs)
		if err == nil {
			maps.Copy(variables, accepted)
			input.accepted = true
		} else if loaded && prog.Unfinished() == nil {
			// Only a script that loaded to its end can tell that a variable is wrong.
			input.refusal = cmp.Or(input.refusal, err)
		}
	}
	return variables
}

// variablesForAnyWorkflow types the inputs for the first workflow that accepts
// them. If none does, it returns the first refusal.
func variablesForAnyWorkflow(prog *starflow.Program, inputs cli.Inputs) (map[string]any, error) {
	var refusal error
	for _, flow := range append(prog.Flows(), "") {
		inputs.Flow = flow
		variables, err := inputs.Variables(prog)
		if err == nil {
			return variables, nil
		}
		refusal = cmp.Or(refusal, err)
	}
	return nil, refusal
}

func (c *checker) report(severity, file string, problem error) {
	if severity == "error" {
		c.faults++
	} else {
		c.warnings++
	}
	if !c.json {
		cli.Complain(severity, problem)
		return
	}
	found := finding{Severity: severity, File: file, Message: problem.Error()}
	if fault, ok := errors.AsType[*starflow.Error](problem); ok {
		found = finding{
			Severity: severity,
			File:     cmp.Or(fault.Pos.File, file),
			Line:     fault.Pos.Line,
			Column:   fault.Pos.Col,
			Message:  fault.Message,
			Step:     fault.Step,
			Hint:     fault.Hint,
		}
	}
	c.findings = append(c.findings, found)
}
