package run

import (
	"github.com/starflow-lang/starflow/builtins"
	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/stdlib/model"
	"github.com/starflow-lang/starflow/internal/stdlib/model/provider"
	"github.com/starflow-lang/starflow/internal/stdlib/outbound"
	"github.com/starflow-lang/starflow/internal/tracing"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// Network is how a script, and the built-in providers of models, make requests.
type Network struct {
	outbound.Config
	// Granted lets the script itself make requests.
	Granted bool
}

// Models is who answers agents.
type Models struct {
	// Given wins over Providers, which looks up the settings of the built-in providers.
	Given     model.Model
	Providers func(name string) (string, bool)
	// Wrappers enclose the model, the last one outermost.
	Wrappers []func(model.Model) model.Model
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

	var client *outbound.Client
	if s.Network.Granted || s.Models.Providers != nil {
		client = outbound.New(s.Network.Config)
		_, _ = world.Resource("http", func() effect.Resource { return client }) // A new world is not closed.
	}
	if s.Network.Granted {
		world.HTTP = client
	}

	models := s.Models
	var tracer *tracing.Tracer
	if s.Spans != nil {
		tracer = tracing.New(s.Spans, &world.Secrets, s.TraceMessages)
		models.Wrappers = append([]func(model.Model) model.Model{tracer.Model}, models.Wrappers...)
	}
	models.grant(world, client)

	if s.Equip != nil {
		s.Equip(world)
	}
	return world, tracer
}

// grant gives world its model, and hides the providers' keys from all output.
func (m *Models) grant(world *effect.World, client *outbound.Client) {
	for _, lookup := range []func(string) (string, bool){m.Providers, world.LookupEnv} {
		if lookup != nil {
			model.HideKeys(&world.Secrets, lookup)
		}
	}
	switch {
	case m.Given != nil:
		world.Model = m.Given
	case m.Providers != nil:
		world.Model = &provider.Client{HTTP: client, LookupEnv: m.Providers, ProvidersOnly: world.HTTP == nil}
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
