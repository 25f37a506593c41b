package mcp

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// A link carries one session's messages, and knows whether it still can. The
// SDK's errors do not tell: it reports some answers as a closed connection.
type link struct {
	sdk.Connection
	streams sdk.IOTransport
	broken  atomic.Bool
	writing chan struct{} // held while a message is written
}

func (l *link) Connect(ctx context.Context) (_ sdk.Connection, err error) {
	l.writing = make(chan struct{}, 1)
	l.Connection, err = l.streams.Connect(ctx)
	return l, err
}

func (l *link) Read(ctx context.Context) (jsonrpc.Message, error) {
	message, err := l.Connection.Read(ctx)
	return message, l.note(ctx, err)
}

// Write returns when ctx ends, even if the server does not read. A message that
// has been begun is still finished, so that the stream stays whole.
func (l *link) Write(ctx context.Context, message jsonrpc.Message) error {
	select {
	case l.writing <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	written := make(chan error, 1)
	go func() {
		written <- l.note(ctx, l.Connection.Write(ctx, message))
		<-l.writing
	}()
	select {
	case err := <-written:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// note returns err, which breaks the link unless it is ctx's.
func (l *link) note(ctx context.Context, err error) error {
	if err != nil && !errors.Is(err, ctx.Err()) {
		l.broken.Store(true)
	}
	return err
}
