package progress

import (
	"fmt"
	"strings"
	"time"

	"github.com/starflow-lang/starflow/cmd/internal/tty"
	"github.com/starflow-lang/starflow/internal/lang/layout"
)

var spinner = []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")

// A canvas collects rows that fit a screen.
type canvas struct {
	*tty.Screen
	width   int
	spinner string // The spinner's character in this frame.
	rows    []string
}

// rows draws the snapshot: loops, then waits for a retry, then running tasks.
func (s *snapshot) rows(screen *tty.Screen) []string {
	const (
		minColumns = 20
		maxLoops   = 4
		maxRetries = 4
		maxTasks   = 6
	)
	columns, lines := screen.Size()
	if columns < minColumns {
		return nil
	}
	c := &canvas{
		Screen:  screen,
		width:   columns - 1,
		spinner: string(spinner[int(s.elapsed/frame)%len(spinner)]),
	}
	drawSection(c, s.loops, maxLoops, "looping", c.drawLoop)
	drawSection(c, s.retries, maxRetries, "waiting to retry", c.drawRetry)
	drawSection(c, s.tasks, maxTasks, "running", c.drawTask)
	room := max(lines-2, 0)
	return c.rows[:min(len(c.rows), room)]
}

// drawSection draws up to limit items, and then says how many more are doing the same.
func drawSection[T any](c *canvas, items []T, limit int, doing string, draw func(T)) {
	for _, item := range items[:min(len(items), limit)] {
		draw(item)
	}
	if len(items) > limit {
		more := fmt.Sprintf("  and %s more %s", formatNumber(len(items)-limit), doing)
		c.addRow(c.Paint(tty.Faint, tty.CutEnd(more, c.width)))
	}
}

func (c *canvas) addRow(parts ...string) {
	c.rows = append(c.rows, strings.Join(parts, ""))
}

func (c *canvas) drawTask(task taskState) {
	facts := " " + task.facts()
	name := tty.CutStart(tty.OneLine(task.Path), c.width-2-len(facts))
	c.addRow(c.Paint(tty.Cyan, c.spinner), " ", name, c.Paint(tty.Faint, facts))
}

// drawLoop takes a second row if the terminal is narrow, so that the bar keeps one size.
func (c *canvas) drawLoop(loop loopState) {
	const (
		roomForFacts = 44
		minBar       = 10
		maxBar       = 30
	)
	name := tty.CutStart(loop.path, c.width/2)
	facts := strings.Join(loop.facts, ", ")
	room := c.width - layout.Width(name) - 2
	switch {
	case loop.total < 0 && len(facts) <= room:
		c.addRow(name, " ", facts)
	case loop.total >= 0 && room-roomForFacts >= minBar:
		barWidth := min(room-roomForFacts, maxBar)
		c.addRow(name, " ", c.bar(loop, barWidth), " ", tty.CutEnd(facts, room-barWidth))
	default:
		c.addRow(name, " ", c.bar(loop, min(room, maxBar)))
		if len(facts) > c.width-2 {
			facts = strings.Join(loop.facts, " ")
		}
		c.addRow("  ", tty.CutEnd(facts, c.width-2))
	}
}

func (c *canvas) bar(loop loopState, width int) string {
	if loop.total <= 0 {
		return ""
	}
	full := width * loop.ended / loop.total
	return c.Paint(tty.Cyan, strings.Repeat("█", full)) + c.Paint(tty.Faint, strings.Repeat("░", width-full))
}

// drawRetry puts the cause on a second row if too little of it would fit on the first.
func (c *canvas) drawRetry(r retry) {
	const minCause = 24
	when := fmt.Sprintf(" try %d/%d in %s", r.Attempt+1, r.MaxAttempts(), formatCountdown(time.Until(r.until)))
	name := tty.CutStart(tty.OneLine(r.Path()), c.width-2-len(when))
	head := c.Paint(tty.Yellow, "↻") + " " + name + c.Paint(tty.Yellow, when)
	cause := shorten(r.Failure().Message)
	room := c.width - 4 - layout.Width(name) - len(when)
	if room >= min(minCause, layout.Width(cause)) {
		c.addRow(head, c.Paint(tty.Faint, ": "+tty.CutEnd(cause, room)))
		return
	}
	c.addRow(head)
	c.addRow("  ", c.Paint(tty.Faint, tty.CutEnd(cause, c.width-2)))
}
