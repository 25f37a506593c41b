package progress

import (
	"fmt"
	"strconv"
	"time"

	"github.com/starflow-lang/starflow/cmd/internal/tty"
)

// number returns n with its thousands marked.
func number(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", number(n/1000), n%1000)
}

func counted(n int, noun string) string { return number(n) + " " + tty.Plural(n, noun) }

// took returns how long something lasted.
func took(d time.Duration) string {
	switch {
	case d < time.Millisecond:
		return "<1ms"
	case d < time.Second:
		return strconv.FormatInt(d.Milliseconds(), 10) + "ms"
	case d < 10*time.Second:
		return d.Truncate(100 * time.Millisecond).String()
	}
	return seconds(d)
}

// seconds returns a duration that is shown while it changes.
func seconds(d time.Duration) string {
	switch s := int(d.Seconds()); {
	case s < 60:
		return fmt.Sprintf("%ds", s)
	case s < 3600:
		return fmt.Sprintf("%dm%02ds", s/60, s%60)
	default:
		return fmt.Sprintf("%dh%02dm", s/3600, s/60%60)
	}
}

// countdown is seconds, rounded up.
func countdown(d time.Duration) string { return seconds(d + time.Second - 1) }

func rate(perSecond float64) string {
	switch {
	case perSecond >= 10:
		return number(int(perSecond)) + "/s"
	case perSecond >= 1:
		return fmt.Sprintf("%.1f/s", perSecond)
	case perSecond >= 1.0/60:
		return fmt.Sprintf("%.1f/min", perSecond*60)
	}
	return fmt.Sprintf("%.1f/h", perSecond*3600)
}

// gist returns the start of a message, on one line.
func gist(message string) string { return tty.Gist(message, 160) }
