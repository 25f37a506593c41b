//go:build unix

package tty

import (
	"os"

	"golang.org/x/sys/unix"
)

// enableEscapes has nothing to do: a Unix terminal understands escape sequences.
func enableEscapes(*os.File) bool { return true }

// inBackground reports whether another job has the terminal.
func inBackground(terminal *os.File) bool {
	foreground, err := unix.IoctlGetInt(int(terminal.Fd()), unix.TIOCGPGRP)
	own, _ := unix.Getpgid(0)
	return err == nil && foreground != own
}
