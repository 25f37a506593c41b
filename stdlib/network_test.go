package stdlib_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/internal/stdlib/model/modeltest"
)

// hostOf returns the HOST:PORT of a test server's URL.
func hostOf(address string) string { return strings.Split(address, "/")[2] }

// dialing returns an option under which dial makes every connection, with no proxy.
func dialing(dial func(address string) (net.Conn, error)) starflow.Option {
	return starflow.WithHTTPClient(&http.Client{Transport: &http.Transport{
		DialContext: func(_ context.Context, _, address string) (net.Conn, error) { return dial(address) },
	}})
}

// dialingNothing fails the test, without connecting, if a connection is asked for.
func dialingNothing(t *testing.T) starflow.Option {
	return dialing(func(address string) (net.Conn, error) {
		t.Errorf("asked for a connection to %s", address)
		return nil, errors.New("no network")
	})
}

func wantRunError(t *testing.T, src, want string, options ...starflow.Option) {
	t.Helper()
	result, err := compile(t, src, options...).Run(t.Context())
	if err == nil || !strings.Contains(err.Error(), want) || result.Steps()[0].Retries != 0 {
		t.Errorf("%s: got %v, want %q with no retry", src, err, want)
	}
}

func TestGuardCoversEveryKindOfRequest(t *testing.T) {
	for _, host := range []string{"127.0.0.1", "10.1.2.3", "169.254.7.7", "224.0.0.9", "240.0.0.1", "0.0.0.0", "[::1]", "[::ffff:192.168.0.9]", "[fe80::9]"} {
		options := []starflow.Option{starflow.AllowHTTP(), starflow.AllowModels(environment()), dialingNothing(t)}
		address := "http://" + host + ":81/v1"
		wantRunError(t, fmt.Sprintf(`main = workflow(lambda ctx: http.get(%q))`, address), "--allow-host", options...)
		wantRunError(t, fmt.Sprintf(`main = workflow(agent("a", "Help", api_base = %q))`, address), "--allow-host", options...)
		if _, err := starflow.NewWebhook(address, dialingNothing(t)); err == nil || !strings.Contains(err.Error(), "--allow-host") {
			t.Errorf("a webhook at %s: got %v", address, err)
		}
	}
}

func TestNetworkAndModelsAreGrantedApart(t *testing.T) {
	none, models := dialingNothing(t), starflow.AllowModels(environment())
	wantRunError(t, `main = workflow(lambda ctx: http.get("http://192.0.2.1"))`, "has not granted", none, models, starflow.AllowPrivateHosts("192.0.2.1"))
	wantRunError(t, `main = workflow(agent("a", "Help", api_base = "http://192.0.2.1"))`, "has not granted", none, models)
	wantRunError(t, `main = workflow(agent("a", "Help"))`, "has not granted", none, starflow.AllowHTTP())
	wantRunError(t, `main = workflow(agent("a", "Help", tools = mcp("true")))`, "access to commands", none, models)
	wantRunError(t, `main = workflow(agent("a", "Help"))`, "set OPENAI_API_KEY, or OPENAI_BASE_URL", none, models)
	wantRunError(t, `main = workflow(agent("a", "Help", model = "groq/m"))`, "set GROQ_API_KEY", none,
		starflow.AllowModels(environment("OPENAI_API_KEY", "dummy-key-0123456789")))
	if _, err := starflow.Compile("flow.star", "", starflow.AllowPrivateHosts("http://a.test/")); err == nil {
		t.Error("a URL was taken for a host")
	}
}

func TestAProvidersTrustAndKeyStayWithIt(t *testing.T) {
	provider, other := modeltest.Start(t, modeltest.Script(reply{Text: "ok"})), modeltest.Start(t, modeltest.Script(reply{Text: "ok"}))
	options := []starflow.Option{
		starflow.AllowHTTP(), providerAt(provider, "OPENAI_API_KEY", "dummy-key-0123456789"),
		starflow.AllowPrivateHosts(hostOf(other.URL)), starflow.AllowEnv(environment("OWN", "own-key-0123456789\n")),
	}
	wantRunError(t, fmt.Sprintf(`main = workflow(lambda ctx: [agent("a").start("x"), http.get(%q)])`, provider.URL), "--allow-host", options...)
	src := fmt.Sprintf(`main = workflow([agent("a", "Help", api_base = %q), agent("b", "Help", api_base = %[1]q, api_key = secret("OWN"))])`, other.URL)
	if _, err := compile(t, src, options...).Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	if sent := other.Requests(); sent[0].Authorization != "" || sent[1].Authorization != "Bearer own-key-0123456789" || len(provider.Requests()) != 1 {
		t.Errorf("the other server got %+v, and the provider %+v", sent, provider.Requests())
	}
}

// A countedConn keeps a count of the connections that are open.
type countedConn struct {
	net.Conn
	open   *atomic.Int32
	closed atomic.Bool
}

func (c *countedConn) Close() error {
	if !c.closed.Swap(true) {
		c.open.Add(-1)
	}
	return c.Conn.Close()
}

func TestOnePoolServesAllRunsUntilClose(t *testing.T) {
	server := modeltest.Start(t, modeltest.Script(reply{Text: "ok"}))
	var open, dialed atomic.Int32
	prog := compile(t, fmt.Sprintf(`main = workflow([agent("a", "Help"), task(lambda ctx: http.get(%q).status, retry_delay = 0)])`, server.URL),
		starflow.AllowHTTP(), providerAt(server), starflow.AllowPrivateHosts(hostOf(server.URL)), dialing(func(string) (net.Conn, error) {
			conn, err := net.Dial("tcp", hostOf(server.URL))
			open.Add(1)
			dialed.Add(1)
			return &countedConn{Conn: conn, open: &open}, err
		}))
	const runs = 20
	for range runs {
		if _, err := prog.Run(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	prog.Close()
	if _, err := prog.Run(t.Context()); dialed.Load() != 1 || open.Load() != 0 || err == nil || !strings.Contains(err.Error(), "closed") {
		t.Errorf("dialed %d, left %d open, and then got %v", dialed.Load(), open.Load(), err)
	}
}

func TestAFailedConnectionIsRetried(t *testing.T) {
	server := modeltest.Start(t, modeltest.Script(reply{Text: "ok"}))
	var dialed atomic.Int32
	result, err := compile(t, `main = workflow(task(action = "Hi", retry_delay = 0))`, providerAt(server), dialing(func(address string) (net.Conn, error) {
		if dialed.Add(1) < 3 {
			return nil, errors.New("connection refused")
		}
		return net.Dial("tcp", address)
	})).Run(t.Context())
	if err != nil || result.Steps()[0].Retries != 2 {
		t.Errorf("got %+v, %v", result.Steps(), err)
	}
}

func TestWebhooksAndRedirects(t *testing.T) {
	inner := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a redirect passed the guard") }))
	defer inner.Close()
	received := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch body, _ := io.ReadAll(r.Body); r.URL.Path {
		case "/ok":
			received <- fmt.Sprint(r.Method, " ", r.Header.Get("Content-Type"), " ", string(body))
		case "/token-away":
			http.Redirect(w, r, inner.URL, http.StatusTemporaryRedirect)
		case "/token-moved":
			http.Redirect(w, r, "/ok", http.StatusFound)
		default:
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	allow := starflow.AllowPrivateHosts(hostOf(server.URL))
	post := func(path string) error {
		webhook, err := starflow.NewWebhook(server.URL+path, allow)
		if err != nil {
			t.Fatal(err)
		}
		return webhook.Post(t.Context(), []byte("{}"))
	}
	if err := post("/ok"); err != nil || <-received != "POST application/json {}" {
		t.Error("the webhook did not arrive:", err)
	}
	for path, want := range map[string]string{"/token-away": "--allow-host", "/token-moved": "drop the request's body", "/token-gone": "HTTP 404"} {
		if err := post(path); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "token") {
			t.Errorf("%s: got %v, want %q and no path", path, err, want)
		}
	}
	wantRunError(t, fmt.Sprintf(`main = workflow(lambda ctx: http.get("%s/token-away"))`, server.URL), "--allow-host "+hostOf(inner.URL), starflow.AllowHTTP(), allow)
}
