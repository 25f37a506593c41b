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
}

func (l *link) Connect(ctx context.Context) (_ sdk.Connection, err error) {
	l.Connection, err = l.streams.Connect(ctx)
	return l, err
}

func (l *link) Read(ctx context.Context) (jsonrpc.Message, error) {
	message, err := l.Connection.Read(ctx)
	return message, l.note(ctx, err)
}

func (l *link) Write(ctx context.Context, message jsonrpc.Message) error {
	return l.note(ctx, l.Connection.Write(ctx, message))
}

// note returns err, which breaks the link unless it is ctx's.
func (l *link) note(ctx context.Context, err error) error {
	if err != nil && !errors.Is(err, ctx.Err()) {
		l.broken.Store(true)
	}
	return err
}
