package provider

import (
	"cmp"
	"net/http"
	"strconv"
	"time"

	"github.com/starflow-lang/starflow/internal/stdlib/model"
)

// allowanceIn reads the headers of one rate limit, as OpenAI or Anthropic names
// them. The unit is "requests" or "tokens".
func allowanceIn(header http.Header, unit string) model.Allowance {
	field := func(name string) string {
		return cmp.Or(header.Get("X-Ratelimit-"+name+"-"+unit), header.Get("Anthropic-Ratelimit-"+unit+"-"+name))
	}
	remaining, err := strconv.Atoi(field("remaining"))
	reset := waitIn(field("reset"), header)
	if err != nil || remaining < 0 || reset == 0 {
		return model.Allowance{}
	}
	limit, _ := strconv.Atoi(field("limit"))
	return model.Allowance{Limit: max(limit, 0), Remaining: remaining, Reset: reset}
}

// waitIn reads seconds, a duration such as "6m0s", or a time. It returns zero for anything else.
func waitIn(text string, header http.Header) time.Duration {
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	if wait, err := time.ParseDuration(text); err == nil {
		return max(wait, 0)
	}
	until, err := http.ParseTime(text)
	if err != nil {
		until, err = time.Parse(time.RFC3339, text)
	}
	if err != nil {
		return 0
	}
	now, err := http.ParseTime(header.Get("Date")) // The server's clock may differ from ours.
	if err != nil {
		now = time.Now()
	}
	return max(until.Sub(now), 0)
}
