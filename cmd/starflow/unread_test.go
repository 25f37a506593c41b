//go:build unix

package main

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func TestAReaderThatLeavesDoesNotKillTheRun(t *testing.T) {
	const declared = `
def talk(ctx):
    print("hello")
    log.warn("hello")
    time.sleep(int(env.get("NAP")))

main = workflow(talk, cleanup = lambda ctx: fs.append("log", ctx.variables["status"]))
`
	const started = declared + "main.start()\n"
	for _, c := range []struct {
		name, src string
		repl      bool
		stderr    bool // is what has no reader
		code      int
		status    string
	}{
		{name: "declared", src: declared, code: 141, status: "cancelled"},
		{name: "started", src: started, code: 141, status: "cancelled"},
		{name: "repl", src: started, repl: true, code: 141, status: "cancelled"},
		{name: "stderr", src: declared, stderr: true, status: "completed"},
	} {
		t.Run(c.name, func(t *testing.T) {
			command := runScript(t, c.src)
			s := &site{t, command.Dir}
			if c.repl {
				command = s.command("repl")
				command.Stdin = strings.NewReader(c.src)
			}
			reader, writer, err := os.Pipe()
			if err != nil {
				t.Fatal(err)
			}
			defer writer.Close()
			reader.Close()
			if c.stderr {
				command.Stderr = writer
				command.Env = append(command.Environ(), "NAP=0")
			} else {
				command.Stdout = writer
				command.Env = append(command.Environ(), "NAP=60")
			}
			err = command.Run()
			if code := command.ProcessState.ExitCode(); code != c.code || !slices.Equal(s.logged(), []string{c.status}) {
				t.Errorf("exit %d (%v), and cleanup saw %q; want %d and %s", code, err, s.logged(), c.code, c.status)
			}
		})
	}
}
