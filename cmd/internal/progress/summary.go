package progress

import (
	"fmt"
	"slices"
	"strings"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/cmd/internal/tty"
)

// Summarise says how the last run ended: the failure that halted it, then the
// other failures, then its status and what it did.
func (v *View) Summarise(result *starflow.Result) {
	const maxGroups = 5
	v.mu.Lock()
	defer v.mu.Unlock()
	hidden := 0
	for i, group := range groupFailures(result) {
		if i >= maxGroups {
			hidden += 1 + group.others
			continue
		}
		v.addLine(v.screen.Paint(tty.Red, "error:") + " " + tty.Harmless(group.first.Error()))
		if group.others > 0 {
			place := tty.OneLine(group.first.Place())
			more := formatCount(group.others, "more failure")
			v.addLine("  and " + more + " of " + place + " like it")
		}
	}
	if hidden > 0 {
		v.addLine("… and " + formatCount(hidden, "more error") + "; --json lists them all")
	}
	v.addLine(v.screen.Paint(colourOf(result.Status), string(result.Status)+":") + " " + v.outcome(result))
	v.screen.Draw(nil)
}

// A failureGroup is a failure of a step, and how many of its other iterations failed with the same message.
type failureGroup struct {
	first  *starflow.StepError
	others int
	// isFurther says that an earlier group is of the same step.
	isFurther bool
}

// groupFailures groups the failures by step and message. The one that halted the run
// comes first, then the first of each step, and then the others, the commonest first.
func groupFailures(result *starflow.Result) []*failureGroup {
	type kind struct{ place, message string }
	var groups []*failureGroup
	byKind := map[kind]*failureGroup{}
	places := map[string]bool{}
	add := func(failure *starflow.StepError) {
		of := kind{failure.Place(), failure.Message}
		if group := byKind[of]; group != nil {
			group.others++
			return
		}
		byKind[of] = &failureGroup{first: failure, isFurther: places[of.place]}
		places[of.place] = true
		groups = append(groups, byKind[of])
	}
	halt := result.Halt()
	if halt != nil {
		add(halt)
	}
	for _, failure := range result.Errors {
		if failure != halt {
			add(failure)
		}
	}
	weight := func(group *failureGroup) int {
		if group.isFurther {
			return group.others
		}
		return len(result.Errors)
	}
	slices.SortStableFunc(groups, func(a, b *failureGroup) int { return weight(b) - weight(a) })
	return groups
}

// outcome returns the text that follows the status on the last line.
func (v *View) outcome(result *starflow.Result) string {
	facts := v.totals(result)
	halt := result.Halt()
	switch {
	case result.Status == starflow.Completed:
		return strings.Join(facts, ", ")
	case halt != nil && halt.Path != "":
		return "halted at " + tty.OneLine(halt.Path) + v.parenthesise(facts)
	case result.IsPreview():
		// The totals are the preview's, so they come before the projection.
		ended, projection, _ := strings.Cut(result.FailureReason, ": ")
		return ended + v.parenthesise(facts) + "\n" + tty.OneLine(projection)
	case result.FailureReason != "":
		return shorten(result.FailureReason) + v.parenthesise(facts)
	}
	return "the run reached its end, past " + formatCount(len(result.Errors), "failure") + v.parenthesise(facts)
}

// totals lists the run's tasks by status, its tokens and its duration.
func (v *View) totals(result *starflow.Result) []string {
	var facts []string
	tally := result.Tally()
	// A run that was killed has no tally, and "0 tasks done" would be wrong.
	if len(tally) > 0 || result.Status == starflow.Completed {
		facts = append(facts, formatCount(tally[starflow.Completed], "task")+" done")
	}
	for _, status := range []starflow.Status{starflow.Failed, starflow.Cancelled, starflow.Waiting, starflow.Skipped} {
		if tally[status] > 0 {
			facts = append(facts, fmt.Sprintf("%s %s", formatNumber(tally[status]), status))
		}
	}
	if result.Undone > 0 {
		facts = append(facts, formatNumber(result.Undone)+" undone")
	}
	if spent := result.Usage.Describe(); spent != "" {
		facts = append(facts, spent)
	}
	if v.duration > 0 {
		facts = append(facts, formatDuration(v.duration))
	}
	return facts
}
