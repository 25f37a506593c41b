package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/cmd/internal/cli"
	"github.com/starflow-lang/starflow/cmd/internal/tty"
)

// A tester holds the flags of the test command, and counts its outcomes.
type tester struct {
	access  cli.Access
	pattern string
	verbose bool
	timeout cli.Duration

	screen *tty.Screen
	passed int
	failed int
	broken int // The number of files that did not load.
}

func testCommand() *cobra.Command {
	t := tester{timeout: cli.Duration(time.Minute)}
	command := &cobra.Command{
		Use:   "test [PATH...]",
		Short: "Run the test_* functions in *_test.star files",
		Long: "Run the test_* functions in *_test.star files, by default in all under this folder.\n\n" +
			"In a test, waits take no real time and changes to files stay in memory. Commands,\n" +
			"requests and model calls must be replaced, as in main.start(mocks = {\"name\": value}).",
		RunE: func(_ *cobra.Command, paths []string) error {
			ctx := cli.UntilSignal()
			t.screen = tty.NewScreen(os.Stdout)
			return t.testAll(ctx, paths)
		},
	}
	command.Flags().StringVar(&t.pattern, "run", "", "run only the tests whose names match this regular `expression`")
	command.Flags().BoolVarP(&t.verbose, "verbose", "v", false, "list each test, and show what passing tests print too")
	t.access.AddLimitFlags(command.Flags())
	command.Flags().Var(&t.timeout, "timeout", "fail a test after this much real time")
	return command
}

func (t *tester) testAll(ctx context.Context, paths []string) error {
	wanted, err := regexp.Compile(t.pattern)
	if err != nil {
		return fmt.Errorf("--run: %w", err)
	}
	files, err := findScripts(paths, "_test.star")
	if err != nil {
		return err
	}
	for _, file := range files {
		err := t.testFile(ctx, file, wanted)
		if ctx.Err() != nil {
			return cli.ExitCancelled
		}
		if err != nil {
			t.broken++
			cli.Complain("error", err)
		}
	}
	return t.summarise()
}

// summarise prints the counts, and returns the command's error.
func (t *tester) summarise() error {
	summary := fmt.Sprintf("%d passed", t.passed)
	if t.failed > 0 {
		summary += fmt.Sprintf(", %d failed", t.failed)
	}
	if t.broken > 0 {
		summary += ", " + tty.Counted(t.broken, "file") + " did not load"
	} else if t.passed+t.failed == 0 {
		return fmt.Errorf("no test matches --run %q", t.pattern)
	}
	fmt.Println(summary)
	switch {
	case t.broken > 0:
		return cli.ExitUsage
	case t.failed > 0:
		return cli.ExitFailed
	}
	return nil
}

func (t *tester) testFile(ctx context.Context, file string, wanted *regexp.Regexp) error {
	src, err := t.access.ReadScript(file)
	if err != nil {
		return err
	}
	loading, cancel := context.WithTimeout(ctx, time.Duration(t.timeout))
	defer cancel()
	options := append(t.access.Grants(filepath.Dir(file)), starflow.WithContext(loading))
	tests, err := starflow.Tests(filepath.ToSlash(file), src, options...)
	switch {
	case err != nil:
		return err
	case len(tests) == 0 && !starflow.IsTestFile(file):
		stem := strings.TrimSuffix(file, filepath.Ext(file))
		return fmt.Errorf("%s has no tests: they belong in %s_test.star", file, stem)
	case len(tests) == 0:
		return fmt.Errorf("%s has no tests: a test is a function whose name starts with test_", file)
	}
	passedBefore := t.passed
	failedBefore := t.failed
	for _, test := range tests {
		if wanted.MatchString(test.Name) && ctx.Err() == nil {
			t.run(ctx, file, test)
		}
	}
	if t.failed == failedBefore && t.passed > passedBefore && !t.verbose && ctx.Err() == nil {
		t.printVerdict(tty.Green, "ok  ", file+" ("+tty.Counted(t.passed-passedBefore, "test")+")")
	}
	return nil
}

func (t *tester) run(ctx context.Context, file string, test starflow.Test) {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(t.timeout))
	defer cancel()
	var output recentLines
	var last *starflow.Result
	err := test.Run(
		starflow.WithContext(ctx),
		starflow.Print(output.add),
		starflow.Log(func(level, message string) { output.add(level + ": " + message) }),
		starflow.OnResult(func(result *starflow.Result) { last = result }),
	)
	if err == nil {
		t.passed++
		if t.verbose {
			t.printVerdict(tty.Green, "ok  ", file+": "+test.Name)
			printIndented(output.String())
		}
		return
	}
	t.failed++
	t.printVerdict(tty.Red, "FAIL", file+": "+test.Name)
	printIndented(output.String())
	fault, located := errors.AsType[*starflow.Error](err)
	if located && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		fault.Message = fmt.Sprintf("the test was still running after %s of real time (--timeout)", &t.timeout)
	}
	printIndented(err.Error())
	// An assertion about a result seldom shows why the run went wrong.
	if last != nil && len(last.Errors) > 0 && located && fault.Step == "" {
		printIndented("the test's last run had failed:\n" + last.Errors[0].Error())
	}
}

func (t *tester) printVerdict(colour tty.Colour, verdict, subject string) {
	fmt.Println(t.screen.Paint(colour, verdict), tty.OneLine(subject))
}

func printIndented(text string) {
	for line := range strings.Lines(tty.Harmless(text)) {
		fmt.Println("  " + strings.TrimSuffix(line, "\n"))
	}
}

// recentLines keeps the end of what a test prints.
type recentLines struct {
	lines   []string
	dropped int
}

func (r *recentLines) add(line string) {
	const maxLines = 1000
	r.lines = append(r.lines, line+"\n")
	if len(r.lines) > maxLines {
		r.lines = r.lines[1:]
		r.dropped++
	}
}

func (r *recentLines) String() string {
	text := strings.Join(r.lines, "")
	if r.dropped > 0 {
		text = "… " + tty.Counted(r.dropped, "earlier line") + "\n" + text
	}
	return text
}
