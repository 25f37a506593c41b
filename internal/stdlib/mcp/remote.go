package mcp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/stdlib/model"
	"github.com/starflow-lang/starflow/internal/stdlib/outbound"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// A remote is one session with a server at a URL, over streamable HTTP. Each
// request goes through the program's client, and so through the outbound guard.
type remote struct {
	server  *Server
	client  outbound.Doer
	headers map[string]string

	done     chan struct{}
	stopOnce sync.Once
}

func newRemote(env *effect.Env, server *Server) (peer, error) {
	revealed, err := server.headers.Reveal(env)
	return &remote{server: server, client: env.HTTP, headers: revealed, done: make(chan struct{})}, err
}

func (r *remote) transport() sdk.Transport {
	return &sdk.StreamableClientTransport{
		Endpoint: r.server.url.String(), HTTPClient: &http.Client{Transport: r}, DisableStandaloneSSE: true,
	}
}

func (r *remote) ended() <-chan struct{} { return r.done }

// lost takes every failure as the session's end, except the server's own answer.
// A new session costs little, and a server that has restarted may refuse the old
// one with any status.
func (r *remote) lost(err error) bool {
	_, answered := errors.AsType[*jsonrpc.Error](err)
	_, undelivered := errors.AsType[*url.Error](err)
	return undelivered || !answered
}

func (r *remote) stop() error {
	r.stopOnce.Do(func() { close(r.done) })
	return nil
}

func (r *remote) leave(session *sdk.ClientSession) {
	if session != nil {
		_ = session.Close() // If the server does not hear of it, the session expires by itself.
	}
	_ = r.stop()
}

// RoundTrip makes one of the SDK's requests, and reads the whole reply.
func (r *remote) RoundTrip(req *http.Request) (*http.Response, error) {
	sent := outbound.Request{Method: req.Method, URL: r.server.url, Header: req.Header.Clone(), KeepMethod: true}
	for name, text := range r.headers {
		sent.Header.Set(name, text)
	}
	if req.Body != nil {
		defer req.Body.Close()
		sent.Body, _ = io.ReadAll(req.Body) // It is in memory.
	}
	if req.Method == http.MethodDelete {
		sent.Timeout = exitTime
	}
	reply, err := r.do(req.Context(), sent)
	if err != nil {
		return nil, err
	}
	body := io.NopCloser(bytes.NewReader(reply.Body))
	return &http.Response{StatusCode: reply.Status, Header: reply.Header, Body: body, Request: req}, nil
}

// do returns an error for a status that the SDK would report without the server's reason.
func (r *remote) do(ctx context.Context, sent outbound.Request) (*outbound.Response, error) {
	reply, err := r.client.Do(ctx, sent)
	switch {
	case err != nil:
		return nil, err
	case len(reply.Body) > maxMessage:
		return nil, errTooLarge
	case reply.Status/100 == 2:
		return reply, nil
	case reply.Status == http.StatusNotFound && sent.Header.Get("Mcp-Session-Id") != "":
		return nil, sdk.ErrSessionMissing
	}
	kind := engine.Permanent
	if outbound.MayPass(reply.Status) {
		kind = engine.Transient
	}
	reason := model.Excerpt(string(reply.Body))
	return nil, engine.Fail(kind, fmt.Errorf("HTTP %d %s: %s", reply.Status, http.StatusText(reply.Status), reason))
}
