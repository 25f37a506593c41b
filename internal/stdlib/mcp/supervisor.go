package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/stdlib/model"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

const (
	maxRespawns = 3
	// steadyAfter is how long a server must run for its earlier crashes to be
	// forgotten, so that a long-lived host does not lose it for good.
	steadyAfter = 10 * time.Minute
	// startTimeout allows for a launcher that first downloads the server.
	startTimeout = 2 * time.Minute
	maxTools     = 1000
	// maxMessage bounds one message of a server, in bytes.
	maxMessage = 16 << 20
)

var errTooLarge = fmt.Errorf("the call was made, but its result is larger than %d MiB: ask for less", maxMessage>>20)

// A peer is the other end of one connection: a process, or a session at a URL.
type peer interface {
	transport() sdk.Transport
	// ended is closed when the peer can no longer be spoken to.
	ended() <-chan struct{}
	// lost reports whether a call's error means that the connection is beyond use.
	lost(error) bool
	// stop ends the peer at once, and returns how it ended, if that is known. It may be called again.
	stop() error
	// leave ends the peer and its session, which may be nil, in good order.
	leave(*sdk.ClientSession)
}

// A supervisor keeps one server running. A start belongs to no caller, so one
// task's timeout neither waits for it nor spoils it for the others.
type supervisor struct {
	life context.Context
	end  context.CancelFunc
	turn chan struct{} // held to touch the rest

	latest *connection
	starts int
}

// A connection is one life of a server. Its fields are set before ready closes.
type connection struct {
	ready, gone chan struct{}
	err         error
	peer        peer
	session     *sdk.ClientSession
	listing     Listing
	lived       time.Duration // set before gone closes
}

func newSupervisor() *supervisor {
	s := &supervisor{turn: make(chan struct{}, 1)}
	s.life, s.end = context.WithCancel(context.Background())
	return s
}

// Close stops the server, and returns when it has gone.
func (s *supervisor) Close() {
	s.end()
	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	if s.latest != nil {
		<-s.latest.gone
	}
}

// connection returns the running server, which it starts or respawns if need be.
func (s *supervisor) connection(ctx context.Context, env *effect.Env, server *Server) (*connection, error) {
	conn, err := s.current(ctx, env, server)
	if err != nil {
		return nil, err
	}
	select {
	case <-conn.ready:
		return conn, conn.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (s *supervisor) current(ctx context.Context, env *effect.Env, server *Server) (*connection, error) {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if s.life.Err() != nil {
		return nil, engine.Fail(engine.Permanent, errors.New("the program is closed"))
	}
	if s.latest != nil {
		select {
		case <-s.latest.peer.ended():
			<-s.latest.gone
		default:
			return s.latest, nil
		}
	}
	started, err := s.start(ctx, env, server)
	if err != nil {
		return nil, engine.Fail(engine.Permanent, err)
	}
	s.latest = &connection{ready: make(chan struct{}), gone: make(chan struct{}), peer: started}
	s.starts++
	go s.latest.live(s.life)
	return s.latest, nil
}

// start returns a new peer. A URL is tried as often as tasks ask, but a process is not.
func (s *supervisor) start(ctx context.Context, env *effect.Env, server *Server) (peer, error) {
	if server.url != nil {
		return newRemote(env, server)
	}
	if last := s.latest; last != nil {
		if last.lived >= steadyAfter {
			s.starts = 1
		}
		if s.starts > maxRespawns {
			return nil, fmt.Errorf("the server crashed again after %d respawns: %w", maxRespawns, last.peer.stop())
		}
		env.Logged("warn", fmt.Sprintf("respawning the MCP server %q: %v", server.command, last.peer.stop()))
	}
	return startProcess(ctx, env, server.command)
}

// live greets the server, and cleans up once it has died or life has ended.
func (c *connection) live(life context.Context) {
	defer close(c.gone)
	began := time.Now()
	if err := c.greet(life); err != nil {
		err = fmt.Errorf("the server did not start: %w", c.end(err))
		kind := engine.Permanent
		if engine.AsFailure(err).Kind == engine.Transient {
			kind = engine.Transient
		}
		c.err = engine.Fail(kind, err)
	}
	close(c.ready)
	select {
	case <-c.peer.ended():
	case <-life.Done():
	}
	c.peer.leave(c.session)
	c.lived = time.Since(began)
}

func (c *connection) greet(life context.Context) (err error) {
	ctx, cancel := context.WithTimeout(life, startTimeout)
	defer cancel()
	ourselves := &sdk.Implementation{Name: "starflow", Version: "1"}
	client := sdk.NewClient(ourselves, &sdk.ClientOptions{Capabilities: &sdk.ClientCapabilities{}})
	// The newest revision opens with a probe, on which some older servers exit or hang.
	options := &sdk.ClientSessionOptions{ProtocolVersion: "2025-11-25"}
	c.session, err = client.Connect(ctx, c.peer.transport(), options)
	if err != nil {
		return err
	}
	greeting := c.session.InitializeResult()
	c.listing.Instructions = greeting.Instructions
	if greeting.ServerInfo != nil {
		c.listing.Name = greeting.ServerInfo.Name
	}
	for tool, err := range c.session.Tools(ctx, nil) {
		if err != nil {
			return err
		}
		if len(c.listing.Tools) == maxTools {
			return fmt.Errorf("it offers more than %d tools", maxTools)
		}
		c.listing.Tools = append(c.listing.Tools, describe(tool))
	}
	return nil
}

func describe(tool *sdk.Tool) model.Tool {
	schema, _ := tool.InputSchema.(map[string]any)
	if schema == nil {
		schema = map[string]any{"type": "object"}
	}
	if schema["properties"] == nil {
		schema["properties"] = struct{}{} // OpenAI refuses an object without it.
	}
	delete(schema, "$schema")
	parameters, _ := json.Marshal(schema) // It was decoded from JSON.
	return model.Tool{Name: tool.Name, Description: tool.Description, Parameters: parameters}
}

// end stops a server that can no longer be spoken to, and returns both sides of why.
func (c *connection) end(cause error) error {
	cause = withoutURL(cause)
	if ending := c.peer.stop(); ending != nil {
		return fmt.Errorf("%w; %w", cause, ending)
	}
	return cause
}
