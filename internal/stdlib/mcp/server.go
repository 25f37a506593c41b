// Package mcp gives agents the tools of Model Context Protocol servers: child
// processes, over their standard streams, and servers at a URL.
package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/stdlib/headers"
	"github.com/starflow-lang/starflow/internal/stdlib/model"
	"github.com/starflow-lang/starflow/internal/stdlib/outbound"
	"github.com/starflow-lang/starflow/internal/stdlib/shell"
	"github.com/starflow-lang/starflow/lang/diag"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// A Server is a script's description of a server. Descriptions of the same command
// or URL share one connection in a program, which opens when an agent first needs it.
type Server struct {
	// One of command and url is set.
	command *shell.ServiceCommand
	url     *url.URL
	headers headers.Set

	name    string   // "" for the one that the server gives
	picked  []string // nil for all its tools
	timeout time.Duration
}

// Func returns the function mcp.
func Func() *script.Builtin {
	params := shell.ServiceParams()
	params[0].Default = starlark.None // A url may stand in for the command.
	params = append(params,
		script.Optional("url", starlark.None,
			"The address of a server, in place of a command. It passes the outbound guard."),
		headers.Param(),
		script.Optional("tools", starlark.None, "The names of the tools that the model gets. The default is all."),
		script.Optional("name", starlark.None, "The prefix for tools whose names clash. The default is the server's name."),
		script.Optional("timeout", starlark.String("5m"), "How long one call may take."))
	const doc = "Returns a Model Context Protocol server, to list among an agent's `tools`. " +
		"It starts on first use, and stops when the program ends."
	return script.Func("mcp", doc, newServer, params...)
}

func newServer(_ *script.Thread, args *script.Args) (starlark.Value, error) {
	s := &Server{name: args.String("name"), picked: pickedArg(args), timeout: args.Duration("timeout")}
	if s.timeout == 0 {
		args.Reject("timeout", errors.New("want a duration above zero"))
	}
	switch {
	case args.Has("command") == args.Has("url"):
		return nil, errors.New("want either a command or a url")
	case args.Has("command") && args.Has("headers"):
		return nil, errors.New("headers are for a server at a url")
	case args.Has("command"):
		s.command = shell.ReadServiceCommand(args)
		return s, nil
	case args.Has("env") || args.Has("cwd"):
		return nil, errors.New("env and cwd are for a command, not for a server at a url")
	}
	var err error
	s.url, err = outbound.ParseURL(args.String("url"))
	if err != nil {
		return nil, fmt.Errorf("for parameter url: %w", err)
	}
	s.headers = headers.Read(args)
	return s, nil
}

func pickedArg(args *script.Args) []string {
	list := script.As[starlark.Sequence](args, "tools", "a list of names")
	if list == nil {
		return nil
	}
	picked := []string{}
	for v := range starlark.Elements(list) {
		name, ok := v.(starlark.String)
		if !ok {
			args.Reject("tools", fmt.Errorf("got %s, want a tool's name", v.Type()))
		}
		picked = append(picked, string(name))
	}
	return picked
}

func (s *Server) String() string {
	if s.url != nil {
		return fmt.Sprintf("mcp(url = %q)", outbound.Describe(s.url))
	}
	return fmt.Sprintf("mcp(%q)", s.command)
}

func (s *Server) Type() string          { return "mcp" }
func (s *Server) Freeze()               {}
func (s *Server) Truth() starlark.Bool  { return true }
func (s *Server) Hash() (uint32, error) { return 0, errors.New("unhashable type: mcp") }

// place is equal for servers that can share a connection.
func (s *Server) place() string {
	if s.url != nil {
		return fmt.Sprint(s.url, "\n", s.headers)
	}
	return s.command.Key()
}

// Identity is equal for servers that give a model the same tools.
func (s *Server) Identity() string { return fmt.Sprintf("%q %q %#v", s.place(), s.name, s.picked) }

// begin checks the grant that the server needs, and begins the effect.
func (s *Server) begin(env *effect.Env) error {
	switch {
	case s.url != nil && env.HTTP == nil:
		return effect.Denied(s.String(), "the network")
	case s.url != nil:
		return env.Begin(effect.Request, s.String())
	case !env.Commands:
		return effect.Denied(s.String(), "commands")
	}
	return env.Begin(effect.Command, s.String())
}

// A client is what [NewClient] returns.
type client interface {
	connection(context.Context, *effect.Env, *Server) (*connection, error)
}

// NewClient is for [effect.Grants]. It returns what keeps one server running.
func NewClient() effect.Resource { return newSupervisor() }

// use calls work, as a blocking effect, with a connection to the running server.
func (s *Server) use(t *script.Thread, work func(context.Context, *connection) error) error {
	env := effect.Of(t)
	if err := s.begin(env); err != nil {
		return err
	}
	resource, err := env.Resource("mcp "+s.place(), env.NewMCPClient)
	if err != nil {
		return err
	}
	t.Blocking(func() {
		var conn *connection
		conn, err = resource.(client).connection(t.Context(), env, s)
		if err == nil {
			err = work(t.Context(), conn)
		}
	})
	if err != nil {
		return fmt.Errorf("%s: %w", s, err)
	}
	return nil
}

// A Listing is what a server said of itself when it started.
type Listing struct {
	// Name is never empty.
	Name         string
	Instructions string
	Tools        []model.Tool
}

// List returns the server's listing, with the tools that the script picked.
func (s *Server) List(t *script.Thread) (Listing, error) {
	var listing Listing
	err := s.use(t, func(_ context.Context, conn *connection) (err error) {
		listing = conn.listing
		listing.Name = cmp.Or(s.name, listing.Name, "mcp")
		if s.picked != nil {
			listing.Tools, err = pick(listing.Tools, s.picked)
		}
		return err
	})
	return listing, err
}

func pick(offered []model.Tool, wanted []string) ([]model.Tool, error) {
	var names []string
	var picked []model.Tool
	for _, tool := range offered {
		names = append(names, tool.Name)
		if slices.Contains(wanted, tool.Name) {
			picked = append(picked, tool)
		}
	}
	for _, name := range wanted {
		if !slices.Contains(names, name) {
			hint := cmp.Or(diag.DidYouMean(name, names), "; it has "+model.Excerpt(strings.Join(names, ", ")))
			return nil, engine.Fail(engine.Permanent, fmt.Errorf("the server has no tool named %q%s", name, hint))
		}
	}
	return picked, nil
}
