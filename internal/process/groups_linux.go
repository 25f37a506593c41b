package process

import (
	"bytes"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// liveGroups returns the groups of the family's running processes. Unlike a
// signal, /proc tells the dead that nobody has reaped from the living, and shows
// descendants that made a group or a session of their own; the family adopts those.
func (f *family) liveGroups() []int {
	if len(f.sessions) == 0 {
		return nil
	}
	sessionOf := allSessions()
	if len(sessionOf) == 0 {
		return f.signalledGroups()
	}
	var groups []int
	for i := 0; i < len(f.sessions); i++ {
		for pid, session := range sessionOf {
			if session != f.sessions[i] {
				continue
			}
			if group, err := unix.Getpgid(pid); err == nil && !slices.Contains(groups, group) && running(pid) {
				groups = append(groups, group)
			}
			for _, child := range children(pid) {
				if own, known := sessionOf[child]; known && !slices.Contains(f.sessions, own) {
					f.sessions = append(f.sessions, own)
				}
			}
		}
	}
	return groups
}

// allSessions maps every process to its session.
func allSessions() map[int]int {
	dir, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(-1)
	sessionOf := make(map[int]int, len(names))
	for _, pid := range numbers(names) {
		if session, err := unix.Getsid(pid); err == nil {
			sessionOf[pid] = session
		}
	}
	return sessionOf
}

func running(pid int) bool {
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	afterName := stat[bytes.LastIndexByte(stat, ')')+1:]
	return len(afterName) > 1 && afterName[1] != 'Z' && afterName[1] != 'X'
}

func children(pid int) (pids []int) {
	tasks := "/proc/" + strconv.Itoa(pid) + "/task/"
	threads, _ := os.ReadDir(tasks)
	for _, thread := range threads {
		list, _ := os.ReadFile(tasks + thread.Name() + "/children")
		pids = append(pids, numbers(strings.Fields(string(list)))...)
	}
	return pids
}

func numbers(words []string) (found []int) {
	for _, word := range words {
		if n, err := strconv.Atoi(word); err == nil {
			found = append(found, n)
		}
	}
	return found
}
