package mcp_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/internal/stdlib/mcp"
	"github.com/starflow-lang/starflow/internal/stdlib/model/modeltest"
)

func TestAnAgentOutlivesItsServersCrash(t *testing.T) {
	server := modeltest.Start(t, modeltest.Script(
		modeltest.Reply{Tool: "die", Text: `{"Text": ""}`},
		modeltest.Reply{Tool: "env", Text: `{"Text": "GIVEN"}`},
		modeltest.Reply{Text: "done"}))
	self, _ := os.Executable()
	journal := filepath.Join(t.TempDir(), "journal")
	src := fmt.Sprintf(`main = workflow(agent("a", "Help", tools = mcp([%q, "serve"], env = {"JOURNAL": %q, "GIVEN": "yes"})))`, self, journal)
	prog, err := starflow.Compile("flow.star", src, starflow.AllowCommands(os.Environ),
		starflow.AllowModels(func(name string) (string, bool) { return map[string]string{"OPENAI_BASE_URL": server.URL}[name], true }))
	if err != nil {
		t.Fatal(err)
	}
	defer prog.Close() // or the server's goroutines leak, which TestMain finds
	if result, err := prog.Run(t.Context()); err != nil || result.Output != "done" {
		t.Fatalf("got %v, %v", result.Output, err)
	}
	sent := server.Requests()
	if len(sent[0].Tools) != 5 || !strings.Contains(sent[1].Last(), "may or may not have taken effect") || sent[2].Last() != "yes" {
		t.Errorf("the model was sent %+v", sent)
	}
	if noted, _ := os.ReadFile(journal); string(noted) != "start die start " {
		t.Errorf("the server noted %q, want one respawn and no replay", noted)
	}
}

// serveAtURL starts a server that wants a token. It forgets its sessions when restart is called.
func serveAtURL(t *testing.T) (url string, restart func()) {
	var handler atomic.Pointer[sdk.StreamableHTTPHandler]
	restart = func() {
		server := mcp.NewTestServer(nil)
		handler.Store(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, nil))
		t.Cleanup(func() {
			for session := range server.Sessions() {
				session.Close()
			}
		})
	}
	restart()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer dummy-token-1234" {
			http.Error(w, "who are you?", http.StatusUnauthorized)
			return
		}
		handler.Load().ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL, restart
}

// runWithTools runs an agent whose tools may use url and auth.
func runWithTools(t *testing.T, models *modeltest.Server, url, tools string, options ...starflow.Option) error {
	env := func(name string) (string, bool) {
		return map[string]string{"OPENAI_BASE_URL": models.URL, "TOKEN": "dummy-token-1234"}[name], true
	}
	src := fmt.Sprintf(`url = %q
auth = {"Authorization": "Bearer " + secret("TOKEN")}
def env(): pass
main = workflow(agent("a", "Help", tools = %s))`, url+"?key=hidden", tools)
	prog, err := starflow.Compile("flow.star", src, append(options, starflow.AllowModels(env), starflow.AllowEnv(env))...)
	if err != nil {
		return err
	}
	defer prog.Close()
	_, err = prog.Run(t.Context())
	return err
}

func allow(url string) []starflow.Option {
	return []starflow.Option{starflow.AllowHTTP(), starflow.AllowPrivateHosts(strings.TrimPrefix(url, "http://"))}
}

func TestAServerAtAURL(t *testing.T) {
	url, restart := serveAtURL(t)
	script := modeltest.Script(
		modeltest.Reply{Tool: "huge", Text: `{"Text": ""}`},
		modeltest.Reply{Tool: "fail", Text: `{"Text": "one"}`},
		modeltest.Reply{Tool: "fail", Text: `{"Text": "two"}`},
		modeltest.Reply{Text: "done"})
	models := modeltest.Start(t, func(r modeltest.Request) modeltest.Reply {
		if r.Last() == "Error: one" {
			restart()
		}
		return script(r)
	})
	const tools = `[mcp(url = url, headers = auth, tools = ["fail", "huge", "env"]), env]`
	if err := runWithTools(t, models, url, tools, allow(url)...); err != nil {
		t.Fatal(err)
	}
	sent := models.Requests()
	if !strings.Contains(sent[1].Last(), "larger than 16 MiB") || sent[3].Last() != "Error: two" {
		t.Errorf("the model was told %q and %q", sent[1].Last(), sent[3].Last())
	}
	offered := fmt.Sprintf("%s", sent[0].Tools)
	if len(sent[0].Tools) != 4 || !strings.Contains(offered, `"test_env"`) || !strings.Contains(offered, `"env"`) {
		t.Errorf("the model was offered %s", offered)
	}
	if system := sent[0].Messages[0].Content; system != "Help\n\nBe brief." {
		t.Errorf("the system message is %q", system)
	}
}

func TestMistakesWithAServerAtAURL(t *testing.T) {
	url, _ := serveAtURL(t)
	models := modeltest.Start(t, modeltest.Script(modeltest.Reply{Text: "done"}))
	const good = `mcp(url = url, headers = auth)`
	for _, c := range []struct {
		tools   string
		options []starflow.Option
		want    string
	}{
		{good, nil, "has not granted"},
		{good, []starflow.Option{starflow.AllowHTTP()}, "--allow-host"},
		{`mcp(url = url)`, allow(url), "401 Unauthorized: who are you?"},
		{`mcp(url = url, headers = auth, tools = ["fial"])`, allow(url), `did you mean "fail"`},
		{"[" + good + ", " + good + "]", allow(url), "a name of its own"},
		{`mcp("true", url = url)`, nil, "either a command or a url"},
		{`mcp("true", headers = auth)`, nil, "headers are for"},
	} {
		got := fmt.Sprint(runWithTools(t, models, url, c.tools, c.options...))
		if !strings.Contains(got, c.want) || strings.Contains(got, "hidden") {
			t.Errorf("%s: got %s, want %q", c.tools, got, c.want)
		}
	}
	if sent := models.Requests(); len(sent) > 0 {
		t.Errorf("the model was asked %+v", sent)
	}
}
