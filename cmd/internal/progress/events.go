package progress

import (
	"fmt"
	"strings"
	"time"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/cmd/internal/tty"
)

// linesPerTopic bounds the lines about one topic, so that a large loop does not flood the screen.
const linesPerTopic = 5

// A topic is one kind of line about one step, over all its iterations.
type topic struct{ label, place string }

// A retry is a wait for a task's next attempt.
type retry struct {
	starflow.Event
	until time.Time
}

// observe notes an event of r, and queues the line that it deserves, if any.
func (v *View) observe(r *run, e *starflow.Event) {
	switch e.Kind {
	case starflow.TaskStarted:
		r.started[e.Path()] = time.Now()
	case starflow.TaskOutput:
		v.taskOutput(e)
	case starflow.TaskRetrying:
		v.taskRetrying(r, e)
	case starflow.TaskEnded:
		v.taskEnded(r, e)
	case starflow.LoopStarted:
		r.loops[e.Loop()] = newLoop(e)
	case starflow.LoopEnded:
		if !e.Repeated() {
			v.loopEnded(r.loops[e.Loop()], e.Status())
		}
		delete(r.loops, e.Loop())
	}
}

func (v *View) taskOutput(e *starflow.Event) {
	// If the command rewrote its line, a terminal would show only the last version.
	text := e.Text()
	text = text[strings.LastIndexByte(text, '\r')+1:]
	v.addLine(v.screen.Paint(tty.Faint, tty.OneLine(e.Path())+" | ") + tty.Harmless(text))
}

func (v *View) taskRetrying(r *run, e *starflow.Event) {
	when := "now"
	if e.Wait > 0 {
		r.retries[e.Path()] = retry{Event: *e, until: time.Now().Add(e.Wait)}
		when = "in " + formatDuration(e.Wait)
	}
	if v.allowLine(r, "retry", e) {
		v.addLabelled(tty.Yellow, "retry", fmt.Sprintf("%s %s, attempt %d of %d: %s",
			tty.OneLine(e.Path()), when, e.Attempt+1, e.MaxAttempts(), shorten(e.Failure().Message)))
	}
}

func (v *View) taskEnded(r *run, e *starflow.Event) {
	path := e.Path()
	began, ran := r.started[path]
	delete(r.started, path)
	delete(r.retries, path)
	if e.Replayed() {
		v.addLabelled(tty.Faint, "kept", tty.OneLine(path))
		return
	}
	status := e.Status()
	label := labelOf(status)
	if e.Repeated() && (status == starflow.Cancelled || !v.allowLine(r, label, e)) {
		return
	}

	var facts []string
	if ran && status != starflow.Waiting {
		facts = append(facts, formatDuration(time.Since(began)))
	}
	if e.Attempt > 1 {
		facts = append(facts, formatCount(e.Attempt, "attempt"))
	}
	if spent := e.Usage().Describe(); spent != "" {
		facts = append(facts, spent)
	}
	line := tty.OneLine(path) + v.parenthesise(facts)
	if failure := e.Failure(); failure != nil {
		line += ": " + shorten(failure.Message)
	}
	v.addLabelled(colourOf(status), label, line)
}

func (v *View) loopEnded(l *loop, status starflow.Status) {
	ended := int(l.event.Loop().Ended.Load())
	failed := int(l.event.Loop().Failed.Load())
	items := formatCount(ended, "item")
	if ended < l.event.Count {
		items = formatNumber(ended) + " of " + formatCount(l.event.Count, "item")
	}
	facts := []string{items}
	if failed > 0 {
		facts = append(facts, formatNumber(failed)+" failed")
		if status == starflow.Completed {
			status = starflow.Failed
		}
	}
	facts = append(facts, formatDuration(time.Since(l.began)))
	v.addLabelled(colourOf(status), labelOf(status), tty.OneLine(l.event.Path())+v.parenthesise(facts))
}

// allowLine counts a line about the step of e, and reports whether it may be
// shown. In place of the first one that may not, it says so.
func (v *View) allowLine(r *run, label string, e *starflow.Event) bool {
	about := topic{label: label, place: e.Place()}
	r.lineCounts[about]++
	if r.lineCounts[about] == linesPerTopic+1 {
		v.addLabelled(tty.Faint, label, tty.OneLine(about.place)+": more of these follow, and are not shown")
	}
	return r.lineCounts[about] <= linesPerTopic
}

func labelOf(status starflow.Status) string {
	if status == starflow.Completed {
		return "done"
	}
	return string(status)
}

func colourOf(status starflow.Status) tty.Colour {
	switch status {
	case starflow.Completed:
		return tty.Green
	case starflow.Failed:
		return tty.Red
	case starflow.Skipped:
		return tty.Faint
	}
	return tty.Yellow
}
