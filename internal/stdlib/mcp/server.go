// Package mcp gives agents the tools of Model Context Protocol servers, which
// it runs as child processes and speaks to over their standard streams.
package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/stdlib/model"
	"github.com/starflow-lang/starflow/internal/stdlib/shell"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// A Server is a script's description of a server. Equal descriptions share one
// process in a program, which starts when an agent first needs it.
type Server struct{ command *shell.ServiceCommand }

// Func returns the function mcp.
func Func() *script.Builtin {
	return script.Func("mcp", "Returns a Model Context Protocol server, to list among an agent's `tools`. It starts on first use, and stops when the program ends.",
		func(t *script.Thread, args *script.Args) (starlark.Value, error) {
			return &Server{shell.ReadServiceCommand(args)}, nil
		}, shell.ServiceParams()...)
}

func (s *Server) String() string        { return fmt.Sprintf("mcp(%q)", s.command) }
func (s *Server) Type() string          { return "mcp" }
func (s *Server) Freeze()               {}
func (s *Server) Truth() starlark.Bool  { return true }
func (s *Server) Hash() (uint32, error) { return 0, errors.New("unhashable type: mcp") }

// use calls work, as a blocking effect, with a connection to the running server.
func (s *Server) use(t *script.Thread, work func(context.Context, *connection) error) error {
	env := effect.Of(t)
	if !env.Commands {
		return effect.Denied(s.String(), "commands")
	}
	if err := env.Begin(effect.Command, s.String()); err != nil {
		return err
	}
	resource, err := env.Resource("mcp "+s.command.Key(), func() effect.Resource { return newSupervisor() })
	if err != nil {
		return err
	}
	t.Blocking(func() {
		var conn *connection
		if conn, err = resource.(*supervisor).connection(t.Context(), env, s.command); err == nil {
			err = work(t.Context(), conn)
		}
	})
	if err != nil {
		return fmt.Errorf("%s: %w", s, err)
	}
	return nil
}

// Tools returns the tools that the server offered when it started.
func (s *Server) Tools(t *script.Thread) (tools []model.Tool, err error) {
	err = s.use(t, func(_ context.Context, conn *connection) error {
		tools = conn.tools
		return nil
	})
	return tools, err
}

// Call calls a tool once, with a JSON object of arguments. A fault of the call,
// or the server's death during it, is Transient.
func (s *Server) Call(t *script.Thread, name, arguments string) (text string, err error) {
	if !strings.HasPrefix(arguments, "{") || !json.Valid([]byte(arguments)) {
		return "", engine.Fail(engine.Rejected, errors.New("the arguments are not a JSON object"))
	}
	var result *sdk.CallToolResult
	var fault error // the model hears it, and need not know the server's command line
	err = s.use(t, func(ctx context.Context, conn *connection) error {
		result, fault = conn.session.CallTool(ctx, &sdk.CallToolParams{Name: name, Arguments: json.RawMessage(arguments)})
		switch _, refused := errors.AsType[*jsonrpc.Error](fault); {
		case fault == nil || refused || ctx.Err() != nil:
		case conn.link.broken.Load():
			fault = fmt.Errorf("the tool's server crashed during the call, which may or may not have taken effect: %w", conn.lost(fault))
		default:
			fault = fmt.Errorf("the call gave no usable result, and may or may not have taken effect: %w", fault)
		}
		return ctx.Err()
	})
	switch {
	case err != nil:
		return "", err
	case fault != nil:
		return "", engine.Fail(engine.Transient, fault)
	case result.IsError:
		return "", engine.Fail(engine.Transient, errors.New(cmp.Or(textOf(result), "the tool failed")))
	}
	return textOf(result), nil
}

// textOf returns a result as text, which names whatever cannot be passed on.
func textOf(result *sdk.CallToolResult) string {
	var parts []string
	hasText := false
	for _, content := range result.Content {
		part := "[content that is not text, left out]"
		switch c := content.(type) {
		case *sdk.TextContent:
			part, hasText = c.Text, hasText || c.Text != ""
		case *sdk.ResourceLink:
			part = fmt.Sprintf("[resource %s at %s]", c.Name, c.URI)
		case *sdk.EmbeddedResource:
			if c.Resource != nil && c.Resource.Blob == nil {
				part = c.Resource.Text
			}
		}
		parts = append(parts, part)
	}
	if !hasText && result.StructuredContent != nil {
		text, _ := json.Marshal(result.StructuredContent) // it was decoded from JSON
		parts = append(parts, string(text))
	}
	return strings.Join(parts, "\n")
}
