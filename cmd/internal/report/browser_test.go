//go:build unix

package report

import (
	"bufio"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// A browser is one tab of Chromium, driven through its debugging pipe.
type browser struct {
	t        *testing.T
	commands *os.File
	replies  *bufio.Reader
	lastID   int
	session  string
	loaded   bool
}

func startBrowser(t *testing.T) *browser {
	path, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("CI") != "" {
		t.Fatal("chromium is not on PATH, and CI is set: install it, as .ci/run does")
	}
	if err != nil {
		t.Skip("chromium is not on PATH")
	}
	profile, err := os.MkdirTemp("", "chromium") // its helpers may still write when t.TempDir would be removed
	must(t, err)
	command := exec.Command(path, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--remote-debugging-pipe", "--user-data-dir="+profile)
	if os.Geteuid() == 0 {
		command.Args = append(command.Args, "--no-sandbox")
	}
	itReads, commands, err := os.Pipe()
	must(t, err)
	replies, itWrites, err := os.Pipe()
	must(t, err)
	command.ExtraFiles = []*os.File{itReads, itWrites}
	must(t, command.Start())
	itReads.Close()
	itWrites.Close()
	t.Cleanup(func() {
		commands.Close() // which makes it exit
		defer time.AfterFunc(10*time.Second, func() { _ = command.Process.Kill() }).Stop()
		_ = command.Wait()
		replies.Close()
		_ = os.RemoveAll(profile)
	})
	must(t, replies.SetReadDeadline(time.Now().Add(5*time.Minute)))

	b := &browser{t: t, commands: commands, replies: bufio.NewReader(replies)}
	var tab struct{ TargetID, SessionID string }
	b.call("Target.createTarget", params{"url": "about:blank"}, &tab)
	b.call("Target.attachToTarget", params{"targetId": tab.TargetID, "flatten": true}, &tab)
	b.session = tab.SessionID
	for _, domain := range []string{"Page", "Runtime", "Log"} {
		b.call(domain+".enable", nil, nil)
	}
	return b
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type params map[string]any

type message struct {
	ID      int             `json:"id"`
	Session string          `json:"sessionId,omitempty"`
	Method  string          `json:"method"`
	Params  any             `json:"params,omitempty"`
	Result  json.RawMessage `json:"result,omitempty"`
	Error   any             `json:"error,omitempty"`
}

// next reads a message. Whatever a page throws or has refused fails the test.
func (b *browser) next() (m message) {
	text, err := b.replies.ReadBytes(0)
	must(b.t, err)
	must(b.t, json.Unmarshal(text[:len(text)-1], &m))
	if m.Error != nil || m.Method == "Runtime.exceptionThrown" || m.Method == "Log.entryAdded" {
		b.t.Fatalf("the browser says %s", text)
	}
	b.loaded = b.loaded || m.Method == "Page.loadEventFired"
	return m
}

func (b *browser) call(method string, with params, result any) {
	b.lastID++
	if with == nil {
		with = params{}
	}
	text, err := json.Marshal(message{ID: b.lastID, Session: b.session, Method: method, Params: with})
	must(b.t, err)
	_, err = b.commands.Write(append(text, 0))
	must(b.t, err)
	reply := b.next()
	for reply.ID != b.lastID {
		reply = b.next()
	}
	if result != nil {
		must(b.t, json.Unmarshal(reply.Result, result))
	}
}

func (b *browser) open(page []byte) {
	file := filepath.Join(b.t.TempDir(), "run.html")
	must(b.t, os.WriteFile(file, page, 0o600))
	b.call("Page.navigate", params{"url": "file://" + file}, nil)
	for b.loaded = false; !b.loaded; {
		b.next()
	}
}

// expect checks the text that script comes to. In it, $ finds an element, and
// texts gives the text of all that match.
func (b *browser) expect(script, want string) {
	b.t.Helper()
	const helpers = `const $ = s => document.querySelector(s), texts = s => [...document.querySelectorAll(s)].map(e => e.textContent).join("|");`
	var reply struct {
		Result struct{ Value, Description string }
	}
	b.call("Runtime.evaluate", params{"expression": "(async () => {" + helpers + "return String(await (" + script + "))})()", "awaitPromise": true}, &reply)
	if reply.Result.Value != want {
		b.t.Errorf("%s\ngave %.500q %s\nwant %.500q", script, reply.Result.Value, reply.Result.Description, want)
	}
}
