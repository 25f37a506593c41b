package value

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"go.starlark.net/starlark"
)

// A placedError is a fault in one part of a value.
type placedError struct {
	steps []string // innermost first
	cause error
}

func (e *placedError) Unwrap() error { return e.cause }

func (e *placedError) Error() string {
	steps := slices.Clone(e.steps)
	slices.Reverse(steps)
	return "at " + strings.Join(steps, "") + ": " + e.cause.Error()
}

// within puts step in front of the place that err names. A fault of the
// value's whole shape has no place.
func within(step string, err error) error {
	if errors.Is(err, errCycle) || errors.Is(err, errDepth) || errors.Is(err, ErrLimit) {
		return err
	}
	if placed, ok := errors.AsType[*placedError](err); ok {
		placed.steps = append(placed.steps, step)
		return placed
	}
	return &placedError{[]string{step}, err}
}

func atIndex(i int, err error) error { return within("["+strconv.Itoa(i)+"]", err) }

func atKey(key starlark.Value, err error) error { return within("["+key.String()+"]", err) }
