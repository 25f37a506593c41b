package outbound

import (
	"context"
	"io"
)

// A Doer makes requests, as a [Client] does.
type Doer interface {
	Do(context.Context, Request) (*Response, error)
}

type meterKey struct{}

// A meter is told how many bytes are written to it.
type meter func(bytes int) error

func (m meter) Write(p []byte) (int, error) { return len(p), m(len(p)) }

// Metered returns a context under which spend is told of each part of a reply
// as it is read. Its error ends the request.
func Metered(ctx context.Context, spend func(bytes int) error) context.Context {
	return context.WithValue(ctx, meterKey{}, meter(spend))
}

func metered(ctx context.Context, body io.Reader) io.Reader {
	if m, ok := ctx.Value(meterKey{}).(meter); ok {
		return io.TeeReader(body, m)
	}
	return body
}
