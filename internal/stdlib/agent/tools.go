package agent

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/stdlib/mcp"
	"github.com/starflow-lang/starflow/internal/stdlib/model"
	"github.com/starflow-lang/starflow/lang/script"
)

// Tools is what an agent may call. The zero value is empty.
type Tools struct {
	functions []tool
	servers   []*mcp.Server
}

// A tool's call takes the arguments as the model wrote them. An error that is
// Transient or Rejected is the model's to hear; any other ends the conversation.
type tool struct {
	model.Tool
	call func(t *script.Thread, arguments string) (string, error)
}

// Add adds a function or an MCP server.
func (ts *Tools) Add(v starlark.Value) error {
	if server, ok := v.(*mcp.Server); ok {
		ts.servers = append(ts.servers, server)
		return nil
	}
	function, err := functionTool(v)
	if err == nil {
		ts.functions, err = with(ts.functions, function)
	}
	return err
}

// with appends a tool under a name that every provider accepts.
func with(tools []tool, added tool) ([]tool, error) {
	const longestName = 64
	added.Name = strings.Map(func(r rune) rune {
		if r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
			return r
		}
		return '_'
	}, added.Name)
	added.Name = added.Name[:min(len(added.Name), longestName)]
	if find(tools, added.Name) >= 0 {
		return nil, fmt.Errorf("two tools have the name %q", added.Name)
	}
	return append(tools, added), nil
}

func find(tools []tool, name string) int {
	return slices.IndexFunc(tools, func(t tool) bool { return t.Name == name })
}

// list returns every tool, and starts the servers that are not running.
func (ts Tools) list(t *script.Thread) ([]tool, error) {
	tools := slices.Clip(ts.functions)
	for _, server := range ts.servers {
		offered, err := server.Tools(t)
		if err != nil {
			return nil, err
		}
		for _, remote := range offered {
			call := func(t *script.Thread, arguments string) (string, error) {
				return server.Call(t, remote.Name, arguments)
			}
			if tools, err = with(tools, tool{remote, call}); err != nil {
				return nil, engine.Fail(engine.Permanent, fmt.Errorf("%s: %w", server, err))
			}
		}
	}
	return tools, nil
}

// answer makes one call, and returns what to tell the model.
func answer(t *script.Thread, tools []tool, call model.ToolCall) (string, error) {
	at := find(tools, call.Name)
	if at < 0 {
		return fmt.Sprintf("Error: there is no tool named %q", call.Name), nil
	}
	result, err := tools[at].call(t, cmp.Or(strings.TrimSpace(call.Arguments), "{}"))
	if failure, ok := errors.AsType[*engine.Failure](err); ok && !t.Fatal(err) && (failure.Kind == engine.Transient || failure.Kind == engine.Rejected) {
		return "Error: " + err.Error(), nil
	}
	return result, err
}
