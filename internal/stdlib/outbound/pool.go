// Package outbound makes every HTTP request of a program: over one pool of
// connections, and behind a guard that keeps scripts off private networks.
package outbound

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"github.com/starflow-lang/starflow/engine"
)

const (
	dialTimeout = 30 * time.Second
	maxIdle     = 1024 // connections kept for reuse, so that each worker of a wide loop keeps its own
)

// Config is what a [Client] is made from. The zero value is ready for use.
type Config struct {
	Allow []Host
	// Base is the host's own client, or nil. An *http.Transport in it is copied,
	// with its dialer, proxy and TLS settings. Any other transport is used as it
	// is: requests are screened first, but it alone chooses where to connect.
	Base *http.Client
	// Resolver looks up the hosts that are screened; nil means the system's.
	Resolver Resolver
}

// A Client is safe for concurrent use.
type Client struct {
	allowed  []Host
	resolver Resolver
	base     http.Client
	dialer   func(ctx context.Context, network, address string) (net.Conn, error)

	// Screened and exempt requests never share a connection: one that was opened
	// to a trusted address must not carry a request that would be refused.
	screened, exempt *http.Transport // nil if base's transport cannot be copied

	life  context.Context // ends when the client is closed
	close context.CancelFunc
	mu    sync.Mutex
	conns map[*conn]struct{}
}

// New returns a client, which has opened nothing yet.
func New(config Config) *Client {
	c := &Client{allowed: config.Allow, resolver: config.Resolver, conns: map[*conn]struct{}{}}
	if c.resolver == nil {
		c.resolver = net.DefaultResolver
	}
	if config.Base != nil {
		c.base = *config.Base
	}
	if c.base.Transport == nil {
		c.base.Transport = &http.Transport{
			Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, TLSHandshakeTimeout: dialTimeout,
			MaxIdleConns: maxIdle, MaxIdleConnsPerHost: maxIdle, IdleConnTimeout: 90 * time.Second,
		}
	}
	if model, ok := c.base.Transport.(*http.Transport); ok && model.DialTLSContext == nil {
		c.dialer = model.DialContext
		if c.dialer == nil {
			c.dialer = (&net.Dialer{Timeout: dialTimeout}).DialContext
		}
		c.exempt = model.Clone()
		c.screened = model.Clone()
		c.exempt.DialContext = c.dial
		c.screened.DialContext = c.dialScreened
		c.screened.Proxy = nil
	}
	c.life, c.close = context.WithCancel(context.Background())
	return c
}

// Close closes every connection, idle or not. Requests fail from then on.
func (c *Client) Close() {
	c.close()
	c.mu.Lock()
	conns := c.conns
	c.conns = nil
	c.mu.Unlock()
	if c.exempt != nil {
		c.exempt.CloseIdleConnections()
		c.screened.CloseIdleConnections()
	}
	for open := range conns {
		open.Close()
	}
}

func errClosed() error { return engine.Fail(engine.Permanent, errors.New("the program is closed")) }

// A conn is a connection that its client can find, to close it.
type conn struct {
	net.Conn
	client *Client
}

func (c *conn) Close() error {
	c.client.mu.Lock()
	delete(c.client.conns, c)
	c.client.mu.Unlock()
	return c.Conn.Close()
}

// dial opens a connection that Close will close.
func (c *Client) dial(ctx context.Context, network, address string) (net.Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.life, cancel)()
	raw, err := c.dialer(ctx, network, address)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.conns == nil {
		raw.Close()
		return nil, errClosed()
	}
	tracked := &conn{raw, c}
	c.conns[tracked] = struct{}{}
	return tracked, nil
}

// transportFor applies the guard to one request, or to one hop of its redirects.
func (c *Client) transportFor(req *http.Request, trusted bool) (http.RoundTripper, error) {
	to := endpointOf(req.URL)
	trusted = trusted || c.allows(to)
	switch {
	case c.life.Err() != nil:
		return nil, errClosed()
	case c.exempt == nil && trusted:
		return c.base.Transport, nil
	case c.exempt == nil:
		_, err := c.screen(req.Context(), to)
		return c.base.Transport, err
	case trusted:
		return c.exempt, nil
	case c.exempt.Proxy == nil:
		return c.screened, nil
	}
	proxy, err := c.exempt.Proxy(req)
	if err != nil || proxy == nil {
		return c.screened, err
	}
	if _, err := netip.ParseAddr(to.host); err != nil {
		return nil, refuse(to,
			fmt.Sprintf("a proxy is set, which would look up %s where the address cannot be screened", to.host))
	}
	_, err = c.screen(req.Context(), to)
	return c.exempt, err
}
