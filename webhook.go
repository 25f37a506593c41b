package starflow

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/stdlib/outbound"
)

// A Webhook is an address that JSON is posted to, through the outbound guard.
type Webhook struct {
	url     *url.URL
	network outbound.Config
}

// NewWebhook returns the webhook at address, unless the guard would refuse it,
// so that a run can learn of that before it begins. Of the options,
// [AllowPrivateHosts], [WithHTTPClient] and [WithContext] apply.
func NewWebhook(address string, options ...Option) (*Webhook, error) {
	c := newConfig(options)
	parsed, err := outbound.ParseURL(address)
	if err = errors.Join(c.err, err); err != nil {
		return nil, err
	}
	client := outbound.New(c.network.Config)
	defer client.Close()
	if err := client.Refusal(c.ctx, parsed); err != nil {
		return nil, err
	}
	return &Webhook{parsed, c.network.Config}, nil
}

// ErrUnavailable is wrapped by the error of a [Webhook.Post] that may succeed later.
var ErrUnavailable = errors.New("the webhook is unavailable")

// unavailable has the text of its cause.
type unavailable struct{ error }

func (u unavailable) Unwrap() []error { return []error{u.error, ErrUnavailable} }

// Post sends body once, within 30 seconds. Any status but 2xx is an error.
func (w *Webhook) Post(ctx context.Context, body []byte) error {
	client := outbound.New(w.network)
	defer client.Close()
	reply, err := client.Do(ctx, outbound.Request{
		Method: http.MethodPost, URL: w.url, Header: http.Header{"Content-Type": {"application/json"}}, Body: body,
		Timeout: 30 * time.Second, KeepMethod: true, SecretPath: true,
	})
	if err == nil && reply.Status/100 != 2 {
		err = fmt.Errorf("POST %s://%s: HTTP %d %s", w.url.Scheme, w.url.Host, reply.Status, http.StatusText(reply.Status))
		if outbound.MayPass(reply.Status) {
			return unavailable{err}
		}
	}
	if failure, ok := errors.AsType[*engine.Failure](err); ok && failure.Kind == engine.Transient {
		return unavailable{err}
	}
	return err
}
