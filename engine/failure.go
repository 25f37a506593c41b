package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/lang/diag"
	"github.com/starflow-lang/starflow/lang/value"
)

// FailureKind says what the walker does about a [Failure].
type FailureKind uint8

// The numbers are stored in journals and histories, so new kinds go last.
const (
	// Mistake is a fault in the script, such as a missing key. It is retried
	// only when the task asks for retries.
	Mistake FailureKind = iota
	// Transient may pass by itself, and is retried by default.
	Transient
	// Permanent is never retried.
	Permanent
	// Rejected is an unacceptable output. It spends a retry with no wait, and
	// its message is the next attempt's feedback.
	Rejected
	// Exhausted is a limit that was passed. It halts the run, whatever on_error says.
	Exhausted
	// Interrupted means that the call was cancelled before it could end.
	Interrupted
	// Pending means that the call awaits an [Answer]; see [Wait].
	Pending
	// Parked means that the host declines to make the call for now. The run ends
	// as waiting: it undoes nothing, cleans nothing up and cancels nothing.
	Parked
)

// The causes of failures that a host may need to tell from others.
var (
	// ErrTimedOut is wrapped by the failure of a call that its task's timeout cut off.
	ErrTimedOut = fmt.Errorf("the task timed out: %w", context.DeadlineExceeded)
	// ErrSuspended is wrapped by the failure of a call that was parked because the run is suspended.
	ErrSuspended = errors.New("the run was suspended")
	// ErrRanOut is wrapped by the failure of a repeat whose condition never held.
	ErrRanOut = errors.New("the repeat ran out of rounds")
)

// A Failure is why a call gave no value. All of it but Source and Cause
// survives a journal. A builtin returns one as its error to choose the kind;
// any other error is a Mistake.
type Failure struct {
	Kind       FailureKind   `json:"kind"`
	Message    string        `json:"message"`
	RetryAfter time.Duration `json:"retry_after,omitempty"` // the least wait before a retry
	Pos        diag.Pos      `json:"pos,omitzero"`
	Callers    []diag.Frame  `json:"callers,omitempty"`
	Hint       string        `json:"hint,omitempty"`
	// Source is the line at Pos, for a process that does not have the script.
	Source string `json:"-"`
	Cause  error  `json:"-"`
}

func (f *Failure) Error() string { return f.Message }
func (f *Failure) Unwrap() error { return f.Cause }

// Fail returns err as a failure of the given kind.
func Fail(kind FailureKind, err error) *Failure {
	return &Failure{Kind: kind, Message: err.Error(), Cause: err}
}

// Interruption returns the failure of a call that was cancelled.
func Interruption() *Failure { return &Failure{Kind: Interrupted, Message: "cancelled"} }

// Text returns f's message as a Starlark value: None if f is nil.
func (f *Failure) Text() starlark.Value {
	if f == nil {
		return starlark.None
	}
	return starlark.String(f.Message)
}

// AsFailure returns a new failure with err's text, of the kind that err wraps.
func AsFailure(err error) *Failure {
	failure := Fail(Mistake, err)
	if errors.Is(err, value.ErrLimit) {
		failure.Kind = Exhausted
	} else if inner, ok := errors.AsType[*Failure](err); ok {
		failure.Kind = inner.Kind
		failure.RetryAfter = inner.RetryAfter
		failure.Hint = inner.Hint
	}
	return failure
}

// Usage counts a model's tokens.
type Usage struct {
	PromptTokens     int `json:"prompt_tokens"`
	CompletionTokens int `json:"completion_tokens"`
	TotalTokens      int `json:"total_tokens"`
}

// Add adds more to u.
func (u *Usage) Add(more Usage) {
	u.PromptTokens += more.PromptTokens
	u.CompletionTokens += more.CompletionTokens
	u.TotalTokens += more.TotalTokens
}
