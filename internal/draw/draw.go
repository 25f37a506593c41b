// Package draw shows a plan, with its policies and conditions, as a tree for a
// terminal, as a Mermaid flowchart or in Graphviz's DOT.
package draw

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/lang/layout"
	"github.com/starflow-lang/starflow/lang/diag"
)

// Options says how to draw.
type Options struct {
	// Format is "tree", "mermaid" or "dot". The default is a tree.
	Format string
	// Width is the columns that a tree may take, or zero for no bound.
	Width int
	// Mask hides the secrets in a text of the user's.
	Mask func(string) string
}

// Step draws step and all that lies below it. The text ends in a newline.
func Step(step *engine.Step, options Options) (string, error) {
	d := describer{options.Mask}
	switch options.Format {
	case "", "tree":
		return d.tree(step, options.Width), nil
	case "mermaid":
		return d.chart(step).mermaid(), nil
	case "dot":
		return d.chart(step).dot(), nil
	}
	suggestion := diag.DidYouMean(options.Format, []string{"tree", "mermaid", "dot"})
	return "", fmt.Errorf("there is no format %q%s: want tree, mermaid or dot", options.Format, suggestion)
}

// A label is what every format says of a step, as printable text on one line.
type label struct {
	title    string
	subject  string   // what it runs or decides on, or ""
	policies []string // its options, where they differ from the defaults
}

func (l *label) note(format string, args ...any) {
	l.policies = append(l.policies, fmt.Sprintf(format, args...))
}

func (l *label) noteIf(applies bool, format string, args ...any) {
	if applies {
		l.note(format, args...)
	}
}

// A describer makes labels.
type describer struct{ mask func(string) string }

// text makes a text of the user's fit for a label.
func (d describer) text(text string) string {
	const longest = 160
	return layout.Line(d.mask(text), longest)
}

func (d describer) code(code engine.Code) string {
	traits := code.Traits()
	if traits.Kind == engine.CodeFunction {
		return d.text(traits.Label) + "()"
	}
	return d.text(strings.TrimSpace(traits.Label))
}

func (d describer) label(step *engine.Step) label {
	if step.Kind == engine.KindTask {
		return d.task(step)
	}
	l := label{title: step.Kind.String()}
	if step.Node.Name != "" {
		l.title += " " + d.text(step.Name)
	}
	switch step.Kind {
	case engine.KindLoop:
		l.subject = "for " + d.text(step.Fork.ItemVariable) + " in " + d.code(step.Subject)
		if step.Key != nil {
			l.note("key %s", d.code(step.Key))
		}
	case engine.KindWhen:
		l.subject = d.code(step.Subject)
	case engine.KindRoute:
		l.subject = "on the previous output"
		if step.Subject != nil {
			l.subject = "on " + d.code(step.Subject)
		}
	case engine.KindRepeat:
		d.repeat(&l, step)
	case engine.KindWorkflow:
		d.workflow(&l, step.Workflow)
	}
	if step.Fork != nil {
		d.fork(&l, step)
	}
	return l
}

func (d describer) task(step *engine.Step) label {
	task := step.Task
	l := label{title: d.text(step.Name)}
	body := task.Body.Traits()
	switch {
	case body.Kind == engine.CodeCommand:
		l.subject = "$ " + d.code(task.Body)
	case string(body.Kind) == step.Name:
		l.subject = d.code(task.Body)
	case body.Kind != engine.CodeFunction:
		l.subject = string(body.Kind)
		if body.Label != "" && body.Label != step.Name {
			l.subject += ": " + d.code(task.Body)
		}
	case body.Label != step.Name && body.Label != "lambda":
		l.subject = d.code(task.Body)
	}
	if task.ShouldRun != nil {
		l.note("only if %s", d.code(task.ShouldRun))
	}
	for _, name := range dependencyNames(step) {
		l.note("needs %s", d.text(name))
	}
	l.noteIf(task.RetryMistakes, "max_retries %d", task.MaxRetries)
	l.noteIf(task.FixedDelay, "retry_delay %s", duration(task.RetryDelay))
	l.noteIf(task.Timeout > 0, "timeout %s", duration(task.Timeout))
	l.noteIf(task.Continue, "on_error continue")
	if limit := task.RateLimit; limit != nil {
		l.note("rate_limit %d per %s", limit.Count, duration(limit.Per))
	}
	for _, guardrail := range task.Guardrails {
		l.note("guardrail %s", d.code(guardrail))
	}
	if task.OutputFile != nil {
		l.note("writes %s", d.code(task.OutputFile))
	}
	l.noteIf(task.OutputVariable != "", "sets %s", d.text(task.OutputVariable))
	return l
}

// dependencyNames also serves a task that is drawn without the tasks that it needs.
func dependencyNames(step *engine.Step) (names []string) {
	for _, dependency := range step.Dependencies() {
		names = append(names, dependency.Name)
	}
	if names != nil {
		return names
	}
	for _, dependency := range step.Task.Context {
		if dependency.Node != nil {
			dependency.Name = cmp.Or(dependency.Node.Name, "a task")
		}
		names = append(names, dependency.Name)
	}
	return names
}

func (d describer) fork(l *label, step *engine.Step) {
	fork := step.Fork
	l.noteIf(fork.Concurrent && step.Kind != engine.KindParallel, "parallel")
	l.noteIf(fork.Concurrent && fork.MaxWorkers > 0, "max_workers %d", fork.MaxWorkers)
	takesTurns := step.Kind == engine.KindLoop && !fork.Concurrent
	l.noteIf(fork.OnFailure == engine.PartialOK && takesTurns, "on_failure partial_ok")
	l.noteIf(fork.OnFailure == engine.FailAll, "on_failure fail_all")
	l.noteIf(fork.OnFailure == engine.FailFast, "on_failure fail_fast")
	l.noteIf(fork.MaxFailures > 0, "max_failures %d", fork.MaxFailures)
	l.noteIf(fork.OutputVariable != "", "sets %s", d.text(fork.OutputVariable))
}

func (d describer) repeat(l *label, step *engine.Step) {
	if step.Subject != nil {
		l.subject = "until " + d.code(step.Subject)
	}
	l.note("max_iterations %d", step.Repeat.MaxIterations)
	l.noteIf(step.Repeat.Delay > 0, "delay %s", duration(step.Repeat.Delay))
	l.noteIf(step.Repeat.MayExhaust, "on_exhausted continue")
}

func (d describer) workflow(l *label, flow *engine.Workflow) {
	l.noteIf(flow.Timeout > 0, "timeout %s", duration(flow.Timeout))
	l.noteIf(slices.ContainsFunc(flow.Hooks[:], func(hook engine.Code) bool { return hook != nil }), "hooks")
}

// branchName names a branch of a when or a route.
func (d describer) branchName(step *engine.Step, branch int) string {
	switch {
	case step.Kind == engine.KindWhen:
		return [...]string{"then", "else"}[branch]
	case branch < len(step.Route.Keys):
		return `"` + d.text(step.Route.Keys[branch]) + `"`
	case step.Route.HasDefault:
		return "default"
	}
	return "no match"
}

// duration writes 5m, not 5m0s.
func duration(d time.Duration) string {
	text := d.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}
