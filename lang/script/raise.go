package script

import "fmt"

// raised is the panic that carries an error out of the interpreter.
type raised struct{ err error }

// Raise ends the running Starlark call with err. It is for an iterator, whose
// methods cannot return an error, and must not simply stop early. The
// interpreter unwinds cleanly under a panic.
func Raise(err error) { panic(raised{err}) }

// Recovered returns the error for a recovered panic.
func Recovered(p any) error {
	switch p := p.(type) {
	case raised:
		return p.err
	case error:
		return fmt.Errorf("panic: %w", p)
	}
	return fmt.Errorf("panic: %v", p)
}

// CatchRaised, when deferred, stores what was given to [Raise] in *err.
// Whatever enters the interpreter other than through a [Thread] defers it.
func CatchRaised(err *error) {
	switch r := recover().(type) {
	case nil:
	case raised:
		*err = r.err
	default:
		panic(r)
	}
}
