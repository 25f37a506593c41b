package builtins

import (
	"context"
	"fmt"
	"strings"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/lang/script"
)

// CheckCall returns what is certainly wrong with a call of f, or nil. It does not call f.
func (f *GoFunc) CheckCall(call script.WrittenCall) error {
	if call.Spreads {
		return nil
	}
	convert := func(keywords ...starlark.Tuple) error {
		if _, err := f.arguments(context.Background(), call.Positional, keywords); err != nil {
			return fmt.Errorf("%s: %w", f.name, err)
		}
		return nil
	}
	if len(call.Keywords) == 0 {
		return convert()
	}
	// Each keyword is tried alone, so that one whose value is not known hides no other.
	for _, keyword := range call.Keywords {
		if keyword[1] != nil {
			if err := convert(keyword); err != nil {
				return err
			}
			continue
		}
		err := convert(starlark.Tuple{keyword[0], starlark.None})
		if err != nil && !blamesValue(err, len(call.Positional)+1) {
			return err
		}
	}
	return nil
}

// blamesValue reports whether err is about the value of a field of the numbered argument, and not about its name.
func blamesValue(err error, argument int) bool {
	_, cause, found := strings.Cut(err.Error(), fmt.Sprintf("for argument %d: ", argument))
	return found && !strings.HasPrefix(cause, "unknown field")
}
