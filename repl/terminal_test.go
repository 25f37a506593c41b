//go:build unix

package repl

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"reflect"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/peterh/liner"
)

func TestLinerStillHasThePrivateFields(t *testing.T) {
	if !linerHasKnownFields() {
		t.Error("this version of liner has changed a field that liner_fields.go uses, so there is no line editing")
	}
	if linerHasField[int32](widthField) || linerHasField[int]("missing") {
		t.Error("a field of another type, or a missing one, passed the check")
	}
}

// hostPrompt is a host that ends its prompt amid a read, and goes on running.
func hostPrompt() {
	before, _ := liner.TerminalMode()
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGUSR1)
	defer stop()
	_ = Run(ctx, Config{In: os.Stdin, Out: os.Stdout})
	next := make(chan os.Signal, 1)
	signal.Notify(next, syscall.SIGUSR2)
	fmt.Println("returned")
	<-next
	time.Sleep(200 * time.Millisecond) // the abandoned read has echoed its line, and is ending
	after, _ := liner.TerminalMode()
	fmt.Printf("restored: %t.\n", reflect.DeepEqual(before, after))
}

func TestAbandonedReadLeavesTheTerminalAsItWas(t *testing.T) {
	if os.Getenv("REPL_TEST_HOST") != "" {
		hostPrompt()
		return
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	host := exec.CommandContext(ctx, os.Args[0], "-test.run=^"+t.Name()+"$")
	host.Env = append(os.Environ(), "REPL_TEST_HOST=1", "TERM=xterm")
	terminal, err := pty.StartWithSize(host, &pty.Winsize{Rows: 40, Cols: 80})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { cancel(); terminal.Close(); _ = host.Wait() }()
	output := bufio.NewReader(terminal)
	expect := func(text string) {
		t.Helper()
		for seen := ""; !strings.HasSuffix(seen, text); {
			c, err := output.ReadByte()
			seen += string(c)
			if err != nil {
				t.Fatalf("no %q in %q", text, seen)
			}
		}
	}
	expect(">>> ")
	fmt.Fprint(terminal, "z")
	expect(">>> z")
	_ = host.Process.Signal(syscall.SIGUSR1)
	expect("returned")
	fmt.Fprint(terminal, "y\n")
	expect(">>> zy")
	_ = host.Process.Signal(syscall.SIGUSR2)
	expect("restored: true.")
}
