//go:build linux || darwin

package process

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// An info is what the system tells about one process.
type info struct {
	pid, parent, group, session int
	// started is the time of its start, in the system's own unit.
	started uint64
	threads int
	// dead says that it has ended, and that its parent has not collected it yet.
	dead bool
}

// identityFormat holds a leader's pid and start, its session's serial number, and the boot.
const identityFormat = "%d %d %q %q"

// identify returns the text by which [EndLeftovers] knows the session that a
// child leads. The child must not have been waited for.
func identify(pid int) (string, error) {
	leader, err := inspect(pid)
	if err != nil {
		return "", err
	}
	boot, err := bootID()
	if err != nil {
		return "", err
	}
	return fmt.Sprintf(identityFormat, pid, leader.started, sessionSerial(pid), boot), nil
}

// EndLeftovers ends what the commands of a killed run left running. That is
// each of this user's processes whose [MarkVariable] unfinished accepts, each
// session whose identity is in started, and all that those have started. They
// get TERM, and KILL after 5 s. The caller's own session is never touched.
//
// The error names the processes that survive, such as those of another user.
func EndLeftovers(unfinished func(mark string) bool, started []string) error {
	return endLeftovers(unfinished, started, grace)
}

// HasLeftovers reports whether [EndLeftovers] would find a process to end.
func HasLeftovers(unfinished func(mark string) bool, started []string) (bool, error) {
	s, err := newSweep(unfinished, started)
	return s != nil, err
}

// newSweep returns nil if nothing is left.
func newSweep(unfinished func(mark string) bool, started []string) (*sweep, error) {
	all, err := allProcesses()
	if err != nil {
		return nil, fmt.Errorf("cannot look for leftover processes: %w", err)
	}
	s := &sweep{unfinished: unfinished}
	s.sessions, err = startedSessions(started, all)
	if err != nil {
		return nil, fmt.Errorf("cannot look for leftover processes: %w", err)
	}
	s.find(all)
	// A process that is in the midst of exec shows no environment, so look twice.
	time.Sleep(10 * time.Millisecond)
	if !s.anyLeft() {
		return nil, nil
	}
	return s, nil
}

func endLeftovers(unfinished func(mark string) bool, started []string, grace time.Duration) error {
	s, err := newSweep(unfinished, started)
	if s == nil {
		return err
	}
	s.signal(syscall.SIGTERM)
	s.signal(syscall.SIGCONT)
	if await(s.anyLeft, grace, nil) {
		return nil
	}
	killAndLook := func() bool {
		s.signal(syscall.SIGKILL)
		return s.anyLeft()
	}
	if await(killAndLook, killWait, nil) {
		return nil
	}
	if s.err != nil {
		return fmt.Errorf("cannot look for leftover processes: %w", s.err)
	}
	return survivorsError(s.found)
}

func survivorsError(survivors []info) error {
	pids := make([]string, len(survivors))
	for i, p := range survivors {
		pids[i] = strconv.Itoa(p.pid)
	}
	return fmt.Errorf("an unfinished command left processes that cannot be ended: %s", strings.Join(pids, ", "))
}

// startedSessions returns the sessions that the identities name, and that still exist.
func startedSessions(identities []string, all []info) (map[int]bool, error) {
	thisBoot, err := bootID()
	if err != nil {
		return nil, err
	}
	sessions := map[int]bool{}
	for _, identity := range identities {
		var leader info
		var serial, boot string
		_, err := fmt.Sscanf(identity, identityFormat, &leader.pid, &leader.started, &serial, &boot)
		if err != nil || boot != thisBoot {
			continue // Another system recorded it, or this one before a restart.
		}
		if isSameSession(leader, serial, all) {
			sessions[leader.pid] = true
		}
	}
	return sessions, nil
}

// isSameSession reports whether the session that has the leader's number is the
// one that it began. The number is free for reuse once a session is empty.
func isSameSession(leader info, serial string, all []info) bool {
	if at := slices.IndexFunc(all, func(p info) bool { return p.pid == leader.pid }); at >= 0 {
		return all[at].started == leader.started
	}
	return slices.ContainsFunc(all, func(p info) bool {
		return p.session == leader.pid && p.started >= leader.started && sessionSerial(p.pid) == serial
	})
}

// A sweep follows the leftover processes while they are ended.
type sweep struct {
	unfinished func(mark string) bool
	sessions   map[int]bool // These are ended whole.
	found      []info       // These were alive at the latest look, oldest first.
	err        error        // This is why the latest look failed.
}

// anyLeft looks again, and reports whether a leftover process may still run.
func (s *sweep) anyLeft() bool {
	all, err := allProcesses()
	s.err = err
	if err != nil {
		return true
	}
	s.find(all)
	return len(s.found) > 0
}

// find picks the leftovers from all processes.
func (s *sweep) find(all []info) {
	ownSession := sessionOf(os.Getpid())
	all = slices.DeleteFunc(all, func(p info) bool { return p.dead || p.session == ownSession })
	slices.SortFunc(all, func(a, b info) int {
		return cmp.Or(cmp.Compare(a.started, b.started), cmp.Compare(a.pid, b.pid))
	})

	left := map[int]bool{}
	alive := map[int]bool{}
	for _, p := range all {
		alive[p.pid] = true
		left[p.pid] = s.isMarked(p.pid)
	}
	for grew := true; grew; {
		grew = false
		for _, p := range all {
			if !left[p.pid] && (s.sessions[p.session] || left[p.parent]) {
				left[p.pid] = true
				grew = true
			}
			// A session whose leader is a stranger, such as a login shell, is not ended whole.
			strangerLeads := alive[p.session] && !left[p.session]
			if left[p.pid] && !s.sessions[p.session] && !strangerLeads && p.session > 1 {
				s.sessions[p.session] = true
				grew = true
			}
		}
	}

	s.found = slices.DeleteFunc(all, func(p info) bool { return !left[p.pid] })
	// An empty session is forgotten, because a stranger may get its number.
	stillUsed := map[int]bool{}
	for _, p := range s.found {
		stillUsed[p.session] = s.sessions[p.session]
	}
	s.sessions = stillUsed
}

func (s *sweep) isMarked(pid int) bool {
	for _, pair := range environmentOf(pid) {
		if mark, ok := strings.CutPrefix(pair, MarkVariable+"="); ok {
			return mark != "" && s.unfinished(mark)
		}
	}
	return false
}

// signal sends a signal once to each process that was found. It goes to whole
// groups where it can, so that no shell sees its child end and starts the next.
func (s *sweep) signal(signal syscall.Signal) {
	sent := map[int]bool{}
	for _, p := range s.found {
		target := p.pid
		if s.sessions[p.session] && p.group > 1 {
			target = -p.group
		}
		if !sent[target] {
			sent[target] = true
			_ = syscall.Kill(target, signal) // The next look shows whether it worked.
		}
	}
}

// sessionOf returns the session of a process, or -1 if there is no such process.
func sessionOf(pid int) int {
	session, err := unix.Getsid(pid)
	if err != nil {
		return -1
	}
	return session
}
