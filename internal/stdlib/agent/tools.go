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
	// HoldState says that a tool may change a value of the current attempt, which
	// the result of an earlier attempt's call would leave as it is.
	HoldState bool
}

// A tool's call takes the arguments as the model wrote them. An error that is
// Transient or Rejected is the model's to hear; any other ends the conversation.
type tool struct {
	model.Tool
	call func(t *script.Thread, arguments string) (model.Message, error)
	// server is the name of the tool's MCP server, or "" for a function.
	server string
}

// Add adds a function or an MCP server.
func (ts *Tools) Add(v starlark.Value) error {
	if server, ok := v.(*mcp.Server); ok {
		ts.servers = append(ts.servers, server)
		return nil
	}
	function, err := functionTool(v)
	if err != nil {
		return err
	}
	function.Name = portableName(function.Name)
	if find(ts.functions, function.Name) >= 0 {
		return fmt.Errorf("two tools have the name %q", function.Name)
	}
	ts.functions = append(ts.functions, function)
	return nil
}

// portableName returns a name that every provider accepts for a tool.
func portableName(name string) string {
	const longest = 64
	name = strings.Map(func(r rune) rune {
		if r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
			return r
		}
		return '_'
	}, name)
	if strings.IndexAny(name, "-0123456789") == 0 || name == "" { // Gemini wants a letter or an underscore first.
		name = "_" + name
	}
	return name[:min(len(name), longest)]
}

func find(tools []tool, name string) int {
	return slices.IndexFunc(tools, func(t tool) bool { return t.Name == name })
}

// An offer is the tools of one conversation.
type offer struct {
	tools []tool
	// instructions are what the MCP servers want the model to know.
	instructions []string
}

// open returns every tool, and starts the servers that are not running.
func (ts Tools) open(t *script.Thread) (offer, error) {
	o := offer{tools: slices.Clone(ts.functions)}
	for _, server := range ts.servers {
		listing, err := server.List(t)
		if err != nil {
			return offer{}, err
		}
		if listing.Instructions != "" {
			o.instructions = append(o.instructions, listing.Instructions)
		}
		for _, remote := range listing.Tools {
			added := tool{Tool: remote, server: listing.Name}
			added.Name = portableName(remote.Name)
			added.call = func(t *script.Thread, arguments string) (model.Message, error) {
				return server.Call(t, remote.Name, arguments)
			}
			o.tools = append(o.tools, added)
		}
	}
	return o, o.separateNames()
}

// separateNames puts its server's name before that of each MCP tool which shares one.
func (o offer) separateNames() error {
	uses := map[string]int{}
	for _, tool := range o.tools {
		uses[tool.Name]++
	}
	taken := map[string]bool{}
	for i := range o.tools {
		tool := &o.tools[i]
		if uses[tool.Name] > 1 && tool.server != "" {
			tool.Name = portableName(tool.server + "_" + tool.Name)
		}
		if taken[tool.Name] {
			const advice = "give each server a name of its own with mcp(…, name = …), or pick its tools"
			return engine.Fail(engine.Permanent, fmt.Errorf("two tools have the name %q: %s", tool.Name, advice))
		}
		taken[tool.Name] = true
	}
	return nil
}

func (o offer) described() []model.Tool {
	var described []model.Tool
	for _, tool := range o.tools {
		described = append(described, tool.Tool)
	}
	return described
}

// answer makes one call, and returns what to tell the model.
func (o offer) answer(t *script.Thread, call model.ToolCall) (model.Message, error) {
	result := model.Message{Content: fmt.Sprintf("Error: there is no tool named %q", call.Name)}
	if at := find(o.tools, call.Name); at >= 0 {
		var err error
		result, err = o.tools[at].call(t, cmp.Or(strings.TrimSpace(call.Arguments), "{}"))
		if err != nil && !isForTheModel(t, err) {
			return model.Message{}, err
		}
		if err != nil {
			result = model.Message{Content: "Error: " + err.Error()}
		}
	}
	result.Role = model.ToolResult
	result.ToolCallID = call.ID
	return result, nil
}

func isForTheModel(t *script.Thread, err error) bool {
	failure, ok := errors.AsType[*engine.Failure](err)
	return ok && !t.Fatal(err) && (failure.Kind == engine.Transient || failure.Kind == engine.Rejected)
}
