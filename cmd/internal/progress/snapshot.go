package progress

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/cmd/internal/tty"
)

// A loop is one execution of a loop step. Its rate is measured from the older of
// two recent samples, so that it follows a change of pace, as when a resumed run
// reaches new work.
type loop struct {
	event        starflow.Event // The event that started it.
	began        time.Time
	older, newer sample
}

// A sample is how many items of a loop had ended at some time.
type sample struct {
	at    time.Time
	ended int
}

func newLoop(started *starflow.Event) *loop {
	now := time.Now()
	return &loop{event: *started, began: now, older: sample{at: now}, newer: sample{at: now}}
}

// A snapshot is what a run is doing at one moment.
type snapshot struct {
	elapsed time.Duration
	loops   []loopState
	tasks   []taskState
	retries []retry
}

type loopState struct {
	path  string
	ended int
	total int // It is -1 for a stream, whose length is unknown.
	facts []string
}

type taskState struct {
	starflow.RunningTask
	elapsed time.Duration
}

func (r *run) snapshot() *snapshot {
	now := time.Now()
	return &snapshot{
		elapsed: now.Sub(r.began),
		loops:   r.runningLoops(now),
		tasks:   r.runningTasks(now),
		retries: r.pendingRetries(now),
	}
}

// runningLoops lists outer loops first. An inner loop shows only once it has lasted a frame.
func (r *run) runningLoops(now time.Time) []loopState {
	var loops []loopState
	for _, l := range r.loops {
		if !l.event.Repeated() || now.Sub(l.began) >= frame {
			loops = append(loops, l.state(now))
		}
	}
	slices.SortFunc(loops, func(a, b loopState) int {
		return cmp.Or(cmp.Compare(len(a.path), len(b.path)), cmp.Compare(a.path, b.path))
	})
	return loops
}

// runningTasks lists the oldest task first. A task is timed from the first frame that saw it.
func (r *run) runningTasks(now time.Time) []taskState {
	var tasks []taskState
	firstSeen := map[starflow.RunningTask]time.Time{}
	for _, task := range r.progress.Running() {
		firstSeen[task] = cmp.Or(r.firstSeen[task], now)
		tasks = append(tasks, taskState{RunningTask: task, elapsed: now.Sub(firstSeen[task])})
	}
	r.firstSeen = firstSeen
	slices.SortStableFunc(tasks, func(a, b taskState) int { return cmp.Compare(b.elapsed, a.elapsed) })
	return tasks
}

// pendingRetries lists the soonest retry first, and forgets those that are due.
func (r *run) pendingRetries(now time.Time) []retry {
	var pending []retry
	for path, wait := range r.retries {
		if wait.until.After(now) {
			pending = append(pending, wait)
		} else {
			delete(r.retries, path)
		}
	}
	slices.SortFunc(pending, func(a, b retry) int { return a.until.Compare(b.until) })
	return pending
}

func (l *loop) state(now time.Time) loopState {
	// A new sample is taken once both this much time and this many items have passed.
	const (
		sampleTime  = 10 * time.Second
		sampleItems = 20
	)
	count := l.event.Loop()
	s := loopState{path: tty.OneLine(l.event.Path()), ended: int(count.Ended.Load()), total: l.event.Count}
	if now.Sub(l.newer.at) >= sampleTime && s.ended-l.newer.ended >= sampleItems {
		l.older = l.newer
		l.newer = sample{at: now, ended: s.ended}
	}

	if s.total >= 0 {
		s.facts = append(s.facts, formatNumber(s.ended)+"/"+formatNumber(s.total))
	} else {
		s.facts = append(s.facts, formatCount(s.ended, "item"))
	}
	if failed := int(count.Failed.Load()); failed > 0 {
		s.facts = append(s.facts, formatNumber(failed)+" failed")
	}
	if s.ended <= l.older.ended || !now.After(l.older.at) {
		return s
	}
	perSecond := float64(s.ended-l.older.ended) / now.Sub(l.older.at).Seconds()
	s.facts = append(s.facts, formatRate(perSecond))
	if s.total > s.ended {
		const maxSeconds = 1e8 // This is well within what a Duration holds.
		seconds := min(float64(s.total-s.ended)/perSecond, maxSeconds)
		s.facts = append(s.facts, formatCountdown(time.Duration(seconds*float64(time.Second)))+" left")
	}
	return s
}

func (t taskState) facts() string {
	if t.Attempt > 1 {
		return fmt.Sprintf("%s, attempt %d", formatSeconds(t.elapsed), t.Attempt)
	}
	return formatSeconds(t.elapsed)
}

// lines describes the snapshot for output that cannot be redrawn, such as a log file.
func (s *snapshot) lines() []string {
	const (
		maxLoops = 3
		maxTasks = 3
	)
	var lines []string
	for _, l := range s.loops[:min(len(s.loops), maxLoops)] {
		lines = append(lines, l.path+" ("+strings.Join(l.facts, ", ")+")")
	}
	var slow []string
	for _, t := range s.tasks {
		if t.elapsed >= time.Second {
			slow = append(slow, tty.OneLine(t.Path)+" ("+t.facts()+")")
		}
	}
	if len(slow) > maxTasks {
		slow = append(slow[:maxTasks], "and "+formatNumber(len(slow)-maxTasks)+" more")
	}
	if len(slow) > 0 {
		lines = append(lines, strings.Join(slow, ", "))
	}
	return lines
}
