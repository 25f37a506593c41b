//go:build unix

package main

import (
	"os"
	"syscall"
)

// backgroundAttributes lets a process outlive the terminal.
func backgroundAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

func interrupt(process *os.Process) error { return process.Signal(os.Interrupt) }
