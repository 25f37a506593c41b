package run

import (
	"github.com/starflow-lang/starflow/builtins"
	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/stdlib/mcp"
	"github.com/starflow-lang/starflow/internal/stdlib/model"
	"github.com/starflow-lang/starflow/internal/stdlib/model/provider"
	"github.com/starflow-lang/starflow/internal/stdlib/outbound"
	"github.com/starflow-lang/starflow/internal/tracing"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// Network is how a script, and the built-in providers of models, make requests.
type Network struct {
	outbound.Config
	// connect is nil unless the script itself may make requests.
	connect func(*effect.World, outbound.Config) outbound.Doer
}

// Granted reports whether the script itself may make requests.
func (n *Network) Granted() bool { return n.connect != nil }

// The next three functions are the only ways to the HTTP client, the providers
// and the MCP client, so that the linker drops those that a program never allows.

// AllowHTTP lets scripts make requests.
func (s *Settings) AllowHTTP() {
	s.Network.connect = sharedClient
	s.AllowMCP()
}

// AllowProviders has the built-in providers answer agents. lookup gives their keys and addresses.
func (s *Settings) AllowProviders(lookup func(name string) (string, bool)) {
	s.Models.Given = nil
	s.Models.Providers = lookup
	s.Models.connect = connectProviders
}

// AllowMCP lets agents use the MCP servers that the grants of commands and of the network reach.
func (s *Settings) AllowMCP() { s.Grants.NewMCPClient = mcp.NewClient }

func connectProviders(m *Models, world *effect.World, config outbound.Config) model.Model {
	client := &provider.Client{HTTP: sharedClient(world, config), LookupEnv: m.Providers, ProvidersOnly: world.HTTP == nil}
	world.Resolve = client.Resolve
	return client
}

// sharedClient returns the one pool of connections of a world that is not closed.
func sharedClient(world *effect.World, config outbound.Config) outbound.Doer {
	client, _ := world.Resource("http", func() effect.Resource { return outbound.New(config) })
	return client.(*outbound.Client)
}

// Models is who answers agents.
type Models struct {
	// Given wins over Providers, which [Settings.AllowProviders] sets.
	Given     model.Model
	Providers func(name string) (string, bool)
	// Wrappers enclose the model, the last one outermost.
	Wrappers []func(model.Model) model.Model

	// connect makes the model for Providers.
	connect func(*Models, *effect.World, outbound.Config) model.Model
}

// Mocked reports whether the offline mock answers.
func (m *Models) Mocked() bool {
	_, mocked := m.Given.(model.Mock)
	return mocked
}

// newWorld returns what one instance may reach, and its tracer, which is nil unless spans are wanted.
func (s *Settings) newWorld() (*effect.World, *tracing.Tracer) {
	world := &effect.World{Grants: s.Grants, Mode: s.mode, Clock: s.clock}
	if world.Clock == nil {
		world.Clock = engine.WallClock{}
	}

	if s.Network.Granted() {
		world.HTTP = s.Network.connect(world, s.Network.Config)
	}

	models := s.Models
	var tracer *tracing.Tracer
	if s.Spans != nil {
		tracer = tracing.New(s.Spans, &world.Secrets, s.TraceMessages)
		models.Wrappers = append([]func(model.Model) model.Model{tracer.Model}, models.Wrappers...)
	}
	models.grant(world, s.Network.Config)

	if s.Equip != nil {
		s.Equip(world)
	}
	return world, tracer
}

// grant gives world its model, and hides the providers' keys from all output.
func (m *Models) grant(world *effect.World, network outbound.Config) {
	for _, lookup := range []func(string) (string, bool){m.Providers, world.LookupEnv} {
		if lookup != nil {
			model.HideKeys(&world.Secrets, lookup)
		}
	}
	switch {
	case m.Given != nil:
		world.Model = m.Given
	case m.Providers != nil:
		world.Model = m.connect(m, world, network)
	default:
		return
	}
	for _, wrap := range m.Wrappers {
		world.Model = builtins.HostModel{Model: wrap(world.Model)}
	}
	if m.Mocked() {
		world.Model = model.Offline{Model: world.Model}
	}
}
