//go:build unix

package main

import (
	"os"
	"syscall"
)

// apart has a process outlive the terminal.
func apart() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

func interrupt(process *os.Process) error { return process.Signal(os.Interrupt) }
