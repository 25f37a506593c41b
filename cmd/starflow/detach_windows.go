package main

import (
	"os"
	"syscall"

	"golang.org/x/sys/windows"
)

// apart has a process outlive the console.
func apart() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP | windows.CREATE_NO_WINDOW}
}

func interrupt(process *os.Process) error { return process.Kill() }
