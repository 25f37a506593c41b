//go:build unix

package process

import (
	"os"
	"slices"
	"syscall"
)

// A family is the session that a program leads, and those that it has made. A session
// gives it a process group to signal, and no terminal: a program that would
// prompt fails at once, where a mere group would be suspended for ever.
type family struct{ sessions []int }

func (f *family) start(path string, argv []string, attr *os.ProcAttr) (*os.Process, error) {
	attr.Sys = &syscall.SysProcAttr{Setsid: true}
	child, err := os.StartProcess(path, argv, attr)
	if err == nil {
		f.sessions = append(f.sessions, child.Pid)
	}
	return child, err
}

func exists(group int) bool { return syscall.Kill(-group, 0) == nil }

func (f *family) signal(signals ...syscall.Signal) {
	for _, group := range f.liveGroups() {
		for _, signal := range signals {
			_ = syscall.Kill(-group, signal) // It may have just ended.
		}
	}
}

// signalledGroups returns the sessions' own groups that can still be signalled.
func (f *family) signalledGroups() []int {
	return slices.DeleteFunc(slices.Clone(f.sessions), func(id int) bool { return !exists(id) })
}

func (f *family) terminate()  { f.signal(syscall.SIGTERM, syscall.SIGCONT) }
func (f *family) kill()       { f.signal(syscall.SIGKILL) }
func (f *family) alive() bool { return len(f.liveGroups()) > 0 }
func (f *family) release()    { f.sessions = nil }
