// Package otlp sends spans to the collector that the standard OTEL_* variables
// name, over HTTP. It stands in for the official exporter, which links gRPC and
// would slow every start of the program, traced or not.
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
	"os"
	"strconv"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
)

// A Provider makes spans, and exports them in the background. A collector that
// is slow or down never holds up whoever makes them.
type Provider struct {
	*sdk.TracerProvider
	exporter *exporter
	ended    atomic.Int64
}

// FromEnvironment returns nil if no traces are asked for.
func FromEnvironment() (*Provider, error) {
	const queued = 1 << 17
	if !wanted() {
		return nil, nil
	}
	settings, err := readSettings()
	if err != nil {
		return nil, err
	}
	service, err := resource.New(context.Background(),
		resource.WithAttributes(attribute.String("service.name", "starflow")), resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	var sizes []sdk.BatchSpanProcessorOption
	if os.Getenv("OTEL_BSP_MAX_QUEUE_SIZE") == "" {
		sizes = append(sizes, sdk.WithMaxQueueSize(queued))
	}
	p := &Provider{exporter: newExporter(settings)}
	p.TracerProvider = sdk.NewTracerProvider(sdk.WithResource(service),
		sdk.WithSpanProcessor(counter{sdk.NewBatchSpanProcessor(p.exporter, sizes...), &p.ended}))
	return p, nil
}

// Inherit returns ctx with the span that the TRACEPARENT variable names, if it names one.
func Inherit(ctx context.Context) context.Context {
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": os.Getenv("TRACEPARENT"), "tracestate": os.Getenv("TRACESTATE")})
}

// Close sends the spans that are left. Once ctx has ended, it waits a second at
// most. Its error says how many spans did not reach the collector, and why.
func (p *Provider) Close(ctx context.Context) error {
	e := p.exporter
	defer e.abandon()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, e.abandon) })()
	e.closing.Store(true)
	_ = p.Shutdown(context.Background()) // the exporter keeps its own errors
	lost := p.ended.Load() - e.sent
	if lost == 0 {
		return nil
	}
	if e.failure == nil {
		e.failure = errors.New("they were made faster than the collector took them; raise OTEL_BSP_MAX_QUEUE_SIZE")
	}
	return fmt.Errorf("%d of %d spans did not reach %s: %w", lost, p.ended.Load(), e.url.Host, e.failure)
}

// A counter counts the spans that should be exported, since a full queue drops them silently.
type counter struct {
	sdk.SpanProcessor
	ended *atomic.Int64
}

func (c counter) OnEnd(span sdk.ReadOnlySpan) {
	c.ended.Add(1)
	c.SpanProcessor.OnEnd(span)
}

// An exporter's methods are called by one goroutine at a time.
type exporter struct {
	*settings
	client  http.Client
	life    context.Context
	abandon func()
	closing atomic.Bool

	sent    int64
	failure error // the last one
	gaveUp  bool
}

func newExporter(s *settings) *exporter {
	e := &exporter{settings: s, client: http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &s.tls, ForceAttemptHTTP2: true},
		// A redirect could take the headers elsewhere, or turn the POST into a GET that succeeds.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	life, end := context.WithCancelCause(context.Background())
	e.life, e.abandon = life, func() { end(errors.New("the command was interrupted")) }
	return e
}

func (e *exporter) Shutdown(context.Context) error {
	e.client.CloseIdleConnections()
	return nil
}

// ExportSpans keeps its errors for Close; the SDK would log them over the progress.
func (e *exporter) ExportSpans(_ context.Context, spans []sdk.ReadOnlySpan) error {
	if e.gaveUp {
		return nil
	}
	err := e.send(encode(spans, e.json))
	if partly, ok := errors.AsType[*rejection](err); ok {
		e.failure, e.sent = err, e.sent+max(int64(len(spans))-partly.spans, 0)
	} else if err != nil {
		e.failure, e.gaveUp = err, e.closing.Load()
	} else {
		e.sent += int64(len(spans))
	}
	return nil
}

func (e *exporter) send(body []byte) error {
	const attempts = 3
	if e.gzip {
		var packed bytes.Buffer
		packer := gzip.NewWriter(&packed)
		_, _ = packer.Write(body) // memory takes every write
		_ = packer.Close()
		body = packed.Bytes()
	}
	ctx, cancel := context.WithTimeoutCause(e.life, e.timeout, fmt.Errorf("no answer within %s", e.timeout))
	defer cancel()
	for attempt := 1; ; attempt++ {
		wait, err := e.post(ctx, body, time.Duration(attempt)*100*time.Millisecond)
		if wait == 0 || attempt == attempts {
			return err
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return err
		}
	}
}

// post returns how long to wait before another try, or zero if there should be none.
func (e *exporter) post(ctx context.Context, body []byte, backoff time.Duration) (wait time.Duration, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url.String(), bytes.NewReader(body))
	if err != nil {
		return 0, errors.Unwrap(err)
	}
	request.Header = e.header
	reply, err := e.client.Do(request)
	if wrapped, failed := errors.AsType[*url.Error](err); failed {
		return backoff, wrapped.Err // without the URL
	}
	defer reply.Body.Close()
	answer, _ := io.ReadAll(io.LimitReader(reply.Body, 64<<10)) // the status holds without it
	if reply.StatusCode/100 == 2 {
		return 0, rejectionIn(answer, e.json) // the protocol forbids another try
	}
	switch reply.StatusCode {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		seconds, _ := strconv.ParseUint(reply.Header.Get("Retry-After"), 10, 16)
		wait = max(backoff, time.Duration(seconds)*time.Second)
	}
	return wait, fmt.Errorf("HTTP %d %s", reply.StatusCode, http.StatusText(reply.StatusCode))
}
