//go:build unix

package main

import (
	"bufio"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"
)

const (
	serveToken = "a-token-for-the-tests"
	hookKey    = "a key for the tests"
)

// A served is a process of starflow serve.
type served struct {
	t       *testing.T
	command *exec.Cmd
	base    string
	token   string
	stderr  string // the name of a file
	client  *http.Client
}

// A servedRun has the fields that the tests read of any reply.
type servedRun struct {
	RunID   string `json:"run_id"`
	Status  string
	Output  any
	Error   string
	Problem string
	Choices []struct{ Resume json.RawMessage }
}

func (s *site) write(name, text string) {
	if err := os.WriteFile(filepath.Join(s.folder, name), []byte(text), 0o600); err != nil {
		s.t.Fatal(err)
	}
}

// serve starts a server with a token and a key in its environment. With token "", it makes its own.
func (s *site) serve(token string, args ...string) *served {
	command := s.command(append([]string{"serve", "--listen", "127.0.0.1:0"}, args...)...)
	command.Env = append(command.Env, "STARFLOW_TOKEN="+token, "HOOK_KEY="+hookKey)
	stderr, err := os.CreateTemp(s.folder, "stderr")
	if err != nil {
		s.t.Fatal(err)
	}
	defer stderr.Close()
	command.Stderr = stderr
	stdout, _ := command.StdoutPipe()
	if err := command.Start(); err != nil {
		s.t.Fatal(err)
	}
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 16}, Timeout: time.Minute}
	p := &served{t: s.t, command: command, token: token, stderr: stderr.Name(), client: client}
	s.t.Cleanup(func() { p.stop(syscall.SIGKILL) })
	line, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		s.t.Fatalf("the server printed no URL: %s", p.said())
	}
	p.base = strings.TrimSpace(line)
	return p
}

func (p *served) said() string {
	text, _ := os.ReadFile(p.stderr)
	return string(text)
}

// stop returns the exit code.
func (p *served) stop(signal syscall.Signal) int {
	_ = p.command.Process.Signal(signal) // It may have been stopped before.
	_ = p.command.Wait()
	p.client.CloseIdleConnections()
	return p.command.ProcessState.ExitCode()
}

// try sends a request, which a hook takes as the delivery with the body as its id.
func (p *served) try(line, body string) (servedRun, error) {
	method, path, _ := strings.Cut(line, " ")
	r, _ := http.NewRequest(method, p.base+path, strings.NewReader(body))
	r.Header.Set("Authorization", "Bearer "+p.token)
	mac := hmac.New(sha256.New, []byte(hookKey))
	mac.Write([]byte(body))
	r.Header.Set("X-Hub-Signature-256", fmt.Sprintf("sha256=%x", mac.Sum(nil)))
	var run servedRun
	reply, err := p.client.Do(r)
	if err != nil {
		return run, err
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	if err == nil {
		err = json.Unmarshal(text, &run)
	}
	return run, err
}

func (p *served) call(line, body string) servedRun {
	p.t.Helper()
	run, err := p.try(line, body)
	if err != nil || run.Error != "" {
		p.t.Fatalf("%s: %v %s\n%s", line, err, run.Error, p.said())
	}
	return run
}

func (p *served) await(runID, status string) servedRun {
	p.t.Helper()
	run := p.call("GET /api/runs/"+runID+"?wait=30s", "")
	if run.Status != status {
		p.t.Fatalf("got %+v, want the status %s\n%s", run, status, p.said())
	}
	return run
}

func awaitText(t *testing.T, read func() string, pattern string) string {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if found := regexp.MustCompile(pattern).FindString(read()); found != "" {
			return found
		}
	}
	t.Fatalf("got %q, want %s", read(), pattern)
	return ""
}

func (s *site) log() string { return strings.Join(s.logged(), " ") }

func TestServeTheExamples(t *testing.T) {
	posted := make(chan string, 10)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		posted <- string(body)
	}))
	defer receiver.Close()
	s := newSite(t, "")
	if err := os.CopyFS(filepath.Join(s.folder, "scripts"), os.DirFS("../../scripts")); err != nil {
		t.Fatal(err)
	}
	p := s.serve("", "scripts", "--webhook", receiver.URL, "--allow-host", receiver.Listener.Addr().String())
	_, p.token, _ = strings.Cut(awaitText(t, p.said, `/signin\?token=\S+`), "=")
	p.await(p.call("POST /api/runs", `{"workflow": "orders"}`).RunID, "completed")
	<-posted

	runID := p.call("POST /hooks/restock", `{"tea": 2}`).RunID
	awaitText(t, func() string { return <-posted }, `"workflow":"restock","waiting":.*Running out: coffee, tea`)
	p.token = strings.TrimSpace(string(s.output("token", "add", "ana", "--role", "reviewer")))
	p.call("POST /api/runs/"+runID+"/answers", `{"value": 12}`)
	if got := fmt.Sprint(p.await(runID, "completed").Output); got != "map[coffee:12 tea:12]" {
		t.Errorf("the order is %s", got)
	}

	expectRun(t, s.command("token", "list"), 0, `admin +operator.*\nana +reviewer`)
	expectRun(t, s.command("token", "add", "ana"), 2, "named ana already")
	expectRun(t, s.command("token", "add", "bo", "--role", "root"), 2, "want operator or reviewer")
	expectRun(t, s.command("token", "revoke", "ana"), 0, "revoked ana")
	expectRun(t, s.command("token", "revoke", "ana"), 2, "no such token")
	if refused, _ := p.try("GET /api/runs", ""); !strings.Contains(refused.Error, "want a valid token") {
		t.Errorf("a revoked token got %+v", refused)
	}
}

func TestServeRefusesWhatIsUnsafe(t *testing.T) {
	s := newSite(t, `main = workflow([lambda ctx: 1], triggers = [schedule("0 25 * * *")])`)
	expectRun(t, s.command("serve", "--listen", ":0"), 2, "beyond loopback")
	expectRun(t, s.command("serve", "--listen", "127.0.0.1:0"), 2, "at least 16", "STARFLOW_TOKEN=short")
	expectRun(t, s.command("serve", "--listen", "127.0.0.1:0", "missing"), 2, "cannot serve the folder")
	expectRun(t, s.command("serve", "--tls-key", "key.pem"), 2, "need each other")
	expectRun(t, s.command("check", "flow.star"), 2, `schedule\("0 25 \* \* \*"\)`)
}

func TestServeWithTLS(t *testing.T) {
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		t.Fatal(err)
	}
	private, _ := x509.MarshalPKCS8PrivateKey(key)
	public := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
	s := newSite(t, `main = workflow([task(run = "echo ${STARFLOW_TOKEN-hidden}")])`)
	s.write("cert.pem", string(public))
	s.write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})))
	p := s.serve(serveToken, "--tls-cert", "cert.pem", "--tls-key", "key.pem")
	trusted := x509.NewCertPool()
	trusted.AppendCertsFromPEM(public)
	p.client.Transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: trusted}, ForceAttemptHTTP2: true}
	run := p.call("POST /api/runs?wait=30s", `{"workflow": "flow"}`)
	if !strings.HasPrefix(p.base, "https://") || !strings.HasPrefix(fmt.Sprint(run.Output), "hidden") {
		t.Errorf("%s gave %+v", p.base, run)
	}
}

func TestServeSuspendsOnSIGTERM(t *testing.T) {
	s := newSite(t, `main = workflow(
    [task(run = "echo a >> log; until test -e go; do sleep 0.02; done; echo b >> log"), task(run = "echo c >> log")],
    cleanup = [task(run = "echo cleanup >> log")])`)
	p := s.serve(serveToken)
	runID := p.call("POST /api/runs", `{"workflow": "flow"}`).RunID
	awaitText(t, s.log, "a")
	_ = p.command.Process.Signal(syscall.SIGTERM)
	awaitText(t, func() string {
		refused, _ := p.try("POST /api/runs/"+runID+"/resume", "")
		return refused.Error
	}, "shutting down")
	s.write("go", "")
	if err := p.command.Wait(); err != nil || s.log() != "a b" {
		t.Fatalf("it ended with %v, after %q", err, s.log())
	}
	s.serve(serveToken).await(runID, "completed")
	awaitText(t, s.log, "^a b c cleanup$")
}

func TestServeLeavesACutOffCommandToAPerson(t *testing.T) {
	s := newSite(t, `main = workflow([task(run = "echo a >> log; exec sleep 20"), task(run = "echo b >> log")])`)
	p := s.serve(serveToken)
	runID := p.call("POST /api/runs", `{"workflow": "flow"}`).RunID
	awaitText(t, s.log, "a")
	p.stop(syscall.SIGKILL)
	p = s.serve(serveToken)
	choices := p.await(runID, "interrupted").Choices
	if len(choices) != 2 {
		t.Fatalf("got the choices %s", choices)
	}
	p.call("POST /api/runs/"+runID+"/resume", string(choices[1].Resume))
	p.await(runID, "completed")
	awaitText(t, s.log, "^a b$")
}

func TestServeLeavesARunThatKeepsKillingIt(t *testing.T) {
	s := newSite(t, `main = workflow([task(run = "sleep 0.1; kill -9 $PPID", max_retries = 3)])`)
	p := s.serve(serveToken)
	runID := p.call("POST /api/runs", `{"workflow": "flow"}`).RunID
	for range 20 {
		run, err := p.try("GET /api/runs/"+runID+"?wait=30s", "")
		if err == nil {
			awaitText(t, func() string { return run.Status + run.Problem }, "^interrupted.*died 10 times")
			return
		}
		p.stop(syscall.SIGKILL)
		p = s.serve(serveToken)
	}
	t.Error("it was resumed every time")
}

func TestACancelOutlivesAKillOfTheServer(t *testing.T) {
	const script = `main = workflow(
    [task(run = "echo began >> log", name = "begin"), %s, task(run = "echo went-on >> log", name = "after")],
    cleanup = [task(run = "echo cleanup >> log; test -e restarted || sleep 30", max_retries = 3)])`
	for status, step := range map[string]string{
		"waiting": `wait_for("x")`,
		"running": `task(run = "test -e restarted || sleep 30", max_retries = 3)`,
	} {
		t.Run(status, func(t *testing.T) {
			s := newSite(t, fmt.Sprintf(script, step))
			p := s.serve(serveToken)
			runID := p.call("POST /api/runs", `{"workflow": "flow"}`).RunID
			awaitText(t, s.log, "^began$")
			if status == "waiting" {
				p.await(runID, status)
			}
			p.call("POST /api/runs/"+runID+"/cancel", "")
			awaitText(t, s.log, "^began cleanup$")
			p.stop(syscall.SIGKILL)
			s.write("restarted", "")
			p = s.serve(serveToken)
			awaitText(t, s.log, "^began cleanup cleanup$")
			p.await(runID, "cancelled")
		})
	}
}

func TestServeSharesTheStoreWithTheCommandLine(t *testing.T) {
	for _, flags := range [][]string{{"flows"}, {"flows", "--sandbox"}} {
		s := newSite(t, "")
		if err := os.Mkdir(filepath.Join(s.folder, "flows"), 0o700); err != nil {
			t.Fatal(err)
		}
		s.write("flows/lib.star", `word = "shipped"`)
		s.write("flows/ship.star", `load("lib.star", "word")
main = workflow([approval(), lambda ctx: word], triggers = [schedule("0 0 29 2 *")])`)
		p := s.serve(serveToken, flags...)
		first := p.call("POST /api/runs?wait=30s", `{"workflow": "ship"}`).RunID
		second := p.call("POST /api/runs?wait=30s", `{"workflow": "ship"}`).RunID
		s.output("approve", first)
		p.await(first, "completed")
		p.stop(syscall.SIGTERM)
		expectRun(t, s.command("approve", second), 0, "The server that began it goes on with it")
		expectRun(t, s.command("resume", second), 0, "shipped")
	}
}
