package otlp

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"sync/atomic"
	"time"

	sdk "go.opentelemetry.io/otel/sdk/trace"
)

// An exporter posts batches of spans. The SDK calls it from one goroutine at a time.
type exporter struct {
	*settings
	client  http.Client
	ctx     context.Context // It bounds every request.
	cancel  context.CancelCauseFunc
	closing atomic.Bool

	sent      int64 // The number of spans that the collector took.
	lastError error
	gaveUp    bool // A batch failed while closing, so the rest are not tried.
}

func newExporter(s *settings) *exporter {
	ctx, cancel := context.WithCancelCause(context.Background())
	return &exporter{
		settings: s,
		ctx:      ctx,
		cancel:   cancel,
		client: http.Client{
			Transport: &http.Transport{
				Proxy:             http.ProxyFromEnvironment,
				TLSClientConfig:   &s.tls,
				ForceAttemptHTTP2: true,
			},
			// A redirect could take the headers elsewhere, or turn the POST into a GET that succeeds.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}
}

// abort ends the request in progress, and makes later ones fail. Any goroutine may call it.
func (e *exporter) abort() {
	e.cancel(errors.New("the command was interrupted"))
}

func (e *exporter) Shutdown(context.Context) error {
	e.client.CloseIdleConnections()
	return nil
}

// ExportSpans keeps its errors for [Provider.Close], because the SDK would log them over the progress.
func (e *exporter) ExportSpans(_ context.Context, spans []sdk.ReadOnlySpan) error {
	if e.gaveUp {
		return nil
	}
	err := e.send(encode(spans, e.json))
	if err == nil {
		e.sent += int64(len(spans))
		return nil
	}
	e.lastError = err
	if rejected, ok := errors.AsType[*rejection](err); ok {
		e.sent += max(int64(len(spans))-rejected.spans, 0)
	} else {
		e.gaveUp = e.closing.Load()
	}
	return nil
}

// send posts one batch, and tries again while the collector is unavailable.
func (e *exporter) send(body []byte) error {
	const maxAttempts = 3
	if e.gzip {
		body = compress(body)
	}
	ctx, cancel := context.WithTimeoutCause(e.ctx, e.timeout, fmt.Errorf("no answer within %s", e.timeout))
	defer cancel()
	for attempt := 1; ; attempt++ {
		backoff := time.Duration(attempt) * 100 * time.Millisecond
		wait, err := e.post(ctx, body, backoff)
		if wait == 0 || attempt == maxAttempts {
			return err
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return err
		}
	}
}

func compress(body []byte) []byte {
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	_, _ = writer.Write(body) // Writes to memory cannot fail.
	_ = writer.Close()
	return compressed.Bytes()
}

// post makes one attempt. It returns how long to wait before another, or zero if
// there should be none. Its error never has the URL, which may hold a credential.
func (e *exporter) post(ctx context.Context, body []byte, backoff time.Duration) (wait time.Duration, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url.String(), bytes.NewReader(body))
	if err != nil {
		return 0, errors.Unwrap(err)
	}
	request.Header = e.header
	reply, err := e.client.Do(request)
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		return backoff, withURL.Err
	}
	defer reply.Body.Close()

	// The status counts even if the body cannot be read.
	answer, _ := io.ReadAll(io.LimitReader(reply.Body, 64<<10))
	if reply.StatusCode/100 == 2 {
		// The protocol forbids sending rejected spans again.
		return 0, parseRejection(answer, e.json)
	}
	switch reply.StatusCode {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		seconds, _ := strconv.ParseUint(reply.Header.Get("Retry-After"), 10, 16)
		wait = max(backoff, time.Duration(seconds)*time.Second)
	}
	return wait, fmt.Errorf("HTTP %d %s", reply.StatusCode, http.StatusText(reply.StatusCode))
}
