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
	"github.com/starflow-lang/starflow/internal/stdlib/shell"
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
)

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
	service     *shell.Service
	link        link
	session     *sdk.ClientSession
	tools       []model.Tool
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
func (s *supervisor) connection(ctx context.Context, env *effect.Env, command *shell.ServiceCommand) (*connection, error) {
	conn, err := s.current(ctx, env, command)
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

func (s *supervisor) current(ctx context.Context, env *effect.Env, command *shell.ServiceCommand) (*connection, error) {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if s.life.Err() != nil {
		return nil, engine.Fail(engine.Permanent, errors.New("the program is closed"))
	}
	if last := s.latest; last != nil {
		select {
		case <-last.service.Ended():
			<-last.gone
		default:
			return last, nil
		}
		if last.lived >= steadyAfter {
			s.starts = 1
		}
		if s.starts > maxRespawns {
			return nil, engine.Fail(engine.Permanent, fmt.Errorf("the server crashed again after %d respawns: %w", maxRespawns, last.service.Err()))
		}
		env.Logged("warn", fmt.Sprintf("respawning the MCP server %q: %v", command, last.service.Err()))
	}
	service, err := command.Start(ctx, env)
	if err != nil {
		return nil, engine.Fail(engine.Permanent, err)
	}
	s.latest = &connection{ready: make(chan struct{}), gone: make(chan struct{}), service: service}
	s.starts++
	go s.latest.live(s.life)
	return s.latest, nil
}

// live greets the server, and cleans up once it has died or life has ended.
func (c *connection) live(life context.Context) {
	defer close(c.gone)
	began := time.Now()
	if err := c.greet(life); err != nil {
		c.err = engine.Fail(engine.Permanent, fmt.Errorf("the server did not start: %w", c.lost(err)))
	}
	close(c.ready)
	select {
	case <-c.service.Ended():
	case <-life.Done():
	}
	c.service.Stop()
	c.link.broken.Store(true)
	if c.session != nil {
		_ = c.session.Close() // its streams are closed already
	}
	c.lived = time.Since(began)
}

func (c *connection) greet(life context.Context) (err error) {
	ctx, cancel := context.WithTimeout(life, startTimeout)
	defer cancel()
	client := sdk.NewClient(&sdk.Implementation{Name: "starflow", Version: "1"}, &sdk.ClientOptions{Capabilities: &sdk.ClientCapabilities{}})
	// The newest revision opens with a probe, on which some older servers exit or hang.
	options := &sdk.ClientSessionOptions{ProtocolVersion: "2025-11-25"}
	c.link.streams = sdk.IOTransport{Reader: c.service.Stdout, Writer: c.service.Stdin}
	if c.session, err = client.Connect(ctx, &c.link, options); err != nil {
		return err
	}
	for tool, err := range c.session.Tools(ctx, nil) {
		if err != nil {
			return err
		}
		if len(c.tools) == maxTools {
			return fmt.Errorf("it offers more than %d tools", maxTools)
		}
		schema, _ := tool.InputSchema.(map[string]any)
		if schema == nil {
			schema = map[string]any{"type": "object"}
		}
		if schema["properties"] == nil {
			schema["properties"] = struct{}{} // OpenAI refuses an object without it
		}
		delete(schema, "$schema")
		parameters, _ := json.Marshal(schema) // it was decoded from JSON
		c.tools = append(c.tools, model.Tool{Name: tool.Name, Description: tool.Description, Parameters: parameters})
	}
	return nil
}

// lost stops a server that can no longer be spoken to, and returns both sides of why.
func (c *connection) lost(cause error) error {
	c.service.Stop()
	return fmt.Errorf("%w; %w", cause, c.service.Err())
}
