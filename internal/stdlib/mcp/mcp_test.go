package mcp

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"go.starlark.net/starlark"
	"go.uber.org/goleak"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// The test binary is its own server, which notes what happens in the file that JOURNAL names.
func TestMain(m *testing.M) {
	if os.Getenv("JOURNAL") == "" {
		goleak.VerifyTestMain(m)
	}
	note := func(word string) {
		file, _ := os.OpenFile(os.Getenv("JOURNAL"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
		defer file.Close()
		fmt.Fprint(file, word, " ")
	}
	note("start")
	if os.Args[1] == "broken" {
		fmt.Fprintln(os.Stderr, "no licence")
		os.Exit(4)
	}
	if os.Args[1] == "plain" {
		servePlainly()
		return
	}
	_ = NewTestServer(note).Run(context.Background(), &sdk.StdioTransport{})
	if os.Args[1] == "saving" {
		time.Sleep(500 * time.Millisecond)
		note("saved")
	}
}

// NewTestServer returns a server with a few tools, each of which takes a Text.
func NewTestServer(note func(string)) *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "test"}, &sdk.ServerOptions{PageSize: 1, Instructions: "Be brief."})
	add := func(name string, run func(ctx context.Context, text string) (string, error)) {
		sdk.AddTool(server, &sdk.Tool{Name: name}, func(ctx context.Context, _ *sdk.CallToolRequest, in struct{ Text string }) (*sdk.CallToolResult, any, error) {
			text, err := run(ctx, in.Text)
			return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: text}}}, nil, err
		})
	}
	add("env", func(_ context.Context, name string) (string, error) { return os.Getenv(name), nil })
	add("fail", func(_ context.Context, text string) (string, error) { return "", errors.New(text) })
	add("hang", func(ctx context.Context, _ string) (string, error) { <-ctx.Done(); return "", nil })
	add("die", func(context.Context, string) (string, error) {
		note("die")
		fmt.Fprintln(os.Stderr, "out of cheese")
		os.Exit(3)
		return "", nil
	})
	add("huge", func(context.Context, string) (string, error) { return strings.Repeat("x", maxMessage+9999), nil })
	return server
}

type fixture struct {
	*Server
	world   *effect.World
	journal string
}

func newFixture(t *testing.T, mode string) *fixture {
	f := &fixture{world: &effect.World{}, journal: filepath.Join(t.TempDir(), "journal")}
	f.world.Commands = true
	f.world.NewMCPClient = NewClient
	f.world.Environ = func() []string { return []string{"PLAIN=plain", "KEY=dummy-key-1234"} }
	f.world.Secrets.Add("KEY", "dummy-key-1234")
	t.Cleanup(f.world.CloseResources)
	self, _ := os.Executable()
	globals, err := f.thread(t.Context(), t).Exec("test", fmt.Appendf(nil, `server = mcp([%q, %q], env = {"JOURNAL": %q})`, self, mode, f.journal))
	if err != nil {
		t.Fatal(err)
	}
	f.Server = globals["server"].(*Server)
	return f
}

func (f *fixture) thread(ctx context.Context, t *testing.T) *script.Thread {
	thread := script.NewInstance(script.Config{Predeclared: starlark.StringDict{"mcp": Func()}}).NewThread()
	effect.Attach(thread, f.world)
	thread.Bind(ctx)
	thread.Enter()
	t.Cleanup(func() { thread.Bind(context.Background()) })
	return thread
}

func (f *fixture) call(t *testing.T, tool, text string) (string, error) {
	result, err := f.Call(f.thread(t.Context(), t), tool, fmt.Sprintf(`{"Text": %q}`, text))
	return result.Content, err
}

func (f *fixture) wantFailure(t *testing.T, tool string, kind engine.FailureKind, want string) {
	t.Helper()
	if _, err := f.call(t, tool, "oops"); err == nil || engine.AsFailure(err).Kind != kind || !strings.Contains(err.Error(), want) {
		t.Errorf("%s: got %v, want a failure of kind %d with %q", tool, err, kind, want)
	}
}

func (f *fixture) wantJournal(t *testing.T, want string) {
	t.Helper()
	if got, _ := os.ReadFile(f.journal); string(got) != want {
		t.Errorf("the server noted %q, want %q", got, want)
	}
}

func TestOneProcessServesAllCalls(t *testing.T) {
	f := newFixture(t, "serve")
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			if got, err := f.call(t, "env", "PLAIN"); got != "plain" || err != nil {
				t.Errorf("got %q, %v", got, err)
			}
		})
	}
	callers.Wait()
	if listing, err := f.List(f.thread(t.Context(), t)); len(listing.Tools) != 5 || err != nil {
		t.Errorf("got %v, %v, want every page of tools", listing, err)
	}
	if got, err := f.call(t, "env", "KEY"); got != "" || err != nil {
		t.Errorf("the server inherited a secret: %q, %v", got, err)
	}
	f.wantFailure(t, "fail", engine.Transient, "oops")
	f.wantFailure(t, "absent", engine.Transient, "unknown tool")

	ctx, cancel := context.WithCancel(t.Context())
	go cancel()
	if _, err := f.Call(f.thread(ctx, t), "hang", `{"Text": ""}`); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled call gave %v", err)
	}
	f.wantFailure(t, "fail", engine.Transient, "oops")
	f.world.CloseResources()
	f.wantFailure(t, "env", engine.Permanent, "closed")
	f.wantJournal(t, "start ")
}

func TestRespawnsThreeTimesAndReplaysNothing(t *testing.T) {
	f := newFixture(t, "serve")
	for range 4 {
		if _, err := f.call(t, "env", "PLAIN"); err != nil {
			t.Fatal(err)
		}
		f.wantFailure(t, "die", engine.Transient, "exit code 3: out of cheese")
	}
	f.wantFailure(t, "env", engine.Permanent, "after 3 respawns")
	f.wantJournal(t, strings.Repeat("start die ", 4))
}

func TestAServerThatCannotStartSaysWhy(t *testing.T) {
	f := newFixture(t, "broken")
	f.wantFailure(t, "env", engine.Permanent, "exit code 4: no licence")
	f.world.Commands = false
	f.wantFailure(t, "env", engine.Permanent, "has not granted")
	f.wantJournal(t, "start ")
}

func TestAServerHasTimeToSave(t *testing.T) {
	f := newFixture(t, "saving")
	f.wantFailure(t, "fail", engine.Transient, "oops")
	f.world.CloseResources()
	f.wantJournal(t, "start saved ")
}

func TestAHugeOrSlowResultLeavesTheServerRunning(t *testing.T) {
	f := newFixture(t, "serve")
	f.wantFailure(t, "huge", engine.Transient, "larger than 16 MiB")
	f.wantFailure(t, "fail", engine.Transient, "oops")
	f.timeout = 50 * time.Millisecond
	f.wantFailure(t, "hang", engine.Transient, "no result in 50ms")
	f.wantJournal(t, "start ")
}

func TestTheIDOfAHugeReplyIsFound(t *testing.T) {
	for message, found := range map[string]bool{
		`{"jsonrpc": "2.0", "id": 7, "result": {"id":1}}`:        true,
		`{"id":7,"result":{"id":1},"jsonrpc":"2.0"}`:             true,
		`{"result":{"a":0,"id":1},"jsonrpc":"2.0","id":7}`:       true,
		`{"result":{"a":0,"id":1},"id":7,"jsonrpc":"2.0"}`:       true,
		`{"jsonrpc":"2.0","method":"m","params":{"a":0,"id":7}}`: false,
	} {
		if got := string(tooLargeReply([]byte(message + "\n"))); strings.Contains(got, `"id":7,`) != found {
			t.Errorf("%s: got %q", message, got)
		}
	}
}
