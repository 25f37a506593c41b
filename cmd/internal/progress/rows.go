package progress

import (
	"fmt"
	"strings"
	"time"

	"github.com/starflow-lang/starflow/cmd/internal/tty"
)

// A layout fits rows to a screen.
type layout struct {
	*tty.Screen
	width int
	rows  []string
}

// rows draws the moment: loops, then waits for a retry, then running tasks.
func (m *moment) rows(screen *tty.Screen) []string {
	const leastColumns, mostLoops, mostWaits, mostTasks = 20, 4, 4, 6
	columns, lines := screen.Size()
	if columns < leastColumns {
		return nil
	}
	l := &layout{Screen: screen, width: columns - 1}
	section(l, m.loops, mostLoops, "looping", l.loop)
	section(l, m.waits, mostWaits, "waiting to retry", l.wait)
	spinner := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	section(l, m.tasks, mostTasks, "running", func(t taskState) {
		facts := " " + t.facts()
		l.add(l.Paint(tty.Cyan, string(spinner[int(m.elapsed/frame)%len(spinner)])), " ",
			tty.CutStart(tty.OneLine(t.Path), l.width-2-len(facts)), l.Paint(tty.Faint, facts))
	})
	return l.rows[:min(len(l.rows), max(lines-2, 0))]
}

func section[T any](l *layout, all []T, most int, doing string, draw func(T)) {
	for i, one := range all {
		if i == most {
			l.add(l.Paint(tty.Faint, tty.CutEnd(fmt.Sprintf("  and %s more %s", number(len(all)-i), doing), l.width)))
			return
		}
		draw(one)
	}
}

func (l *layout) add(parts ...string) { l.rows = append(l.rows, strings.Join(parts, "")) }

// loop takes a second row if the terminal is narrow, so that its bar keeps one size.
func (l *layout) loop(s loopState) {
	const roomForFacts, leastBar, longestBar = 44, 10, 30
	name, facts := tty.CutStart(s.path, l.width/2), strings.Join(s.facts, ", ")
	room := l.width - tty.Width(name) - 2
	switch {
	case s.total < 0 && len(facts) <= room:
		l.add(name, " ", facts)
	case s.total >= 0 && room-roomForFacts >= leastBar:
		bar := min(room-roomForFacts, longestBar)
		l.add(name, " ", l.bar(s, bar), " ", tty.CutEnd(facts, room-bar))
	default:
		l.add(name, " ", l.bar(s, min(room, longestBar)))
		if len(facts) > l.width-2 {
			facts = strings.Join(s.facts, " ")
		}
		l.add("  ", tty.CutEnd(facts, l.width-2))
	}
}

func (l *layout) bar(s loopState, width int) string {
	if s.total <= 0 {
		return ""
	}
	full := width * s.ended / s.total
	return l.Paint(tty.Cyan, strings.Repeat("█", full)) + l.Paint(tty.Faint, strings.Repeat("░", width-full))
}

func (l *layout) wait(r retry) {
	const leastCause = 24
	when := fmt.Sprintf(" try %d/%d in %s", r.Attempt+1, r.MaxAttempts(), countdown(time.Until(r.until)))
	name, cause := tty.CutStart(tty.OneLine(r.Path()), l.width-2-len(when)), gist(r.Failure().Message)
	head := l.Paint(tty.Yellow, "↻") + " " + name + l.Paint(tty.Yellow, when)
	if room := l.width - 4 - tty.Width(name) - len(when); room >= min(leastCause, tty.Width(cause)) {
		l.add(head, l.Paint(tty.Faint, ": "+tty.CutEnd(cause, room)))
	} else {
		l.add(head)
		l.add("  ", l.Paint(tty.Faint, tty.CutEnd(cause, l.width-2)))
	}
}
