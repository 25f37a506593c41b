package effect

import (
	"errors"

	"github.com/starflow-lang/starflow/engine"
)

// ErrTestFailed is wrapped by an assertion that does not hold, and by an effect
// that a test has not mocked.
var ErrTestFailed = errors.New("the test failed")

// ErrNotMocked is wrapped by the error for a command, request or model call in a test.
var ErrNotMocked = errors.New("not mocked")

// FailTest returns err as the end of a test: no retry, on_error or catch gets past it.
func FailTest(err error) error {
	return &engine.Failure{Kind: engine.Exhausted, Message: err.Error(), Cause: errors.Join(err, ErrTestFailed)}
}
