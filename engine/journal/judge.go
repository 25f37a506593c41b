package journal

import (
	"strings"

	"github.com/starflow-lang/starflow/engine"
)

// This file holds the rules by which a recorded call still stands: it ran the same
// code, it would read the same values, and nothing before it has since changed the
// files that it may have seen.

// A verdict is what is to become of a call on a resume. With neither a record
// that holds nor a question, the call is made.
type verdict struct {
	holds    *entry
	question questionKind
	why      string // why a task that had finished runs again
}

// judgeTask decides, at a task's first attempt, for all its recorded attempts together.
func (h *host) judgeTask(c *engine.Call, at place, v *visit) verdict {
	sum := v.attempts()
	if sum.count == 0 {
		return verdict{why: v.voidReason.String()}
	}
	if h.isDueAgain(at, sum.first) {
		return verdict{why: "its workflow's cleanup is due again"}
	}
	edited := v.isEdited(at.node, &sum)
	// If the task's code or policy is no longer what led through its attempts, only the last one counts.
	otherCode := sum.body.code != at.node.taskCode() && !sum.body.has(callFormat1)
	if sum.finished && (otherCode || sum.count-1 > c.Step.Task.MaxRetries) {
		h.skippedAttempts = sum.count - 1
	}
	judged := h.judgeAttempts(c, at, v, &sum, edited)
	if judged.holds == nil {
		h.skippedAttempts = 0
	}
	return judged
}

func (h *host) judgeAttempts(c *engine.Call, at place, v *visit, sum *attempts, edited bool) verdict {
	var cutOff verdict
	if isCutOff(at.node, sum) && h.ending == nil {
		cutOff.question = askCutOff
	}
	e := v.find(h.keyOf(c))
	if e == nil {
		return verdict{}
	}
	if first := e.head(); first.failedAs(engine.Interrupted) || first.failedAs(engine.Parked) {
		return cutOff
	}
	if h.isCancelling() {
		return verdict{holds: e}
	}
	if changed, differs := h.changedRead(c, e); differs {
		return verdict{why: changed + " has changed"}
	}
	inDoubt := sum.observes && h.isInDoubt(v, sum.first)
	switch {
	case !edited && !inDoubt:
		return verdict{holds: e}
	case sum.finished && sum.effect && edited:
		return verdict{question: askEdited}
	case sum.finished && sum.effect:
		return h.keepOrAsk(at, v, e)
	case cutOff.question != askNothing:
		return cutOff
	case edited:
		return verdict{why: "it was edited"}
	}
	return verdict{why: "it read a file, and " + h.past.effect.node.pattern() + " has had an effect since"}
}

// judgeCall decides on any call but a task's first attempt.
func (h *host) judgeCall(c *engine.Call, at place, v *visit) verdict {
	e := v.find(h.keyOf(c))
	if e == nil || h.isDueAgain(at, e.position) {
		return verdict{}
	}
	recorded := e.head()
	switch {
	case recorded.failedAs(engine.Interrupted) || recorded.failedAs(engine.Parked):
		return verdict{}
	case (isPartOfAttempt(c.Role) || isStepHook(c)) && e.position < v.reached:
		return verdict{} // It followed from an attempt that has since been made again.
	case isLastHook(c) && e.position < h.replay.stoppedAt:
		return verdict{} // The run ends anew.
	case h.isCancelling() || isStepHook(c):
		return verdict{holds: e}
	}
	if _, differs := h.changedRead(c, e); differs {
		return verdict{}
	}
	if c.Role == engine.RoleBody || c.Role == engine.RoleGuardrail || c.Role == engine.RoleHook {
		return verdict{holds: e}
	}
	if recorded.code != at.node.codeFor(c.Role) && !recorded.has(callFormat1) {
		return verdict{}
	}
	if c.Role == engine.RoleOutputFile || !recorded.has(callObserves) || !h.isInDoubt(v, e.position) {
		return verdict{holds: e}
	}
	if !recorded.has(callEffect) || recorded.has(callFailed|callStream) {
		return verdict{}
	}
	return h.keepOrAsk(at, v, e)
}

// isLastHook reports whether the call is the outermost workflow's on_workflow_complete.
func isLastHook(c *engine.Call) bool {
	return c.Role == engine.RoleHook && c.Step.Parent == nil && c.Index == int(engine.OnWorkflowComplete)
}

// isInDoubt reports whether a task before the strand's place had an effect after
// the call at this position was made or last kept.
func (h *host) isInDoubt(v *visit, position int) bool {
	return max(position, v.keptAt) < h.past.effect.position
}

// keepOrAsk settles a doubt by keeping e, if the resume was told to.
func (h *host) keepOrAsk(at place, v *visit, e *entry) verdict {
	if !v.mayKeep {
		return verdict{question: askInDoubt}
	}
	h.add(recordKept, h.recordAt(at).digest(at.node.taskCode()))
	return verdict{holds: e}
}

// changedRead names the first thing that the call would find otherwise than e
// recorded. It looks every name up, since the walker finds lost updates by that.
func (h *host) changedRead(c *engine.Call, e *entry) (what string, differs bool) {
	recorded := &h.witness.made
	e.read(recorded)
	for _, read := range recorded.reads {
		read.name = h.replay.readName(read.name, e.position)
		if read.name == engine.VarFeedback && h.skippedAttempts > 0 || h.digestRead(c, read.name) == read.digest {
			continue
		}
		if !recorded.has(callFormat1) || !h.readAsInFormat1(c, read) {
			return describeRead(read.name), true
		}
	}
	return "", false
}

func describeRead(name string) string {
	switch {
	case name == engine.VarPrevious:
		return "the output before it"
	case name == readSubject || strings.HasPrefix(name, "\x00"):
		return "what it was given"
	}
	return "the variable " + name
}

func (r voidReason) String() string {
	switch r {
	case voidAsked:
		return "a rerun was asked for"
	case voidUndone:
		return "it was undone"
	case voidRanOut:
		return "its repeat ran out, and has fresh rounds"
	}
	return "a check of its output failed"
}
