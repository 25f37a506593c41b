package process

import (
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// allProcesses lists every process.
func allProcesses() ([]info, error) {
	entries, err := unix.SysctlKinfoProcSlice("kern.proc.all")
	if err != nil {
		return nil, err
	}
	all := make([]info, len(entries))
	for i := range entries {
		all[i] = infoOf(&entries[i])
	}
	return all, nil
}

func inspect(pid int) (info, error) {
	entry, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return info{}, err
	}
	return infoOf(entry), nil
}

func infoOf(entry *unix.KinfoProc) info {
	const zombie = 5 // SZOMB in sys/proc.h
	pid := int(entry.Proc.P_pid)
	return info{
		pid:     pid,
		parent:  int(entry.Eproc.Ppid),
		group:   int(entry.Eproc.Pgid),
		session: sessionOf(pid),
		started: uint64(entry.Proc.P_starttime.Nano()),
		dead:    entry.Proc.P_stat == zombie,
	}
}

// sessionSerial returns "", because macOS numbers a session only by its leader.
func sessionSerial(int) string { return "" }

// bootID names this boot.
func bootID() (string, error) { return unix.Sysctl("kern.bootsessionuuid") }

// environmentOf returns the arguments and the environment that a process of this
// user started with. macOS hides the environment of some of its own programs.
func environmentOf(pid int) []string {
	entry, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil || int(entry.Eproc.Ucred.Uid) != os.Geteuid() {
		return nil
	}
	words, _ := unix.SysctlRaw("kern.procargs2", pid) // It may have just ended.
	return strings.Split(string(words), "\x00")
}

// processesInUse counts this user's processes.
func processesInUse() int {
	// Without a count, a shortage is still waited out.
	entries, _ := unix.SysctlKinfoProcSlice("kern.proc.uid", os.Getuid())
	return len(entries)
}

func spareInControlGroup() int { return unlimited }
