//go:build linux

package process

import (
	"bufio"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// A session is a script that a test started, as a killed run would have left it.
type session struct {
	leader   *exec.Cmd
	identity string
	watched  info // This is the process whose pid the script printed.
}

// sleeper prints its pid, and sleeps.
const sleeper = `sh -c 'echo $$; exec sleep 600'`

func startSession(t *testing.T, script, mark string) session {
	t.Helper()
	leader := exec.Command("sh", "-c", script)
	leader.Env = append(os.Environ(), MarkVariable+"="+mark)
	leader.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	stdout, err := leader.StdoutPipe()
	must(t, err)
	must(t, leader.Start())
	s := session{leader: leader}
	s.identity, err = identify(leader.Process.Pid)
	must(t, err)
	line, err := bufio.NewReader(stdout).ReadString('\n')
	must(t, err)
	pid, err := strconv.Atoi(strings.TrimSpace(line))
	must(t, err)
	s.watched, err = inspect(pid)
	must(t, err)
	t.Cleanup(func() {
		if s.runs() {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
		_ = leader.Process.Kill()
		_ = leader.Wait()
	})
	return s
}

func (s session) runs() bool {
	now, err := inspect(s.watched.pid)
	return err == nil && !now.dead && now.started == s.watched.started
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func only(mark string) func(string) bool { return func(found string) bool { return found == mark } }

func TestLeftoversAreFoundByTheirMark(t *testing.T) {
	for _, script := range []string{
		sleeper, "env -i " + sleeper + " & wait", "setsid env -i " + sleeper + " & wait", "setsid " + sleeper + " &",
		"trap '' TERM; " + sleeper, "echo $$; kill -STOP $$",
	} {
		mark := rand.Text()
		left := startSession(t, script, mark)
		finished := startSession(t, sleeper, mark+"-finished")
		must(t, endLeftovers(only(mark), nil, 50*time.Millisecond))
		if left.runs() || !finished.runs() {
			t.Errorf("%s: it runs: %t; a finished task's server runs: %t", script, left.runs(), finished.runs())
		}
	}
}

func TestLeftoversAreFoundByTheirSession(t *testing.T) {
	led := startSession(t, "exec env -i "+sleeper, "")
	orphan := startSession(t, "env -i "+sleeper+" &", "")
	must(t, orphan.leader.Wait())
	must(t, EndLeftovers(only(rand.Text()), []string{led.identity, orphan.identity}))
	if led.runs() || orphan.runs() {
		t.Errorf("with its leader it runs: %t; without: %t", led.runs(), orphan.runs())
	}
}

func TestLeftoversGetTermFirst(t *testing.T) {
	tidied := t.TempDir() + "/tidied"
	s := startSession(t, "trap 'sleep 0.1; touch "+tidied+"; exit' TERM; "+sleeper+" & wait", "")
	must(t, EndLeftovers(only(rand.Text()), []string{s.identity}))
	_, err := os.Stat(tidied)
	must(t, err)
}

func TestAReusedNumberIsAStranger(t *testing.T) {
	boot, err := bootID()
	must(t, err)
	led := startSession(t, "exec "+sleeper, "")
	pid := led.watched.pid
	identities := []string{
		fmt.Sprintf(identityFormat, pid, led.watched.started-1, sessionSerial(pid), boot),
		fmt.Sprintf(identityFormat, pid, led.watched.started, sessionSerial(pid), "an earlier boot"),
		"", "0", strconv.Itoa(pid),
	}
	orphan := startSession(t, sleeper+" &", "")
	must(t, orphan.leader.Wait())
	identities = append(identities, fmt.Sprintf(identityFormat, orphan.watched.session, 1, "/autogroup-0", boot))
	must(t, EndLeftovers(only(rand.Text()), identities))
	if !led.runs() || !orphan.runs() {
		t.Errorf("with its leader it runs: %t; without: %t", led.runs(), orphan.runs())
	}
}

func TestAStrangersSessionLosesOnlyItsMarkedProcess(t *testing.T) {
	mark := rand.Text()
	s := startSession(t, MarkVariable+"="+mark+" "+sleeper+" & exec sleep 600", "")
	must(t, EndLeftovers(only(mark), nil))
	leader, err := inspect(s.leader.Process.Pid)
	if s.runs() || err != nil || leader.dead {
		t.Errorf("the marked process runs: %t; the leader is %+v, %v", s.runs(), leader, err)
	}
}

func TestTheCallersSessionIsSpared(t *testing.T) {
	mark := rand.Text()
	child := exec.Command("sleep", "600")
	child.Env = []string{MarkVariable + "=" + mark}
	must(t, child.Start())
	defer func() {
		_ = child.Process.Kill()
		_ = child.Wait()
	}()
	must(t, EndLeftovers(only(mark), nil))
	if p, err := inspect(child.Process.Pid); err != nil || p.dead {
		t.Errorf("got %+v, %v", p, err)
	}
}
