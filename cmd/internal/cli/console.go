package cli

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/starflow-lang/starflow"
)

// Console shows a run. Stdout carries only what the script prints and the
// workflow's output, or with JSON only the result; all else goes to stderr.
type Console struct {
	JSON  bool
	Quiet bool

	printed bool
	broken  error // the first failed write to stdout
}

// AddFlags defines --json and --quiet.
func (c *Console) AddFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&c.JSON, "json", false, "print the whole result as JSON, and nothing else, on stdout")
	flags.BoolVarP(&c.Quiet, "quiet", "q", false, "show no progress, only errors")
}

// Options connects a program's print and log to the console.
func (c *Console) Options() []starflow.Option {
	return []starflow.Option{starflow.Print(c.print), starflow.Log(c.log)}
}

// Printed reports whether the script has printed or logged anything.
func (c *Console) Printed() bool { return c.printed }

func (c *Console) print(line string) {
	if c.printed = true; c.JSON {
		fmt.Fprintln(os.Stderr, line)
	} else {
		c.out(line + "\n")
	}
}

func (c *Console) log(level, message string) {
	if c.printed = true; level == "warn" || level == "error" || !c.Quiet {
		fmt.Fprintf(os.Stderr, "%s: %s\n", level, message)
	}
}

func (c *Console) out(text string) {
	if _, err := io.WriteString(os.Stdout, text); c.broken == nil {
		c.broken = err
	}
}

// Finish shows how a run ended, and returns the command's error. result is nil
// for a script that ran no workflow. Only a declared workflow's output is printed.
func (c *Console) Finish(result *starflow.Result, declared bool) error {
	switch {
	case result == nil:
	case c.JSON:
		encoded, err := result.MarshalJSON()
		if err != nil {
			return c.Fail(ExitFailed, err)
		}
		c.out(string(append(encoded, '\n')))
	case declared && result.Output != nil && result.Status != starflow.Cancelled && result.Status != starflow.Waiting:
		text := result.Text()
		if c.out(text); !strings.HasSuffix(text, "\n") {
			c.out("\n")
		}
	}
	if c.broken != nil {
		return c.Fail(ExitFailed, c.broken)
	}
	if result == nil {
		return nil
	}
	summarise(os.Stderr, result)
	return ExitFor(result.Status)
}

// Fail shows err, and returns code.
func (c *Console) Fail(code Exit, err error) error {
	fmt.Fprintln(os.Stderr, "error:", err)
	return code
}

// summarise says why a run did not complete, root cause first.
func summarise(w io.Writer, result *starflow.Result) {
	const mostErrors = 5
	if result.Status == starflow.Completed {
		return
	}
	for i, stepError := range result.Errors {
		if i == mostErrors {
			fmt.Fprintf(w, "… and %d more errors; --json lists them all\n", len(result.Errors)-i)
			break
		}
		fmt.Fprintln(w, "error:", stepError)
	}
	if result.FailureReason != "" {
		fmt.Fprintf(w, "%s: %s\n", result.Status, result.FailureReason)
	} else {
		fmt.Fprintf(w, "%s: the run reached its end, past %d failures\n", result.Status, len(result.Errors))
	}
}
