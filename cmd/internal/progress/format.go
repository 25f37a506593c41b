package progress

import (
	"fmt"
	"strconv"
	"time"

	"github.com/starflow-lang/starflow/cmd/internal/tty"
)

// formatNumber returns n with commas between its thousands.
func formatNumber(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", formatNumber(n/1000), n%1000)
}

// formatCount returns text such as "1,200 items".
func formatCount(n int, noun string) string {
	return formatNumber(n) + " " + tty.Plural(n, noun)
}

// formatDuration says how long something lasted.
func formatDuration(d time.Duration) string {
	switch {
	case d < time.Millisecond:
		return "<1ms"
	case d < time.Second:
		return strconv.FormatInt(d.Milliseconds(), 10) + "ms"
	case d < 10*time.Second:
		return d.Truncate(100 * time.Millisecond).String()
	}
	return formatSeconds(d)
}

// formatSeconds leaves out fractions of a second, for a duration that is shown while it changes.
func formatSeconds(d time.Duration) string {
	seconds := int(d.Seconds())
	switch {
	case seconds < 60:
		return fmt.Sprintf("%ds", seconds)
	case seconds < 3600:
		return fmt.Sprintf("%dm%02ds", seconds/60, seconds%60)
	}
	return fmt.Sprintf("%dh%02dm", seconds/3600, seconds/60%60)
}

// formatCountdown is like formatSeconds, but rounds up.
func formatCountdown(d time.Duration) string {
	return formatSeconds(d + time.Second - 1)
}

func formatRate(perSecond float64) string {
	switch {
	case perSecond >= 10:
		return formatNumber(int(perSecond)) + "/s"
	case perSecond >= 1:
		return fmt.Sprintf("%.1f/s", perSecond)
	case perSecond >= 1.0/60:
		return fmt.Sprintf("%.1f/min", perSecond*60)
	}
	return fmt.Sprintf("%.1f/h", perSecond*3600)
}

// shorten returns the start of a message, on one line.
func shorten(message string) string {
	return tty.Preview(message, 160)
}
