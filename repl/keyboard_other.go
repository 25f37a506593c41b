//go:build !unix

package repl

import "github.com/peterh/liner"

// A keyboard does nothing where liner reads the console's events, and not bytes.
// A paste is then the same as typing.
type keyboard struct{}

func attachKeyboard(*liner.State) *keyboard { return &keyboard{} }

func (*keyboard) markPastes(bool) {}
func (*keyboard) settle()         {}
func (*keyboard) waiting() bool   { return false }
func (*keyboard) discard()        {}

func (*keyboard) unfold(line string) string { return line }
