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

// A loop is one visit to a loop. Its rate is measured from older, so that it
// follows a change of pace, as when a resumed run reaches new work.
type loop struct {
	event        starflow.Event
	began        time.Time
	older, newer mark
}

type mark struct {
	at    time.Time
	ended int
}

func newLoop(started *starflow.Event) *loop {
	now := time.Now()
	return &loop{*started, now, mark{at: now}, mark{at: now}}
}

// A moment is what a run is doing.
type moment struct {
	elapsed time.Duration
	loops   []loopState
	tasks   []taskState
	waits   []retry
}

type loopState struct {
	path         string
	ended, total int // total is -1 for a stream
	facts        []string
}

type taskState struct {
	starflow.RunningTask
	elapsed time.Duration
}

func (r *run) sample() *moment {
	now := time.Now()
	m := &moment{elapsed: now.Sub(r.began)}
	for _, l := range r.loops {
		if !l.event.Repeated() || now.Sub(l.began) >= frame {
			m.loops = append(m.loops, l.sample(now))
		}
	}
	slices.SortFunc(m.loops, func(a, b loopState) int {
		return cmp.Or(cmp.Compare(len(a.path), len(b.path)), cmp.Compare(a.path, b.path))
	})

	seen := map[starflow.RunningTask]time.Time{}
	for _, task := range r.progress.Running() {
		seen[task] = cmp.Or(r.seen[task], now)
		m.tasks = append(m.tasks, taskState{task, now.Sub(seen[task])})
	}
	r.seen = seen
	slices.SortStableFunc(m.tasks, func(a, b taskState) int { return cmp.Compare(b.elapsed, a.elapsed) })

	for path, wait := range r.retries {
		if wait.until.After(now) {
			m.waits = append(m.waits, wait)
		} else {
			delete(r.retries, path)
		}
	}
	slices.SortFunc(m.waits, func(a, b retry) int { return a.until.Compare(b.until) })
	return m
}

func (l *loop) sample(now time.Time) loopState {
	const window, leastItems = 10 * time.Second, 20
	count := l.event.Loop()
	s := loopState{path: tty.OneLine(l.event.Path()), ended: int(count.Ended.Load()), total: l.event.Count}
	if now.Sub(l.newer.at) >= window && s.ended-l.newer.ended >= leastItems {
		l.older, l.newer = l.newer, mark{now, s.ended}
	}
	if s.facts = []string{counted(s.ended, "item")}; s.total >= 0 {
		s.facts[0] = number(s.ended) + "/" + number(s.total)
	}
	if failed := int(count.Failed.Load()); failed > 0 {
		s.facts = append(s.facts, number(failed)+" failed")
	}
	if s.ended > l.older.ended && now.After(l.older.at) {
		perSecond := float64(s.ended-l.older.ended) / now.Sub(l.older.at).Seconds()
		if s.facts = append(s.facts, rate(perSecond)); s.total > s.ended {
			const longest = 1e8 // seconds, well within a Duration
			left := min(float64(s.total-s.ended)/perSecond, longest)
			s.facts = append(s.facts, countdown(time.Duration(left*float64(time.Second)))+" left")
		}
	}
	return s
}

func (t taskState) facts() string {
	if t.Attempt > 1 {
		return fmt.Sprintf("%s, attempt %d", seconds(t.elapsed), t.Attempt)
	}
	return seconds(t.elapsed)
}

// lines says what is happening to a reader who cannot see it redrawn.
func (m *moment) lines() (lines []string) {
	const mostLoops, mostTasks = 3, 3
	for _, l := range m.loops[:min(len(m.loops), mostLoops)] {
		lines = append(lines, l.path+" ("+strings.Join(l.facts, ", ")+")")
	}
	var slow []string
	for _, t := range m.tasks {
		if t.elapsed >= time.Second {
			slow = append(slow, tty.OneLine(t.Path)+" ("+t.facts()+")")
		}
	}
	if len(slow) > mostTasks {
		slow = append(slow[:mostTasks], "and "+number(len(slow)-mostTasks)+" more")
	}
	if len(slow) > 0 {
		lines = append(lines, strings.Join(slow, ", "))
	}
	return lines
}
