// Package progress shows a run while it goes on, and sums it up afterwards.
//
// What has happened is written as "lines", which stay. What is happening now is
// drawn as "rows" below them, which are redrawn on every frame. Where the output
// is not a terminal, the rows are written as lines too, at growing intervals.
package progress

import (
	"strings"
	"sync"
	"time"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/cmd/internal/tty"
)

const (
	// frame is the time between two redraws.
	frame = 100 * time.Millisecond
	// redrawsPerFrame bounds how often the rows are put back at once after other output.
	redrawsPerFrame = 8
	// maxQueuedBytes bounds the lines that wait for the next frame.
	maxQueuedBytes = 1 << 20

	// Without a terminal, the first report comes after firstReport, and later
	// ones come at most maxReportInterval apart.
	firstReport       = 2 * time.Second
	maxReportInterval = time.Minute
)

// A View shows one run at a time. It is safe for concurrent use.
type View struct {
	mu       sync.Mutex
	screen   *tty.Screen
	pauses   int           // The number of calls of Pause that have not been resumed.
	rows     []string      // The rows of the last frame.
	redraws  int           // The number of calls of Aside in this frame.
	run      *run          // It is nil between runs.
	duration time.Duration // How long the last run took.
}

// A run is what a view knows of the run in progress.
type run struct {
	progress   *starflow.Progress
	began      time.Time
	timer      *time.Timer
	nextReport time.Duration // It is counted from began.

	started    map[string]time.Time // The start of each task outside loops, by path.
	firstSeen  map[starflow.RunningTask]time.Time
	loops      map[*starflow.LoopCount]*loop
	retries    map[string]retry // The key is the task's path.
	lineCounts map[topic]int
}

// New returns a view that draws on screen.
func New(screen *tty.Screen) *View {
	return &View{screen: screen}
}

// Options returns the options that make a program's runs show in the view.
func (v *View) Options() []starflow.Option {
	return []starflow.Option{
		starflow.Watch(v.begin),
		starflow.OnResult(func(*starflow.Result) { v.End() }),
	}
}

// begin starts to show a run, and returns the function that takes its events.
func (v *View) begin(progress *starflow.Progress) func(starflow.Event) {
	v.mu.Lock()
	defer v.mu.Unlock()
	r := &run{
		progress:   progress,
		began:      time.Now(),
		nextReport: firstReport,
		started:    map[string]time.Time{},
		loops:      map[*starflow.LoopCount]*loop{},
		retries:    map[string]retry{},
		lineCounts: map[topic]int{},
	}
	r.timer = time.AfterFunc(frame, func() { v.tick(r) })
	v.run = r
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
	if v.run == nil {
		return
	}
	v.run.timer.Stop()
	v.duration = time.Since(v.run.began)
	v.run = nil
	v.rows = nil
	v.screen.Draw(nil)
}

// Aside takes the rows off the terminal while write puts whole lines on it. Set
// delayed if they arrive some time after write returns, as they do through a pipe.
func (v *View) Aside(delayed bool, write func()) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.pauses > 0 {
		write()
		return
	}
	v.screen.Draw(nil)
	write()
	v.redraws++
	if !delayed && v.redraws <= redrawsPerFrame {
		v.screen.Draw(v.rows)
	}
}

// Pause leaves the terminal to the caller, and holds lines back, until resume is called.
func (v *View) Pause() (resume func()) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.pauses == 0 {
		v.screen.Draw(nil)
	}
	v.pauses++
	v.rows = nil
	return sync.OnceFunc(func() {
		v.mu.Lock()
		defer v.mu.Unlock()
		v.pauses--
	})
}

// tick draws one frame, and schedules the next.
func (v *View) tick(r *run) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.run != r {
		return
	}
	defer r.timer.Reset(frame)
	now := r.snapshot()
	if v.pauses > 0 {
		return
	}
	v.redraws = 0
	if v.screen.CanRedraw() {
		v.rows = now.rows(v.screen)
	} else if now.elapsed >= r.nextReport {
		r.nextReport = now.elapsed + min(2*now.elapsed, maxReportInterval)
		for _, line := range now.lines() {
			v.addLabelled(tty.Cyan, "running", line)
		}
	}
	v.screen.Draw(v.rows)
}

// addLine queues a line for the next frame.
func (v *View) addLine(line string) {
	queued := v.screen.Add(line)
	if queued > maxQueuedBytes {
		v.screen.Draw(v.rows)
	}
}

// addLabelled queues a line whose text starts in the same column as that of the others.
func (v *View) addLabelled(colour tty.Colour, label, text string) {
	const labelWidth = len("running")
	padding := strings.Repeat(" ", max(labelWidth-len(label), 0)+1)
	v.addLine(v.screen.Paint(colour, label) + padding + text)
}

// parenthesise returns facts as a faint note for the end of a line.
func (v *View) parenthesise(facts []string) string {
	if len(facts) == 0 {
		return ""
	}
	return v.screen.Paint(tty.Faint, " ("+strings.Join(facts, ", ")+")")
}
