package model

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/starflow-lang/starflow/engine"
)

// A Fault is a class of failed request that says something about the server.
// It is empty for a failure that concerns its own request alone.
type Fault string

// The faults.
const (
	// RateLimited asks for a slower pace.
	RateLimited Fault = "rate_limited"
	// Unavailable means that the server is out of reach or out of order.
	Unavailable Fault = "unavailable"
	// Adapted means that the server refused a field which the client can do
	// without. The same request will be put differently when it is sent again.
	Adapted Fault = "adapted"
	// KeyRefused means that the key is missing or wrong.
	KeyRefused Fault = "key_refused"
	// QuotaExhausted means that no short wait will restore the quota.
	QuotaExhausted Fault = "quota_exhausted"
	// ModelUnusable means that the model is unknown, or may not be reached.
	ModelUnusable Fault = "model_unusable"
)

// Fatal reports whether every later request to the same model would fail too.
func (f Fault) Fatal() bool { return f == KeyRefused || f == QuotaExhausted || f == ModelUnusable }

// An Allowance is the state of one of a server's rate limits when a request
// reached it. It is zero if the server did not tell.
type Allowance struct {
	Limit, Remaining int
	// Reset is how long it takes until all of Limit is there again.
	Reset time.Duration
}

// CheckFinish returns an error if a finish reason tells of a refused or unfinished reply.
func CheckFinish(finish string) error {
	finish = strings.ToLower(finish)
	if finish == "refusal" || strings.HasPrefix(finish, "content_filter") {
		return engine.Fail(engine.Permanent, fmt.Errorf("it refused (%s)", finish))
	}
	switch finish {
	case "", "stop", "tool_calls", "eos", "eos_token", "end_turn", "stop_sequence", "tool_use":
		return nil
	case "length", "max_tokens", "model_length", "model_context_window_exceeded":
		const cutOff = "the reply was cut off at the token limit: raise max_tokens, or ask for less"
		return engine.Fail(engine.Permanent, errors.New(cutOff))
	}
	return engine.Fail(engine.Transient, fmt.Errorf("the reply ended early (finish_reason %q)", finish))
}

// Excerpt returns the start of a server's text, on one line. It cuts between
// words only, so that it never leaves part of a key, which masking would miss.
func Excerpt(text string) string {
	const most = 400
	var b strings.Builder
	for word := range strings.FieldsSeq(text) {
		if b.Len()+len(word) > most {
			return b.String() + "…"
		}
		b.WriteString(word + " ")
	}
	return strings.TrimSpace(b.String())
}
