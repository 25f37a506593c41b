// Package progress shows a run while it goes on, and sums it up afterwards.
//
// What has happened is written as lines that stay. What is happening is redrawn
// below them at a terminal, and elsewhere written as lines, ever more rarely.
package progress

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/cmd/internal/tty"
)

const (
	frame = 100 * time.Millisecond
	// redrawsPerFrame bounds how often other output has the rows put back at once.
	redrawsPerFrame = 8
	mostQueued      = 1 << 20 // bytes of lines that wait for the next frame
	// linesPerStep bounds the lines of one kind about one step, over all iterations.
	linesPerStep = 5

	firstReport, rarestReport = 2 * time.Second, time.Minute
)

// A View shows one run at a time. It is safe for concurrent use.
type View struct {
	mu      sync.Mutex
	screen  *tty.Screen
	paused  int
	rows    []string
	redraws int
	run     *run // nil between runs
	took    time.Duration
}

// run is what a view knows of the run in progress.
type run struct {
	progress *starflow.Progress
	began    time.Time
	timer    *time.Timer
	report   time.Duration // when, without a terminal, to say next what is happening

	started map[string]time.Time // the tasks outside loops, by path
	seen    map[starflow.RunningTask]time.Time
	loops   map[*starflow.LoopCount]*loop
	retries map[string]retry
	lines   map[topic]int
}

type topic struct{ label, place string }

// A retry is a wait for a task's next attempt.
type retry struct {
	starflow.Event
	until time.Time
}

// New returns a view that draws on screen.
func New(screen *tty.Screen) *View { return &View{screen: screen} }

// Options returns what makes a program's runs show in the view.
func (v *View) Options() []starflow.Option {
	return []starflow.Option{starflow.Watch(v.begin), starflow.OnResult(func(*starflow.Result) { v.End() })}
}

func (v *View) begin(progress *starflow.Progress) func(starflow.Event) {
	v.mu.Lock()
	defer v.mu.Unlock()
	r := &run{
		progress: progress, began: time.Now(), report: firstReport, started: map[string]time.Time{},
		loops: map[*starflow.LoopCount]*loop{}, retries: map[string]retry{}, lines: map[topic]int{},
	}
	v.run, r.timer = r, time.AfterFunc(frame, func() { v.tick(r) })
	return func(e starflow.Event) {
		v.mu.Lock()
		defer v.mu.Unlock()
		v.observe(r, &e)
	}
}

// End stops showing the run in progress, if there is one.
func (v *View) End() {
	v.mu.Lock()
	defer v.mu.Unlock()
	if r := v.run; r != nil {
		r.timer.Stop()
		v.run, v.rows, v.took = nil, nil, time.Since(r.began)
		v.screen.Draw(nil)
	}
}

// Aside clears the way for write, which puts whole lines on the same terminal.
// With soon, they get there some time after it returns, as through a pipe.
func (v *View) Aside(soon bool, write func()) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.paused > 0 {
		write()
		return
	}
	v.screen.Draw(nil)
	write()
	if v.redraws++; !soon && v.redraws <= redrawsPerFrame {
		v.screen.Draw(v.rows)
	}
}

// Pause leaves the terminal to the caller, and holds lines back, until resume is called.
func (v *View) Pause() (resume func()) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.paused++; v.paused == 1 {
		v.screen.Draw(nil)
	}
	v.rows = nil
	return sync.OnceFunc(func() {
		v.mu.Lock()
		defer v.mu.Unlock()
		v.paused--
	})
}

func (v *View) tick(r *run) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.run != r {
		return
	}
	defer r.timer.Reset(frame)
	now := r.sample()
	if v.paused > 0 {
		return
	}
	if v.redraws = 0; v.screen.Size != nil {
		v.rows = now.rows(v.screen)
	} else if now.elapsed >= r.report {
		r.report = now.elapsed + min(2*now.elapsed, rarestReport)
		for _, line := range now.lines() {
			v.say(tty.Cyan, "running", line)
		}
	}
	v.screen.Draw(v.rows)
}

func (v *View) observe(r *run, e *starflow.Event) {
	switch e.Kind {
	case starflow.TaskStarted:
		r.started[e.Path()] = time.Now()
	case starflow.TaskOutput:
		// Of a line that a command rewrote, a terminal would show the last version.
		text := e.Text()
		v.add(v.screen.Paint(tty.Faint, tty.OneLine(e.Path())+" | ") + tty.Harmless(text[strings.LastIndexByte(text, '\r')+1:]))
	case starflow.TaskRetrying:
		v.retrying(r, e)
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

func (v *View) retrying(r *run, e *starflow.Event) {
	when := "now"
	if e.Wait > 0 {
		r.retries[e.Path()] = retry{*e, time.Now().Add(e.Wait)}
		when = "in " + took(e.Wait)
	}
	if v.maySay(r, "retry", e) {
		v.say(tty.Yellow, "retry", fmt.Sprintf("%s %s, attempt %d of %d: %s",
			tty.OneLine(e.Path()), when, e.Attempt+1, e.MaxAttempts(), gist(e.Failure().Message)))
	}
}

func (v *View) taskEnded(r *run, e *starflow.Event) {
	path, status := e.Path(), e.Status()
	began, ran := r.started[path]
	delete(r.started, path)
	delete(r.retries, path)
	if e.Replayed() {
		v.say(tty.Faint, "kept", tty.OneLine(path))
		return
	}
	label, colour := labelOf(status), colourOf(status)
	if e.Repeated() && (status == starflow.Cancelled || !v.maySay(r, label, e)) {
		return
	}
	var facts []string
	if ran && status != starflow.Waiting {
		facts = append(facts, took(time.Since(began)))
	}
	if e.Attempt > 1 {
		facts = append(facts, counted(e.Attempt, "attempt"))
	}
	if tokens := e.Usage().TotalTokens; tokens > 0 {
		facts = append(facts, counted(tokens, "token"))
	}
	line := tty.OneLine(path) + v.note(facts)
	if failure := e.Failure(); failure != nil {
		line += ": " + gist(failure.Message)
	}
	v.say(colour, label, line)
}

func (v *View) loopEnded(l *loop, status starflow.Status) {
	ended, failed := int(l.event.Loop().Ended.Load()), int(l.event.Loop().Failed.Load())
	facts := []string{counted(ended, "item")}
	if ended < l.event.Count {
		facts[0] = number(ended) + " of " + counted(l.event.Count, "item")
	}
	if failed > 0 {
		if facts = append(facts, number(failed)+" failed"); status == starflow.Completed {
			status = starflow.Failed
		}
	}
	v.say(colourOf(status), labelOf(status), tty.OneLine(l.event.Path())+v.note(append(facts, took(time.Since(l.began)))))
}

// maySay reports whether a step has any lines with that label left.
func (v *View) maySay(r *run, label string, e *starflow.Event) bool {
	about := topic{label, e.Place()}
	if r.lines[about]++; r.lines[about] == linesPerStep+1 {
		v.say(tty.Faint, label, tty.OneLine(about.place)+": more of these follow, and are not shown")
	}
	return r.lines[about] <= linesPerStep
}

func (v *View) note(facts []string) string {
	if len(facts) == 0 {
		return ""
	}
	return v.screen.Paint(tty.Faint, " ("+strings.Join(facts, ", ")+")")
}

func (v *View) say(colour tty.Colour, label, text string) {
	const labels = len("running")
	v.add(v.screen.Paint(colour, label) + strings.Repeat(" ", max(labels-len(label), 0)+1) + text)
}

func (v *View) add(line string) {
	if v.screen.Add(line) > mostQueued {
		v.screen.Draw(v.rows)
	}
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
