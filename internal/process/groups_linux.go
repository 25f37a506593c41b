package process

import (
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
	sessions := allSessions()
	if len(sessions) == 0 {
		return f.signalledGroups()
	}
	var groups []int
	for i := 0; i < len(f.sessions); i++ {
		for pid, session := range sessions {
			if session != f.sessions[i] {
				continue
			}
			if group, err := unix.Getpgid(pid); err == nil && !slices.Contains(groups, group) && isAlive(pid) {
				groups = append(groups, group)
			}
			for _, child := range children(pid) {
				if own, known := sessions[child]; known && !slices.Contains(f.sessions, own) {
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
	sessions := make(map[int]int, len(names))
	for _, pid := range numbers(names) {
		if session, err := unix.Getsid(pid); err == nil {
			sessions[pid] = session
		}
	}
	return sessions
}

// isAlive reports whether a process has not ended. One that cannot be inspected,
// as for a lack of descriptors, counts as alive.
func isAlive(pid int) bool {
	p, err := inspect(pid)
	return !isGone(err) && !p.dead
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
