//go:build unix

package process

import (
	"errors"
	"os"
	"syscall"
	"testing"
	"time"
)

func TestStopKillsWhatIgnoresTerm(t *testing.T) {
	for name, stop := range map[string]func(*Group){
		"after the grace period": func(g *Group) { g.stop(20*time.Millisecond, nil) },
		"when hurried": func(g *Group) {
			hurry := make(chan struct{})
			close(hurry)
			g.stop(time.Hour, hurry)
		},
	} {
		ready, stdout, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		var g Group
		go func() {
			_, _ = ready.Read(make([]byte, 1))
			stop(&g)
		}()
		argv := []string{"sh", "-c", "trap '' TERM; echo; sleep 600"}
		code, err := g.Run("/bin/sh", argv, &os.ProcAttr{Files: []*os.File{nil, stdout}})
		if code != 128+int(syscall.SIGKILL) {
			t.Errorf("%s: got the exit code %d, %v", name, code, err)
		}
		if _, err := g.Run("/bin/sh", argv, new(os.ProcAttr)); !errors.Is(err, ErrStopped) {
			t.Errorf("%s: a later program got %v", name, err)
		}
		ready.Close()
		stdout.Close()
	}
}
