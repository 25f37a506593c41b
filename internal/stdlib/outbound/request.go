package outbound

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/lang/value"
)

const (
	// maxReply bounds a reply's body, in bytes after decompression.
	maxReply     = 64 << 20
	maxRedirects = 10
)

// A Request is one HTTP request.
type Request struct {
	Method string
	URL    *url.URL // from [ParseURL]
	Header http.Header
	Body   []byte
	// Timeout bounds the whole exchange, unless it is zero.
	Timeout time.Duration
	// Trusted exempts URL's own origin from the guard, but not where it redirects to.
	Trusted bool
	// SecretBody refuses a redirect that would send Body to another origin.
	SecretBody bool
	// SecretPath keeps URL's path out of errors.
	SecretPath bool
	// KeepMethod refuses a redirect that would drop Body and go on with GET.
	KeepMethod bool
	// Watch, unless it is nil, is shown each part of the reply's body as it arrives.
	Watch func(part []byte)
}

// A Response is a whole reply, of any status.
type Response struct {
	Status int
	Header http.Header
	Body   []byte
}

// ParseURL parses an absolute http or https URL, and percent-encodes text in it that is not ASCII.
func ParseURL(text string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil {
		return nil, fmt.Errorf("%q is not a URL: %w", text, errors.Unwrap(err))
	}
	if u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil, fmt.Errorf("%q is not a URL that starts with http:// or https:// and a host", text)
	}
	escapeURL(u)
	return u, nil
}

// escapeURL percent-encodes what cannot be sent in u's path and query. Left to
// itself, net/url sends a query as it is, and turns a path's %2F into a slash
// if anything else in the path needs escaping.
func escapeURL(u *url.URL) {
	u.RawPath = escapeUnsafe(u.RawPath, " \"<>\\^`{|}")
	u.RawQuery = escapeUnsafe(u.RawQuery, " ")
}

// escapeUnsafe percent-encodes the bytes of text that are in unsafe or are not ASCII.
func escapeUnsafe(text, unsafe string) string {
	var escaped strings.Builder
	for _, c := range []byte(text) {
		if c >= utf8.RuneSelf || strings.IndexByte(unsafe, c) >= 0 {
			fmt.Fprintf(&escaped, "%%%02X", c)
		} else {
			escaped.WriteByte(c)
		}
	}
	return escaped.String()
}

// Describe returns u without the parts that tend to hold credentials.
func Describe(u *url.URL) string { return u.Scheme + "://" + u.Host + u.EscapedPath() }

// Do makes a request, follows its redirects and reads the reply. Its error
// wraps an [engine.Failure] that says whether a retry can help, or ctx's error.
func (c *Client) Do(ctx context.Context, r Request) (*Response, error) {
	limited := ctx
	if r.Timeout > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, r.Timeout)
		defer cancel()
	}
	reply, err := c.exchange(limited, &r)
	if err == nil {
		return reply, nil
	}
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err // its text has the whole URL
	}
	_, classified := errors.AsType[*engine.Failure](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case ctx.Err() != nil:
		err = ctx.Err()
	case classified: // it says already whether to retry
	case limited.Err() != nil:
		err = engine.Fail(engine.Transient, fmt.Errorf("timed out after %v", r.Timeout))
	case untrusted || errors.Is(err, http.ErrSchemeMismatch):
		err = engine.Fail(engine.Permanent, err)
	default:
		err = engine.Fail(engine.Transient, err)
	}
	return nil, fmt.Errorf("%s %s: %w", r.Method, r.describe(r.URL), err)
}

// describe returns u as an error may show it.
func (r *Request) describe(u *url.URL) string {
	if r.SecretPath {
		return u.Scheme + "://" + u.Host
	}
	return Describe(u)
}

// exchange sends r, and reads the whole reply.
func (c *Client) exchange(ctx context.Context, r *Request) (*Response, error) {
	req, err := r.build(ctx)
	if err != nil {
		return nil, engine.Fail(engine.Permanent, err)
	}
	client := c.base
	route := route{c, r}
	client.Transport = route
	client.CheckRedirect = route.checkRedirect
	reply, err := client.Do(req)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	arriving := io.LimitReader(metered(ctx, reply.Body), maxReply+1)
	if r.Watch != nil {
		arriving = io.TeeReader(arriving, watcher(r.Watch))
	}
	body, err := io.ReadAll(arriving)
	if len(body) > maxReply {
		err = engine.Fail(engine.Exhausted,
			fmt.Errorf("reply size %w: a reply may hold %d MiB", value.ErrLimit, maxReply>>20))
	}
	return &Response{reply.StatusCode, reply.Header, body}, err
}

// A watcher is shown what is written to it.
type watcher func(part []byte)

func (w watcher) Write(part []byte) (int, error) {
	w(part)
	return len(part), nil
}

func (r *Request) build(ctx context.Context) (*http.Request, error) {
	req, err := http.NewRequestWithContext(ctx, r.Method, r.URL.String(), bytes.NewReader(r.Body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("User-Agent", "starflow")
	for name, values := range r.Header {
		if !httpguts.ValidHeaderFieldName(name) {
			return nil, fmt.Errorf("%q cannot be the name of a header", name)
		}
		for _, v := range values {
			if !httpguts.ValidHeaderFieldValue(v) {
				return nil, fmt.Errorf("the header %s holds a line break or another control character", name)
			}
		}
		req.Header[name] = values
	}
	if host := req.Header.Get("Host"); host != "" {
		req.Host = host
	}
	// The transport decompresses only what it asked for itself, so a request may only decline compression.
	if !strings.EqualFold(strings.TrimSpace(req.Header.Get("Accept-Encoding")), "identity") {
		req.Header.Del("Accept-Encoding")
	}
	return req, nil
}

// A route takes one request through the guard, hop by hop.
type route struct {
	client *Client
	first  *Request
}

func (r route) RoundTrip(req *http.Request) (*http.Response, error) {
	transport, err := r.client.transportFor(req, r.first.Trusted && SameOrigin(req.URL, r.first.URL))
	if err != nil {
		return nil, err // the body is in memory, and needs no closing
	}
	return transport.RoundTrip(req)
}

// checkRedirect refuses an unsafe redirect, and takes credentials off one to another
// origin.
func (r route) checkRedirect(next *http.Request, via []*http.Request) error {
	stop := func(why string) error {
		return engine.Fail(engine.Permanent,
			fmt.Errorf("did not follow the redirect to %s: %s", r.first.describe(next.URL), why))
	}
	next.Header.Del("Referer") // it would repeat the query
	escapeURL(next.URL)
	switch {
	case len(via) > maxRedirects:
		return stop(fmt.Sprintf("a request may be redirected %d times", maxRedirects))
	case next.URL.Scheme != "http" && next.URL.Scheme != "https":
		return stop("it is neither http nor https")
	case r.first.KeepMethod && next.Method != r.first.Method:
		return stop("it would drop the request's body")
	case SameOrigin(next.URL, r.first.URL) || isUpgrade(r.first.URL, next.URL): // everything may go along
	case r.first.SecretBody && next.Body != nil:
		return stop("the request's body holds a secret")
	default:
		// Any header may be a credential, so another origin gets only these.
		for name := range next.Header {
			switch name {
			case "Accept", "Accept-Encoding", "Accept-Language", "Content-Type", "Range", "User-Agent":
			default:
				delete(next.Header, name)
			}
		}
	}
	if check := r.client.base.CheckRedirect; check != nil {
		return check(next, via)
	}
	return nil
}

// isUpgrade reports whether to is the usual https address of from's host.
func isUpgrade(from, to *url.URL) bool {
	plain := endpointOf(from)
	secure := endpointOf(to)
	usualPorts := plain.port == "80" && secure.port == "443"
	return from.Scheme == "http" && to.Scheme == "https" && usualPorts && plain.host == secure.host
}
