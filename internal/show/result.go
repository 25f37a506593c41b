package show

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/starflow-lang/starflow/builtins"
	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/lang/layout"
)

// Result sums up a run: how it ended and why, its first tasks, and its output.
func (view View) Result(rt *builtins.Runtime, result *engine.Result) string {
	const maxErrors = 3
	var b strings.Builder
	rows, counts := view.tasks(result)
	if tokens := result.Usage.TotalTokens; tokens > 0 {
		counts += fmt.Sprintf(", %d tokens", tokens)
	}
	layout.Paragraph(&b, "", "  ", fmt.Sprintf("%s: %s", result.Status, counts), view.Width)
	b.WriteString(rows)

	var faults []engine.Fault // the root cause first
	if result.Halt != nil {
		faults = append(faults, *result.Halt)
	}
	for _, fault := range result.Errors {
		if result.Halt == nil || fault.Failure != result.Halt.Failure {
			faults = append(faults, fault)
		}
	}
	for i, fault := range faults {
		if i == maxErrors {
			fmt.Fprintf(&b, "… %d more in _[\"errors\"]\n", len(faults)-i)
			break
		}
		b.WriteString("error: " + layout.Printable(view.Secrets.Mask(rt.Describe(fault).Error())) + "\n")
	}
	switch {
	case result.Status == engine.Waiting:
		b.WriteString("run: " + result.RunID + "\n")
	case result.Halt == nil && result.Status != engine.Cancelled:
		b.WriteString("output: " + view.brief(result.Output, 4*view.columns()) + "\n")
	}
	return strings.TrimSuffix(b.String(), "\n")
}

func (view View) columns() int { return cmp.Or(view.Width, 100) }

// tasks returns a row for each of the first tasks, and how many ended in each way.
func (view View) tasks(result *engine.Result) (rows, counts string) {
	const maxRows, minRoom = 12, 12
	marks := [...]string{
		engine.Completed: "✓",
		engine.Failed:    "✗",
		engine.Cancelled: "-",
		engine.Waiting:   "?",
		engine.Skipped:   "-",
	}
	var first []engine.Record
	var ended [len(marks)]int
	var total, column int
	path := func(record *engine.Record) string {
		return layout.Line(view.Secrets.Mask(record.PathText()), view.columns())
	}
	for record := range result.Records() {
		if record.Path.Step.Kind != engine.KindTask {
			continue
		}
		ended[record.Status]++
		if total < maxRows {
			first = append(first, *record)
			column = max(column, layout.Width(path(record)))
		}
		total++
	}

	var b strings.Builder
	for _, record := range first {
		row := "  " + marks[record.Status] + " " + path(&record)
		row += strings.Repeat(" ", max(min(column, view.columns()/2)-layout.Width(path(&record)), 0)+2)
		if record.Retries > 0 {
			row += fmt.Sprintf("(attempt %d) ", record.Retries+1)
		}
		room := max(view.columns()-layout.Width(row), minRoom)
		switch record.Status {
		case engine.Completed:
			row += view.brief(record.Output, room)
		case engine.Failed:
			message, _, _ := strings.Cut(view.Secrets.Mask(record.Failure.Message), "\n")
			row += layout.Line(message, room-1)
		default:
			row += record.Status.String()
		}
		b.WriteString(row + "\n")
	}
	if total > len(first) {
		fmt.Fprintf(&b, "  … %d more in _[\"steps\"]\n", total-len(first))
	}

	counts = fmt.Sprint(total, " tasks")
	if total == 1 {
		counts = "1 task"
	}
	var others []string
	for status, count := range ended {
		if count > 0 && engine.Status(status) != engine.Completed {
			others = append(others, fmt.Sprint(count, " ", engine.Status(status)))
		}
	}
	if others != nil {
		counts += " (" + strings.Join(others, ", ") + ")"
	}
	return b.String(), counts
}
