package mcp

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/starflow-lang/starflow/internal/stdlib/shell"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// exitTime is how long a server has to save its work and exit, once its input is closed.
const exitTime = 5 * time.Second

// A process is a server that the program has started.
type process struct {
	service *shell.Service
	link    link
	hurry   <-chan struct{}
}

func startProcess(ctx context.Context, env *effect.Env, command *shell.ServiceCommand) (peer, error) {
	service, err := command.Start(ctx, env)
	if err != nil {
		return nil, err
	}
	p := &process{service: service, hurry: env.Hurry}
	messages := &boundedLines{Closer: service.Stdout, lines: bufio.NewReader(service.Stdout)}
	p.link.streams = sdk.IOTransport{Reader: messages, Writer: service.Stdin, MaxLineLength: 2 * maxMessage}
	return p, nil
}

func (p *process) transport() sdk.Transport { return &p.link }
func (p *process) ended() <-chan struct{}   { return p.service.Ended() }
func (p *process) lost(error) bool          { return p.link.broken.Load() }

func (p *process) stop() error {
	p.service.Stop()
	return p.service.Err()
}

func (p *process) leave(session *sdk.ClientSession) {
	p.service.Stdin.Close()
	select {
	case <-p.service.Ended():
	case <-p.hurry:
	case <-time.After(exitTime):
	}
	p.service.Stop()
	p.link.broken.Store(true)
	if session != nil {
		_ = session.Close() // Its streams are closed already.
	}
}

// boundedLines passes on a server's messages, one to a line. In place of one that
// is too large it gives an error for the same call, so that the connection lasts.
type boundedLines struct {
	io.Closer
	lines   *bufio.Reader
	pending []byte
}

func (b *boundedLines) Read(p []byte) (int, error) {
	for len(b.pending) == 0 {
		var err error
		b.pending, err = b.nextLine()
		if err != nil && len(b.pending) == 0 {
			return 0, err
		}
	}
	n := copy(p, b.pending)
	b.pending = b.pending[n:]
	return n, nil
}

func (b *boundedLines) nextLine() ([]byte, error) {
	// Of a line that is too long, only this much of each end is kept.
	const edge = 200
	var line []byte
	tooLong := false
	for {
		part, err := b.lines.ReadSlice('\n')
		line = append(line, part...)
		if len(line) > maxMessage {
			tooLong = true
			line = append(line[:edge], line[len(line)-edge:]...)
		}
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
		case tooLong:
			return tooLargeReply(line), err
		default:
			return line, err
		}
	}
}

// tooLargeReply returns an error reply with the id that stands before or after a
// message's result. It returns nil if there is none, as in a notification.
func tooLargeReply(message []byte) []byte {
	const version = `(?:\s*,?\s*"jsonrpc"\s*:\s*"2\.0"\s*,?\s*)?`
	const id = `\s*"id"\s*:\s*(\d+)\s*`
	found := regexp.MustCompile(`^\s*\{` + version + id + `|,` + id + version + `\}\s*$`).FindSubmatch(message)
	if found == nil {
		return nil
	}
	const reply = `{"jsonrpc":"2.0","id":%s,"error":{"code":-32603,"message":%q}}` + "\n"
	return fmt.Appendf(nil, reply, bytes.Join(found[1:], nil), errTooLarge)
}
