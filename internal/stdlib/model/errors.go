package model

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/stdlib/outbound"
)

// maxRetryAfter is the longest wait that a server may ask for. A longer one is
// an exhausted quota.
const maxRetryAfter = time.Hour

// A serverError is the "error" of a reply: an object, or just its message.
type serverError struct {
	Message, Type string
	Code          json.RawMessage // a word, or an HTTP status
	Details       errorDetails
	// Metadata is OpenRouter's. Raw is the error of the provider behind it, as text or as JSON.
	Metadata struct{ Raw json.RawMessage }
}

// errorDetails say how long to wait, and which quota ran out. Google sends a
// list of them, and Anthropic one object.
type errorDetails []struct {
	RetryDelay string
	Violations []quotaViolation
	ErrorCode  string `json:"error_code"`
}

func (d *errorDetails) UnmarshalJSON(data []byte) error {
	if data[0] == '{' {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	type list errorDetails
	_ = json.Unmarshal(data, (*list)(d)) // an error would hide the fields that follow
	return nil
}

// meansSpent reports whether an error's type or code tells of a quota that no short wait restores.
func meansSpent(word string) bool {
	switch word {
	case "insufficient_quota", "credit_balance_exhausted", "organization_usage_limit_exceeded", "enforced_spend_limit_reached":
		return true
	}
	return strings.HasSuffix(word, "_spend_limit_exceeded")
}

type quotaViolation struct{ QuotaID string }

func (e *serverError) UnmarshalJSON(data []byte) error {
	type fields serverError
	if json.Unmarshal(data, &e.Message) != nil {
		_ = json.Unmarshal(data, (*fields)(e)) // a field of another shape leaves the rest readable
	}
	if e.Message == "" {
		e.Message = string(data)
	}
	return nil
}

// errorIn finds the error in the body of a failed request.
func errorIn(body []byte) *serverError {
	type envelope struct{ Error *serverError }
	var one envelope
	if list := []envelope{}; json.Unmarshal(body, &one) != nil && json.Unmarshal(body, &list) == nil && len(list) > 0 {
		one = list[0] // as Gemini sends it
	}
	return cmp.Or(one.Error, &serverError{Message: string(body)})
}

// upstream returns the message of the provider behind a gateway, or "".
func (e *serverError) upstream() string {
	var body string
	if json.Unmarshal(e.Metadata.Raw, &body) != nil {
		body = string(e.Metadata.Raw)
	}
	return errorIn([]byte(body)).Message
}

// status returns the HTTP status that an error stands for, in a reply that had none to give.
func (e *serverError) status() int {
	if status, _ := strconv.Atoi(strings.Trim(string(e.Code), `"`)); status >= 400 && status < 600 {
		return status
	}
	return http.StatusBadGateway
}

func (e *serverError) failure(status int, header http.Header) *engine.Failure {
	wait := retryAfter(header)
	spent := meansSpent(e.Type) || meansSpent(strings.Trim(string(e.Code), `"`))
	for _, detail := range e.Details {
		delay, _ := time.ParseDuration(detail.RetryDelay)
		wait = max(wait, delay)
		spent = spent || meansSpent(detail.ErrorCode) ||
			slices.ContainsFunc(detail.Violations, func(v quotaViolation) bool { return strings.Contains(v.QuotaID, "PerDay") })
	}
	message := strings.TrimSpace(fmt.Sprintf("HTTP %d %s", status, http.StatusText(status)))
	for _, text := range []string{Excerpt(e.Message), Excerpt(e.upstream())} {
		if text != "" {
			message += ": " + text
		}
	}
	switch {
	case !outbound.MayPass(status):
	case spent:
		message += " (the quota is exhausted)"
	case wait > maxRetryAfter:
		message += fmt.Sprintf(" (the server asks to wait %v, and the limit is %v)", wait.Round(time.Second), maxRetryAfter)
	default:
		return &engine.Failure{Kind: engine.Transient, Message: message, RetryAfter: wait}
	}
	return &engine.Failure{Kind: engine.Permanent, Message: message}
}

// retryAfter returns the wait that a reply's headers ask for, or zero.
func retryAfter(header http.Header) time.Duration {
	if wait, err := time.ParseDuration(header.Get("Retry-After-Ms") + "ms"); err == nil {
		return max(wait, 0)
	}
	if wait, err := time.ParseDuration(header.Get("Retry-After") + "s"); err == nil {
		return max(wait, 0)
	}
	until, err := http.ParseTime(header.Get("Retry-After"))
	if err != nil {
		return 0
	}
	now, err := http.ParseTime(header.Get("Date")) // the server's clock may differ from ours
	if err != nil {
		now = time.Now()
	}
	return max(until.Sub(now), 0)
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
