package script

import (
	"fmt"
	"runtime"
	"strings"

	"github.com/starflow-lang/starflow/lang/value"
)

// raised is the panic that carries an error out of the interpreter.
type raised struct{ err error }

// Raise ends the running Starlark call with err. It is for an iterator, whose
// methods cannot return an error, and must not simply stop early. The
// interpreter unwinds cleanly under a panic.
func Raise(err error) { panic(raised{err}) }

// Recovered returns the error for a recovered panic.
func Recovered(p any) error {
	if fault, ok := p.(runtime.Error); ok && strings.Contains(fault.Error(), "makeslice") {
		return fmt.Errorf("value size %w: the value is too large to build", value.ErrLimit)
	}
	switch p := p.(type) {
	case raised:
		return p.err
	case error:
		return fmt.Errorf("panic: %w", p)
	}
	return fmt.Errorf("panic: %v", p)
}

// CatchRaised, when deferred, stores in *err what was given to [Raise], or the
// error for any other panic. Whatever enters the interpreter other than through
// a [Thread] defers it.
func CatchRaised(err *error) {
	if p := recover(); p != nil {
		*err = Recovered(p)
	}
}
