package isolate

import "syscall"

// apartFromTerminal keeps Ctrl-C from a child, whose parent decides what follows.
func apartFromTerminal() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

// closeInherited has nothing to do: Go passes a child only the handles that it lists.
func closeInherited() {}
