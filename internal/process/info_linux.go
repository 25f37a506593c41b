package process

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
)

// allProcesses lists the processes that this user can see.
func allProcesses() ([]info, error) {
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return nil, err
	}
	var all []info
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		p, err := inspect(pid)
		switch {
		case err == nil:
			all = append(all, p)
		case !isGone(err) && !errors.Is(err, fs.ErrPermission):
			return nil, err
		}
	}
	return all, nil
}

func isGone(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESRCH) }

// inspect reads /proc/PID/stat, whose fields proc_pid_stat(5) numbers from 1.
func inspect(pid int) (info, error) {
	const state, parent, group, session, threads, started = 3, 4, 5, 6, 20, 22
	line, err := readShort(pid, "stat")
	if err != nil {
		return info{}, err
	}
	// The second field is the program's name in parentheses, and may hold any text.
	fields := strings.Fields(line[strings.LastIndexByte(line, ')')+1:])
	if len(fields) <= started-state {
		return info{}, fmt.Errorf("cannot read the state of process %d: %w", pid, syscall.ESRCH)
	}
	number := func(field int) int {
		n, _ := strconv.Atoi(fields[field-state])
		return n
	}
	p := info{pid: pid, parent: number(parent), group: number(group), session: number(session)}
	p.threads = number(threads)
	p.started, err = strconv.ParseUint(fields[started-state], 10, 64)
	// A process whose first thread has ended shows as a zombie while the others run.
	p.dead = strings.ContainsAny(fields[0], "ZX") && p.threads <= 1
	return p, err
}

// readShort reads a one-line file about a process. It is on the path of every
// command, so it spares the system calls that an os.File would add.
func readShort(pid int, name string) (string, error) {
	file, err := syscall.Open("/proc/"+strconv.Itoa(pid)+"/"+name, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return "", err
	}
	defer syscall.Close(file)
	var buf [1024]byte
	n, err := syscall.Read(file, buf[:])
	if err != nil {
		return "", err
	}
	return string(buf[:n]), nil
}

// sessionSerial returns the name of the scheduler's autogroup, which is new for
// each session and is not reused. It is "" on a kernel that has no autogroups.
func sessionSerial(pid int) string {
	line, _ := readShort(pid, "autogroup")
	name, _, _ := strings.Cut(line, " ")
	return name
}

var knownBootID atomic.Pointer[string]

// bootID names this boot, and the namespace in which pids have their meaning.
func bootID() (string, error) {
	if id := knownBootID.Load(); id != nil {
		return *id, nil
	}
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return "", err
	}
	namespace, err := os.Readlink("/proc/self/ns/pid")
	if err != nil {
		return "", err
	}
	id := string(bytes.TrimSpace(boot)) + "/" + namespace
	knownBootID.Store(&id)
	return id, nil
}

func isOwn(pid int) bool {
	var folder syscall.Stat_t
	return syscall.Stat("/proc/"+strconv.Itoa(pid), &folder) == nil && int(folder.Uid) == os.Geteuid()
}

// environmentOf returns the environment that a process of this user started with.
func environmentOf(pid int) []string {
	if !isOwn(pid) {
		return nil
	}
	pairs, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/environ") // It may have just ended.
	return strings.Split(string(pairs), "\x00")
}

// processesInUse counts this user's threads, each of which counts against the limit on processes.
func processesInUse() int {
	all, _ := allProcesses() // Without a count, a shortage is still waited out.
	count := 0
	for _, p := range all {
		if isOwn(p.pid) {
			count += p.threads
		}
	}
	return count
}

// spareInControlGroup returns what the limits of a container or a service leave, under cgroup v2.
func spareInControlGroup() int {
	groups, _ := os.ReadFile("/proc/self/cgroup")
	_, group, _ := strings.Cut(string(groups), "0::")
	spare := unlimited
	for group = path.Join("/", strings.TrimSpace(group)); ; group = path.Dir(group) {
		limit, err := readNumber("/sys/fs/cgroup" + group + "/pids.max")
		if err == nil {
			current, _ := readNumber("/sys/fs/cgroup" + group + "/pids.current")
			spare = min(spare, limit-current)
		}
		if group == "/" {
			return spare
		}
	}
}

func readNumber(file string) (int, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(strings.TrimSpace(string(text)))
}
