package outbound

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/starflow-lang/starflow/engine"
)

// A Resolver finds a host's addresses. *net.Resolver is one.
type Resolver interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// An endpoint is a host, in lower case, and a port. An empty port stands for every port.
type endpoint struct{ host, port string }

func newEndpoint(host, port string) endpoint {
	if addr, err := netip.ParseAddr(host); err == nil {
		host = addr.Unmap().String()
	}
	return endpoint{strings.TrimSuffix(strings.ToLower(host), "."), strings.TrimLeft(port, "0")}
}

func endpointOf(u *url.URL) endpoint {
	switch {
	case u.Port() != "":
		return newEndpoint(u.Hostname(), u.Port())
	case u.Scheme == "http":
		return newEndpoint(u.Hostname(), "80")
	}
	return newEndpoint(u.Hostname(), "443")
}

func (e endpoint) String() string { return net.JoinHostPort(e.host, e.port) }

// A Host is a name or an address, and perhaps a port, that the guard lets through.
type Host struct{ endpoint }

// ParseHost reads HOST[:PORT]. An IPv6 address needs brackets only before a port.
func ParseHost(text string) (Host, error) {
	host, port, err := net.SplitHostPort(text)
	hasPort := err == nil
	if !hasPort {
		host = strings.TrimSuffix(strings.TrimPrefix(text, "["), "]")
	}
	if !isHost(host) || hasPort && !isPort(port) {
		return Host{}, fmt.Errorf("cannot allow the host %q: want HOST or HOST:PORT, such as localhost:8080", text)
	}
	return Host{newEndpoint(host, port)}, nil
}

// isHost reports whether text is an IP address, or could be a host's name.
func isHost(text string) bool {
	if _, err := netip.ParseAddr(text); err == nil {
		return true
	}
	return text != "" && !strings.ContainsAny(text, ":/*@, ")
}

func isPort(text string) bool {
	number, err := strconv.ParseUint(text, 10, 16)
	return err == nil && number > 0
}

// allows reports whether the operator has exempted an endpoint from the guard.
func (c *Client) allows(to endpoint) bool {
	return slices.Contains(c.allowed, Host{to}) || slices.Contains(c.allowed, Host{endpoint{host: to.host}})
}

// SameOrigin reports whether a and b have the same scheme, host and port.
func SameOrigin(a, b *url.URL) bool { return a.Scheme == b.Scheme && endpointOf(a) == endpointOf(b) }

// refuse returns the guard's error, which no retry can change.
func refuse(to endpoint, why string) error {
	return engine.Fail(engine.Permanent, fmt.Errorf("refused: %s; allow it with --allow-host %s", why, to))
}

// Refusal returns the error with which the guard would now refuse u, if any. It
// connects to nothing, and a name that cannot be looked up is no refusal.
func (c *Client) Refusal(ctx context.Context, u *url.URL) error {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	transport, err := c.transportFor((&http.Request{URL: u}).WithContext(ctx), false)
	if err == nil && transport == c.screened {
		_, err = c.screen(ctx, endpointOf(u))
	}
	if _, refused := errors.AsType[*engine.Failure](err); refused {
		return err
	}
	return nil
}

// screen returns the addresses of a host, if every one of them is public.
func (c *Client) screen(ctx context.Context, to endpoint) ([]netip.Addr, error) {
	literal, err := netip.ParseAddr(to.host)
	addrs := []netip.Addr{literal}
	if err != nil {
		addrs, err = c.resolver.LookupNetIP(ctx, "ip", to.host)
		if err != nil {
			return nil, err
		}
	}
	for _, addr := range addrs {
		class := classify(addr)
		if class == "" {
			continue
		}
		if addr == literal {
			return nil, refuse(to, fmt.Sprintf("%s is %s address", addr, class))
		}
		return nil, refuse(to, fmt.Sprintf("%s resolves to %s, %s address", to.host, addr.Unmap(), class))
	}
	return addrs, nil
}

// dialScreened connects to the very addresses that were screened, so that a
// second lookup cannot lead elsewhere.
func (c *Client) dialScreened(ctx context.Context, network, address string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	addrs, err := c.screen(ctx, newEndpoint(host, port))
	if err != nil {
		return nil, err
	}
	err = fmt.Errorf("%s has no address", host)
	for i, addr := range addrs {
		// An address that never answers must leave time for the next.
		patience := 3 * time.Second
		if i == len(addrs)-1 {
			patience = dialTimeout
		}
		attempt, cancel := context.WithTimeout(ctx, patience)
		var conn net.Conn
		conn, err = c.dial(attempt, network, net.JoinHostPort(addr.Unmap().String(), port))
		cancel()
		if err == nil {
			return conn, nil
		}
	}
	return nil, err
}

// classify names the kind of an address that is not public, or returns "".
func classify(addr netip.Addr) string {
	addr = addr.Unmap().WithZone("")
	if raw := addr.As16(); ranges().nat64.Contains(addr) {
		addr = netip.AddrFrom4([4]byte(raw[12:])) // what an IPv6-only network reaches through it
	}
	switch {
	case addr.IsUnspecified():
		return "the unspecified"
	case addr.IsLoopback():
		return "a loopback"
	case addr.IsPrivate():
		return "a private"
	case addr.IsMulticast():
		return "a multicast"
	case addr.IsLinkLocalUnicast():
		return "a link-local"
	case !addr.Is4() && !ranges().global.Contains(addr),
		slices.ContainsFunc(ranges().reserved, func(p netip.Prefix) bool { return p.Contains(addr) }):
		return "a reserved"
	}
	return ""
}

type addressRanges struct {
	nat64, global netip.Prefix
	reserved      []netip.Prefix
}

// ranges holds the special-purpose blocks that netip has no method for.
var ranges = sync.OnceValue(func() *addressRanges {
	r := &addressRanges{nat64: netip.MustParsePrefix("64:ff9b::/96"), global: netip.MustParsePrefix("2000::/3")}
	for block := range strings.FieldsSeq(`0.0.0.0/8 100.64.0.0/10 192.0.0.0/24 192.0.2.0/24 192.88.99.0/24
		198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 240.0.0.0/4 2001::/23 2001:db8::/32 2002::/16 3fff::/20`) {
		r.reserved = append(r.reserved, netip.MustParsePrefix(block))
	}
	return r
})
