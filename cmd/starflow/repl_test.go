//go:build unix

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
)

// A prompt is the CLI on a pseudo-terminal.
type prompt struct {
	*testing.T
	process  *exec.Cmd
	terminal *os.File
	output   chan string
	unread   string
}

const (
	ctrlC   = "\x03"
	ctrlD   = "\x04"
	upArrow = "\x1b[A"
	// asking is what the prompt writes once the terminal is set for keys.
	asking = "\x1b[?2004h"
)

func openPrompt(t *testing.T, folder, term string, args ...string) *prompt {
	t.Helper()
	p := &prompt{T: t, process: starflowIn(folder, args...), output: make(chan string, 1000)}
	p.process.Env = append(p.process.Env, "TERM="+term, "NO_COLOR=1", "TOKEN=hunter2hunter2")
	var err error
	p.terminal, err = pty.StartWithSize(p.process, &pty.Winsize{Rows: 40, Cols: 80})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = p.process.Process.Kill()
		p.terminal.Close()
	})
	go func() {
		defer close(p.output)
		for room := make([]byte, 64<<10); ; {
			n, err := p.terminal.Read(room)
			p.output <- strings.ReplaceAll(string(room[:n]), "\r\n", "\n")
			if err != nil {
				return
			}
		}
	}()
	p.expect(">>> ")
	return p
}

func (p *prompt) send(keys string) {
	p.Helper()
	if _, err := p.terminal.WriteString(keys); err != nil {
		p.Fatal(err)
	}
}

// expect waits for each text in turn, and returns all that came up to the last.
func (p *prompt) expect(texts ...string) (seen string) {
	p.Helper()
	for _, text := range texts {
		for !strings.Contains(p.unread, text) {
			select {
			case more, open := <-p.output:
				p.unread += more
				if !open {
					p.Fatalf("it ended before %q:\n%s", text, p.unread)
				}
			case <-time.After(time.Minute):
				p.Fatalf("no %q in:\n%q", text, p.unread)
			}
		}
		before, after, _ := strings.Cut(p.unread, text)
		seen = seen + before + text
		p.unread = after
	}
	return seen
}

// enter sends keys, and waits for the texts and then for the next entry's prompt.
func (p *prompt) enter(keys string, texts ...string) string {
	p.Helper()
	p.send(keys)
	return p.expect(append(texts, asking+">>> ")...)
}

// cancelLine presses Ctrl-C once keys have been echoed, and so once it is a key and no signal.
func (p *prompt) cancelLine(keys, echo string) {
	p.Helper()
	p.send(keys)
	p.expect(echo)
	p.enter(ctrlC, "^C")
}

// leave presses Ctrl-D. A data race would show as the exit code.
func (p *prompt) leave() {
	p.Helper()
	p.send(ctrlD)
	p.exits(0)
}

func (p *prompt) exits(code int) {
	p.Helper()
	for more := range p.output {
		p.unread += more
	}
	_ = p.process.Wait()
	if p.process.ProcessState.ExitCode() != code {
		p.Errorf("%s, want exit code %d:\n%s", p.process.ProcessState, code, p.unread)
	}
}

func TestPromptTakesPastes(t *testing.T) {
	t.Parallel()
	const block = "value_of_it = 0\ndef f(value):\n\ttext = \"a\tb\"\n\n\tif value:\n\t\ttext += \"\"\"\n\tc\"\"\"\n\treturn value\tand text\t# why\n\n" +
		"got = [\n\tf(1),\n]\nrepr(got) + str(f(0))\n"
	for name, paste := range map[string]string{
		"marked":      "\x1b[200~" + strings.ReplaceAll(block, "\n", "\r") + "\x1b[201~",
		"plain":       strings.ReplaceAll(block, "\n", "\r"),
		"marked CRLF": "\x1b[200~" + strings.ReplaceAll(block, "\n", "\r\n") + "\x1b[201~",
		"long":        "\x1b[200~" + strings.Repeat("x = '"+strings.Repeat("-", 60)+"'\r", 100) + block + "\x1b[201~",
	} {
		t.Run(name, func(t *testing.T) {
			p := openPrompt(t, t.TempDir(), "xterm", "repl")
			if seen := p.enter(paste, `"[\"a\\tb\\n\\tc\"]0"`); strings.Contains(seen, "error") {
				t.Error(seen)
			}
			p.leave()
		})
	}
}

func TestPromptFoldsLongPastedLines(t *testing.T) {
	t.Parallel()
	p := openPrompt(t, t.TempDir(), "xterm", "repl")
	long := "\x1b[200~'" + strings.Repeat("é\t", 10_000) + "'\x1b[201~"
	if seen := p.enter("len("+long+" + "+long+") + 1\r", "60001"); len(seen) > 10_000 {
		t.Errorf("it drew %d bytes", len(seen))
	}
	p.leave()
}

func TestPromptCompletes(t *testing.T) {
	t.Parallel()
	p := openPrompt(t, t.TempDir(), "xterm") // with no command
	for _, line := range []string{"def shout(ctx):\r", "\treturn ctx.inp\t.upper() + str(ctx.variables['item'])\r"} {
		p.send(line)
		p.expect(asking + "... ")
	}
	p.enter("\r")
	p.enter("flow = workf\t([loop(sho\t, ov\t[7])])\r")
	p.enter("flow.sta\t('hi')\r", "completed: 1 task", `output: "HI7"`)
	p.send("json.\t\t")
	p.expect("decode", "encode_indent")
	p.enter(ctrlC, "^C")
	p.leave()
}

func TestPromptOutlivesCtrlC(t *testing.T) {
	t.Parallel()
	p := openPrompt(t, t.TempDir(), "xterm", "repl")
	p.enter("begun = []\r")
	p.enter("def wait(ctx):\r  begun.append(1)\r  if len(begun) % 8 == 0: print('all', 'begun')\r  time.sleep(600)\r\r", "600")
	p.enter("flow = parallel([wait] * 8 + [task(run = 'sleep 600')])\r")
	for range 2 {
		p.send("flow.start()\r")
		p.expect("all begun")
		p.enter(ctrlC, "cancelled: ")
		p.enter("_['status'].upper()\r", `"CANCELLED"`)
	}
	p.send("if True:\r  print('spin' * 2)\r  while True: pass\r\r")
	p.expect("spinspin")
	p.enter(ctrlC, "cancelled\n")
	p.cancelLine("begun = 'lost", "lost")
	p.send("for x in range(3):\r  begun.append(x)\r")
	p.expect("append(x)", asking+"... ")
	p.cancelLine("zz", "zz")
	p.enter("parallel([lambda ctx: len(begun)] * 2).start()\r", `output: "16\n---\n16"`)
	p.leave()
}

func TestPromptKeepsItsHistory(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	p := openPrompt(t, folder, "xterm", "repl")
	p.enter("key = secret('TOKEN')\r")
	p.enter("len('hunter2hunter2') * 100\r", "1400")
	p.enter("\x1b[200~for x in [6]:\r\tprint(x * 111, '↵')\r\r\x1b[201~", "666 ↵")
	p.leave()

	file := filepath.Join(folder, ".state", "history")
	if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the history's file: %v, %v", info, err)
	}
	p = openPrompt(t, folder, "xterm", "repl")
	p.send(upArrow + "\r")
	p.expect(asking + "... ")
	p.enter("\r", "666 ↵")
	p.enter(":history\r", "2  len('***') * 100\n", "3  for x in [6]:\n      \tprint")
	p.leave()
}

func TestPromptSteps(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	source := `def first(ctx): return "one"
main = workflow([first, task(name = "two", run = "touch two"), task(name = "three", run = "echo {{first_output}} > three"), task(run = "touch four")])`
	if err := os.WriteFile(filepath.Join(folder, "flow.star"), []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
	p := openPrompt(t, folder, "xterm", "repl", "flow.star")
	for _, exchange := range [][2]string{{":step\r", "next: first"}, {"\r", "command: touch two"}, {"s\r", "command: echo one > three"}, {"r\r", "touch four"}} {
		p.send(exchange[0])
		p.expect(exchange[1], "quit? ")
	}
	p.send("zz")
	p.expect("zz")
	p.enter(ctrlC, "cancelled: 4 tasks (1 cancelled, 1 skipped)")
	if made, _ := filepath.Glob(filepath.Join(folder, "[tf][who]*")); len(made) != 1 || filepath.Base(made[0]) != "three" {
		t.Errorf("the commands made %v, want three alone", made)
	}
	p.enter("def first(ctx): return 1\r", "the old first stays in main")
	p.leave()
}

func TestPromptLeavesTheTerminalToAnApproval(t *testing.T) {
	t.Parallel()
	p := openPrompt(t, t.TempDir(), "xterm", "repl")
	p.enter("yes = 'not an answer'\r")
	p.send("r = workflow([approval('Ship?')]).start()\ryes\rr['status'].upper()\r")
	p.expect("Ship?", "Approve? ")
	p.enter("no\r", `"not an answer"`, `"FAILED"`)
	p.leave()
}

func TestPromptWithoutEditing(t *testing.T) {
	t.Parallel()
	p := openPrompt(t, t.TempDir(), "dumb", "repl")
	p.send("for x in [3]:\n\tprint(x * 111)\n\n")
	p.expect("333", ">>> ")
	p.send("for x in [4]:\n")
	p.expect("... ")
	p.send(ctrlC)
	p.expect(">>> ")
	p.send("x * 1111\n")
	p.expect("3333")
	p.leave()
}

func TestPromptEndsOnTerm(t *testing.T) {
	t.Parallel()
	p := openPrompt(t, t.TempDir(), "xterm", "repl")
	p.send("workflow([lambda ctx: [print('on' * 2), time.sleep(600)]], cleanup = [lambda ctx: print('off' * 2)]).start()\r")
	p.expect("onon")
	if err := p.process.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	p.expect("offoff")
	p.exits(130)
}

func TestPromptSearchesHistoryBeyondASCII(t *testing.T) {
	t.Parallel()
	const ctrlR = "\x12"
	p := openPrompt(t, t.TempDir(), "xterm", "repl")
	p.enter("len('"+strings.Repeat("語", 40)+"') + 1000\r", "1120")
	p.enter("\x1b[200~if True:\r"+strings.Repeat("\tpass\r", 20)+"\tprint(6 * 111)\r\r\x1b[201~", "666")
	p.enter(ctrlR+"+ 1\r", "1120")
	p.enter(ctrlR+"+ 1\x05\x7f1\r", "1121") // Ctrl-E, Backspace
	p.send(ctrlR + "* 111\r")
	p.expect(asking + "... ")
	p.enter("\r", "666")
	p.leave()
}

func TestPromptEditsInANarrowTerminal(t *testing.T) {
	t.Parallel()
	p := openPrompt(t, t.TempDir(), "xterm", "repl")
	resize := func(columns uint16) {
		if err := pty.Setsize(p.terminal, &pty.Winsize{Rows: 40, Cols: columns}); err != nil {
			t.Fatal(err)
		}
	}
	resize(30)
	p.enter("1\r")
	p.send(":step task(run = 'true')\r")
	p.expect("quit? ")
	p.cancelLine("zz", "zz")
	resize(12)
	p.enter("2\r")
	p.enter("3\r")
	resize(80)
	p.enter("11 * 1\x012\r", "211\n") // Ctrl-A
	p.leave()
}
