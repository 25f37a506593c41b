package progress

import (
	"fmt"
	"strings"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/cmd/internal/tty"
)

// Summarise says how the last run ended: the failure that halted it, then the
// others, then its status and what it did.
func (v *View) Summarise(result *starflow.Result) {
	const mostCauses = 5
	v.mu.Lock()
	defer v.mu.Unlock()
	unshown := 0
	for i, c := range causes(result) {
		if i >= mostCauses {
			unshown += 1 + c.alike
			continue
		}
		v.add(v.screen.Paint(tty.Red, "error:") + " " + tty.Harmless(c.first.Error()))
		if c.alike > 0 {
			v.add("  and " + counted(c.alike, "more failure") + " of " + tty.OneLine(c.first.Place()))
		}
	}
	if unshown > 0 {
		v.add("… and " + counted(unshown, "more error") + "; --json lists them all")
	}
	v.add(v.screen.Paint(colourOf(result.Status), string(result.Status)+":") + " " + v.verdict(result))
	v.screen.Draw(nil)
}

// A cause is the first failure of a step, and how many of its other iterations failed.
type cause struct {
	first *starflow.StepError
	alike int
}

// causes puts the failure that halted the run first.
func causes(result *starflow.Result) (all []*cause) {
	byPlace := map[string]*cause{}
	halt := result.Halt()
	if halt != nil {
		all = []*cause{{first: halt}}
		byPlace[halt.Place()] = all[0]
	}
	for _, failure := range result.Errors {
		place := failure.Place()
		if known := byPlace[place]; known == nil {
			byPlace[place] = &cause{first: failure}
			all = append(all, byPlace[place])
		} else if failure != halt {
			known.alike++
		}
	}
	return all
}

func (v *View) verdict(result *starflow.Result) string {
	tally := result.Tally()
	var facts []string
	if len(tally) > 0 || result.Status == starflow.Completed { // a run that was killed has no records
		facts = append(facts, counted(tally[starflow.Completed], "task")+" done")
	}
	for _, status := range []starflow.Status{starflow.Failed, starflow.Cancelled, starflow.Waiting, starflow.Skipped} {
		if tally[status] > 0 {
			facts = append(facts, fmt.Sprint(number(tally[status]), " ", status))
		}
	}
	if tokens := result.Usage.TotalTokens; tokens > 0 {
		facts = append(facts, counted(tokens, "token"))
	}
	if v.took > 0 {
		facts = append(facts, took(v.took))
	}
	switch halt := result.Halt(); {
	case result.Status == starflow.Completed:
		return strings.Join(facts, ", ")
	case halt != nil && halt.Path != "":
		return "halted at " + tty.OneLine(halt.Path) + v.note(facts)
	case result.FailureReason != "":
		return gist(result.FailureReason) + v.note(facts)
	}
	return "the run reached its end, past " + counted(len(result.Errors), "failure") + v.note(facts)
}
