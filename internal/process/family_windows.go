package process

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// A family is a job object, which a process passes on to its children. Windows
// has no TERM, so stopping is immediate.
type family struct{ job windows.Handle }

func (f *family) start(path string, argv []string, attr *os.ProcAttr) (*os.Process, error) {
	if ext := strings.ToLower(filepath.Ext(path)); ext == ".bat" || ext == ".cmd" {
		if strings.ContainsAny(strings.Join(argv[1:], ""), "\"%!^&|<>()\r\n") {
			return nil, errors.New(`cmd.exe would interpret an argument of this batch file that holds one of ` +
				`" % ! ^ & | < > ( ) or a line break`)
		}
		argv = append([]string{path}, argv[1:]...)
	}
	var err error
	f.job, err = windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	// If this process is killed, its handle closes, and the command leaves nothing behind.
	if err := f.setLimits(windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE); err != nil {
		return nil, err
	}
	attr.Sys = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP}
	child, err := os.StartProcess(path, argv, attr)
	if err != nil {
		return nil, err
	}
	// This fails only for a process that has already ended.
	_ = child.WithHandle(func(handle uintptr) { _ = windows.AssignProcessToJobObject(f.job, windows.Handle(handle)) })
	return child, nil
}

func (f *family) setLimits(flags uint32) error {
	limits := new(windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION)
	limits.BasicLimitInformation.LimitFlags = flags
	_, err := windows.SetInformationJobObject(f.job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(limits)), uint32(unsafe.Sizeof(*limits)))
	return err
}

func (f *family) terminate()  { f.kill() }
func (f *family) alive() bool { return false }

func (f *family) kill() {
	if f.job != 0 {
		_ = windows.TerminateJobObject(f.job, 1)
	}
}

func (f *family) release() {
	if f.job != 0 {
		_ = f.setLimits(0) // A finished command may leave a server running.
		_ = windows.CloseHandle(f.job)
		f.job = 0
	}
}
