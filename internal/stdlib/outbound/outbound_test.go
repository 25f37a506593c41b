package outbound

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/starflow-lang/starflow/engine"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A network stands in for the world: it resolves names from a table, and leads
// every connection, whatever its address, to one loopback server.
type network struct {
	server *httptest.Server
	mu     sync.Mutex
	names  map[string][]string // successive answers, each a list of addresses
	dialed []string
}

const public = "93.184.216.34"

func newNetwork(t *testing.T, handler http.HandlerFunc) *network {
	n := &network{server: httptest.NewServer(handler), names: map[string][]string{
		"a.test": {public}, "b.test": {public}, "inner.test": {"10.0.0.7"},
		"mixed.test": {public + " 192.168.1.1"}, "moving.test": {public, "10.0.0.7"},
	}}
	t.Cleanup(n.server.Close)
	return n
}

func (n *network) LookupNetIP(_ context.Context, _, host string) (addrs []netip.Addr, _ error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	answers := n.names[host]
	if len(answers) == 0 {
		return nil, errors.New("no such host")
	} else if len(answers) > 1 {
		n.names[host] = answers[1:]
	}
	for text := range strings.FieldsSeq(answers[0]) {
		addrs = append(addrs, netip.MustParseAddr(text))
	}
	return addrs, nil
}

func (n *network) transport() *http.Transport {
	return &http.Transport{DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
		n.mu.Lock()
		n.dialed = append(n.dialed, address)
		n.mu.Unlock()
		return new(net.Dialer).DialContext(ctx, "tcp", n.server.Listener.Addr().String())
	}}
}

func (n *network) client(t *testing.T, transport http.RoundTripper, allow ...string) *Client {
	config := Config{Resolver: n, Base: &http.Client{Transport: transport}}
	for _, text := range allow {
		host, err := ParseHost(text)
		if err != nil {
			t.Fatal(err)
		}
		config.Allow = append(config.Allow, host)
	}
	c := New(config)
	t.Cleanup(c.Close)
	return c
}

func (n *network) wantDialed(t *testing.T, want ...string) {
	t.Helper()
	n.mu.Lock()
	defer n.mu.Unlock()
	if !slices.Equal(n.dialed, want) {
		t.Errorf("dialed %q, want %q", n.dialed, want)
	}
}

// serve redirects to the query's "to", and otherwise echoes the request.
func serve(w http.ResponseWriter, r *http.Request) {
	if to := r.URL.Query().Get("to"); to != "" {
		http.Redirect(w, r, to, http.StatusTemporaryRedirect)
		return
	}
	body, _ := io.ReadAll(r.Body)
	fmt.Fprintf(w, "key=%s referer=%s accept=%s body=%s", r.Header.Get("X-Key"), r.Referer(), r.Header.Get("Accept"), body)
}

func get(t *testing.T, address string) Request {
	u, err := ParseURL(address)
	if err != nil {
		t.Fatal(err)
	}
	return Request{Method: http.MethodGet, URL: u}
}

func wantFailure(t *testing.T, c *Client, r Request, kind engine.FailureKind, text string) {
	t.Helper()
	_, err := c.Do(t.Context(), r)
	if err == nil || engine.AsFailure(err).Kind != kind || !strings.Contains(err.Error(), text) {
		t.Errorf("%s: got %v, want a failure of kind %d with %q", r.URL, err, kind, text)
	}
}

func wantBody(t *testing.T, c *Client, r Request, want string) {
	t.Helper()
	if reply, err := c.Do(t.Context(), r); err != nil {
		t.Errorf("%s: %v", r.URL, err)
	} else if !strings.Contains(string(reply.Body), want) {
		t.Errorf("%s: got %q, want %q", r.URL, reply.Body, want)
	}
}

func TestAddressClasses(t *testing.T) {
	for want, addrs := range map[string]string{
		"":                public + " 172.32.0.1 100.128.0.1 2606:4700::1 ::ffff:" + public + " 64:ff9b::" + public,
		"the unspecified": "0.0.0.0 :: ::ffff:0.0.0.0",
		"a loopback":      "127.0.0.1 127.9.9.9 ::1 ::ffff:127.0.0.1 64:ff9b::127.0.0.1",
		"a private":       "10.1.2.3 172.16.0.1 192.168.0.1 fd00::1 ::ffff:10.0.0.1",
		"a link-local":    "169.254.1.1 fe80::1 fe80::1%eth0 ::ffff:169.254.1.1",
		"a multicast":     "224.0.0.1 ff02::1",
		"a reserved":      "0.1.2.3 100.64.0.1 192.0.2.1 198.18.0.1 240.0.0.1 255.255.255.255 ::10.0.0.1 2002:a00:1:: 2001::1 2001:db8::1 fec0::1 64:ff9b:1::1",
	} {
		for addr := range strings.FieldsSeq(addrs) {
			if got := classify(netip.MustParseAddr(addr)); got != want {
				t.Errorf("%s is %q, want %q", addr, got, want)
			}
		}
	}
}

func TestRefusalsOpenNoConnection(t *testing.T) {
	n := newNetwork(t, serve)
	c := n.client(t, n.transport(), "inner.test:8080")
	for address, text := range map[string]string{
		"http://127.0.0.1:81/":       "127.0.0.1 is a loopback address; allow it with --allow-host 127.0.0.1:81",
		"http://[::ffff:10.0.0.1]/":  "--allow-host 10.0.0.1:80",
		"https://[::1]/":             "--allow-host [::1]:443",
		"http://INNER.test./":        "inner.test resolves to 10.0.0.7, a private address",
		"http://mixed.test/":         "192.168.1.1",
		"http://a.test@inner.test:9": "--allow-host inner.test:9",
	} {
		wantFailure(t, c, get(t, address), engine.Permanent, text)
	}
	wantFailure(t, c, get(t, "http://unknown.test/"), engine.Transient, "no such host")
	n.wantDialed(t)
	wantBody(t, c, get(t, "http://Inner.Test:8080/"), "key=")
}

func TestAllowedHostsAreChecked(t *testing.T) {
	for _, bad := range []string{"", "http://a.test", "a.test:", "a.test:web", "a.test:0", "a.test:70000", "*.test", "10.0.0.0/8"} {
		if _, err := ParseHost(bad); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
	for text, want := range map[string]endpoint{"::1": {"::1", ""}, "[::1]": {"::1", ""}, "[0::1]:80": {"::1", "80"}, "A.test": {"a.test", ""}} {
		if got, err := ParseHost(text); got.endpoint != want || err != nil {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
}

func TestConnectionIsPinnedAndReused(t *testing.T) {
	n := newNetwork(t, serve)
	c := n.client(t, n.transport())
	wantBody(t, c, get(t, "http://moving.test/"), "key=")
	wantBody(t, c, get(t, "http://moving.test/?q=two words"), "key=")
	n.wantDialed(t, public+":80")
}

func TestTrustCoversOneRequestAndOneOrigin(t *testing.T) {
	n := newNetwork(t, serve)
	c := n.client(t, n.transport())
	r := get(t, "http://inner.test/?to=/here")
	r.Trusted = true
	wantBody(t, c, r, "key=")
	wantFailure(t, c, get(t, "http://inner.test/"), engine.Permanent, "refused")
	r.URL.RawQuery = "to=http://inner.test:81/"
	wantFailure(t, c, r, engine.Permanent, "--allow-host inner.test:81")
}

func TestRedirects(t *testing.T) {
	n := newNetwork(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/loop" {
			r.URL.RawQuery = "to=/loop"
		}
		serve(w, r)
	})
	c := n.client(t, n.transport())
	post := func(to string, secret bool) Request {
		r := get(t, "http://a.test/?to="+to)
		r.Method, r.Body, r.SecretBody = http.MethodPost, []byte("b"), secret
		r.Header = http.Header{"X-Key": {"k"}, "Accept": {"text/plain"}}
		return r
	}
	wantBody(t, c, post("/same", true), "key=k referer= accept=text/plain body=b")
	wantBody(t, c, post("http://b.test/", false), "key= referer= accept=text/plain body=b")
	wantBody(t, c, post("http://a.test:81/", false), "key= referer=")
	wantFailure(t, c, post("http://b.test/", true), engine.Permanent, "holds a secret")
	wantFailure(t, c, post("http://inner.test/", false), engine.Permanent, "--allow-host inner.test:80")
	wantFailure(t, c, post("file:///notes.txt", false), engine.Permanent, "neither http nor https")
	wantFailure(t, c, post("/loop", false), engine.Permanent, "redirected 10 times")
}

func TestProxyCarriesOnlyWhatNeedsNoLookup(t *testing.T) {
	n := newNetwork(t, serve)
	transport := n.transport()
	transport.Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: "proxy.test:3128"})
	c := n.client(t, transport, "b.test")
	wantFailure(t, c, get(t, "http://a.test/"), engine.Permanent, "a proxy is set")
	wantFailure(t, c, get(t, "http://10.0.0.7/"), engine.Permanent, "a private address")
	wantBody(t, c, get(t, "http://b.test/"), "key=")
	wantBody(t, c, get(t, "http://"+public), "key=")
	n.wantDialed(t, "proxy.test:3128")
}

func TestForeignTransportIsScreenedToo(t *testing.T) {
	n := newNetwork(t, serve)
	transport := n.transport()
	defer transport.CloseIdleConnections()
	c := n.client(t, struct{ http.RoundTripper }{transport})
	wantFailure(t, c, get(t, "http://a.test/?to=http://inner.test/"), engine.Permanent, "refused")
	n.wantDialed(t, "a.test:80")
}

func TestHeadersStayText(t *testing.T) {
	n := newNetwork(t, serve)
	c, r := n.client(t, n.transport()), get(t, "http://a.test/")
	r.Header = http.Header{"X-Key": {"k\r\nAccept: all"}}
	wantFailure(t, c, r, engine.Permanent, "X-Key holds a line break")
	r.Header = http.Header{"X: y\nZ": {"k"}}
	wantFailure(t, c, r, engine.Permanent, "name of a header")
	n.wantDialed(t)
}

func TestReplyLimitHoldsAfterDecompression(t *testing.T) {
	n := newNetwork(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		packer, _ := gzip.NewWriterLevel(w, gzip.BestSpeed)
		defer packer.Close()
		for block, i := make([]byte, 1<<20), 0; i <= maxReply>>20; i++ {
			_, _ = packer.Write(block)
		}
	})
	r := get(t, "http://a.test/")
	r.Header = http.Header{"Accept-Encoding": {"gzip"}}
	wantFailure(t, n.client(t, n.transport()), r, engine.Exhausted, "64 MiB")
}

func TestSlowAndBrokenReplies(t *testing.T) {
	arrived := make(chan struct{})
	n := newNetwork(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/short":
			w.Header().Set("Content-Length", "10")
			return
		case "/close":
			close(arrived)
		}
		<-r.Context().Done()
	})
	c := n.client(t, n.transport())
	wantFailure(t, c, get(t, "http://a.test/short"), engine.Transient, "unexpected EOF")
	slow := get(t, "http://user:word@a.test/slow?key=k")
	slow.Timeout = 10 * time.Millisecond
	wantFailure(t, c, slow, engine.Transient, "GET http://a.test/slow: timed out after 10ms")
	go func() {
		<-arrived
		c.Close()
	}()
	if _, err := c.Do(t.Context(), get(t, "http://a.test/close")); err == nil {
		t.Error("a request outlived Close")
	}
	wantFailure(t, c, get(t, "http://a.test/"), engine.Permanent, "closed")
}
