package main

import (
	"os"
	"syscall"

	"golang.org/x/sys/windows"
)

// backgroundAttributes lets a process outlive the console.
func backgroundAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP | windows.CREATE_NO_WINDOW}
}

func interrupt(process *os.Process) error { return process.Kill() }
