package isolate_test

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/starflow-lang/starflow"
)

// ownID is how a script that may read every file learns which process it is in.
const ownID = `int(fs.read("/proc/self/stat").split(" ")[0])`

func childOf(t *testing.T, prog *starflow.Program) (pid int) {
	pid, err := strconv.Atoi(output(t, prog))
	if err != nil || pid == os.Getpid() {
		t.Fatalf("the script ran in process %d: %v", pid, err)
	}
	return pid
}

func isAlive(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

func awaitDeath(t *testing.T, pid int) {
	for patience := time.Now().Add(time.Minute); isAlive(pid); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(patience) {
			_ = syscall.Kill(pid, syscall.SIGKILL)
			t.Fatalf("the child %d lives on", pid)
		}
	}
}

func TestAChildInheritsNothing(t *testing.T) {
	t.Setenv("MADE_UP_PASSWORD", "sesame")
	private := filepath.Join(t.TempDir(), "private")
	fd, err := syscall.Open(private, syscall.O_CREAT|syscall.O_RDWR, 0o600) // not closed on exec
	if err != nil {
		t.Fatal(err)
	}
	defer syscall.Close(fd)
	pid := childOf(t, isolated(t, "main = workflow([lambda ctx: "+ownID+"])", starflow.AllowAllFiles()))
	if env, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid)); err != nil || strings.Contains(string(env), "sesame") || strings.Contains(string(env), "PATH=") {
		t.Errorf("the child's environment is %q, %v", env, err)
	}
	descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	for _, descriptor := range descriptors {
		if target, _ := os.Readlink(descriptor); target == private {
			t.Errorf("the child has %s open", target)
		}
	}
}

func TestAChildThatDiesWhileIdleIsReplaced(t *testing.T) {
	t.Parallel()
	prog := isolated(t, "main = workflow([lambda ctx: "+ownID+"])", starflow.AllowAllFiles())
	first := childOf(t, prog)
	if again := childOf(t, prog); again != first {
		t.Skip("the child was not kept") // as when the machine stalls for seconds
	}
	if err := syscall.Kill(first, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	awaitDeath(t, first)
	second := childOf(t, prog)
	if prog.Close(); second == first || isAlive(second) {
		t.Errorf("after %d came %d, which is alive after Close: %t", first, second, isAlive(second))
	}
}

func TestAChildThatIsKilledFailsItsRun(t *testing.T) {
	t.Parallel()
	result, _ := isolated(t, "main = workflow([lambda ctx: kill("+ownID+")])", starflow.AllowAllFiles(), starflow.Func("kill", func(ctx context.Context, pid int) {
		if pid != os.Getpid() && syscall.Kill(pid, syscall.SIGKILL) == nil {
			<-ctx.Done()
		}
	})).Run(t.Context())
	if result.Status != starflow.Failed || !strings.Contains(result.FailureReason, "process ended (signal: killed)") {
		t.Errorf("got %s: %s", result.Status, result.FailureReason)
	}
}

func TestAChildDiesWithItsParent(t *testing.T) {
	const asParent = "STARFLOW_TEST_AS_PARENT"
	if os.Getenv(asParent) != "" {
		isolated(t, "print("+ownID+")\nmax(range(1 << 50))", starflow.AllowAllFiles(), starflow.Print(func(line string) { fmt.Println(line) }))
	}
	t.Parallel()
	parent := exec.CommandContext(t.Context(), os.Args[0], "-test.run", "^"+t.Name()+"$")
	parent.Env = append(os.Environ(), asParent+"=1")
	out, err := parent.StdoutPipe()
	if err == nil {
		err = parent.Start()
	}
	var pid int
	if err == nil {
		_, err = fmt.Fscanln(bufio.NewReader(out), &pid)
	}
	if err != nil || !isAlive(pid) {
		t.Fatalf("the child %d did not start: %v", pid, err)
	}
	_ = parent.Process.Kill()
	_ = parent.Wait()
	awaitDeath(t, pid)
}
