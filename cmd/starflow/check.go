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
)

type checker struct {
	inputs cli.Inputs
	access cli.Access
	json   bool

	findings         []finding
	faults, warnings int
	// refusals holds, for each of the inputs' parts, why no workflow so far takes it.
	refusals []error
	taken    map[int]bool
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
	c := checker{findings: []finding{}, taken: map[int]bool{}}
	command := &cobra.Command{
		Use:   "check FILE...",
		Short: "Find every fault that shows without running a step",
		Long: "Find every fault that shows without running a step.\n\n" +
			"The top level runs with reading as its only effect, up to the first start().\nA folder stands for the *.star files under it.",
		RunE: func(_ *cobra.Command, paths []string) error {
			if len(paths) == 0 {
				return errors.New("name a script or a folder, as in: starflow check flow.star")
			}
			debug.SetGCPercent(400) // nearly all that a check builds is kept until its end
			ctx := cli.UntilSignal()
			return c.checkAll(ctx, paths)
		},
	}
	c.inputs.AddVariableFlags(command.Flags())
	c.access.AddSandboxFlag(command.Flags())
	c.access.IsolateSandbox(command.Flags())
	c.access.AddLimitFlags(command.Flags())
	command.Flags().BoolVar(&c.json, "json", false, "print the findings as a JSON array on stdout")
	return command
}

func (c *checker) checkAll(ctx context.Context, paths []string) error {
	files, err := findScripts(paths, ".star")
	if err != nil {
		return err
	}
	c.refusals = make([]error, len(c.inputs.Parts()))
	for _, file := range files {
		if c.check(ctx, file); ctx.Err() != nil {
			return cli.ExitCancelled
		}
	}
	for i, refusal := range c.refusals {
		if !c.taken[i] && refusal != nil {
			c.report("error", files[0], refusal)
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
	prog, err := c.access.Compile(file, starflow.Inspect(), starflow.WithContext(ctx), starflow.Log(func(level, message string) {
		if level == "warn" {
			c.report("warning", file, errors.New(message))
		}
	}))
	if prog == nil {
		c.report("error", file, err)
		return
	}
	defer prog.Close()
	variables := c.variables(prog, err == nil)
	faults, err := prog.Check(variables)
	if err != nil {
		c.report("error", file, err)
	}
	for _, fault := range faults {
		c.report("error", file, fault)
	}
	for _, doubt := range prog.Doubts(variables) {
		c.report("warning", file, doubt)
	}
	if unfinished := prog.Unfinished(); unfinished != nil {
		c.report("warning", file, unfinished)
	}
}

// variables returns those of the command line that some workflow of prog takes.
// Only a script that loaded whole can tell that a variable is wrong.
func (c *checker) variables(prog *starflow.Program, whole bool) map[string]any {
	variables := map[string]any{}
	for i, part := range c.inputs.Parts() {
		var refusal error
		for _, part.Flow = range append(prog.Flows(), "") {
			more, err := part.Variables(prog)
			if refusal = cmp.Or(refusal, err); err == nil {
				maps.Copy(variables, more)
				c.taken[i] = true
				break
			}
		}
		if whole && prog.Unfinished() == nil {
			c.refusals[i] = cmp.Or(c.refusals[i], refusal)
		}
	}
	return variables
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
		found = finding{severity, cmp.Or(fault.Pos.File, file), fault.Pos.Line, fault.Pos.Col, fault.Message, fault.Step, fault.Hint}
	}
	c.findings = append(c.findings, found)
}
