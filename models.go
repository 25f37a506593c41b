package starflow

import (
	"context"
	"errors"

	"github.com/starflow-lang/starflow/builtins"
	"github.com/starflow-lang/starflow/internal/stdlib/model"
	"github.com/starflow-lang/starflow/internal/stdlib/outbound"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

type (
	// A Model answers agents. It is called concurrently, with the task's context,
	// and should not retry: its errors are retried as those of a [Func] are.
	Model = model.Model
	// A ModelRequest is one turn of an agent's conversation.
	ModelRequest = model.Request
	// A ModelReply is the model's message, who gave it, and what it cost.
	ModelReply = model.Reply
	// A ModelMessage is one entry of a conversation.
	ModelMessage = model.Message
	// A ModelTool describes a function that the model may ask for.
	ModelTool = model.Tool
	// A ModelToolCall asks for one call of a tool.
	ModelToolCall = model.ToolCall
)

// ModelFunc makes a [Model] of a function.
type ModelFunc func(context.Context, *ModelRequest) (ModelReply, error)

// Complete calls f.
func (f ModelFunc) Complete(ctx context.Context, r *ModelRequest) (ModelReply, error) {
	return f(ctx, r)
}

type modelConfig struct {
	// The last option to choose a model sets one of these two.
	given     Model
	providers func(name string) (string, bool)

	wrappers []func(Model) Model
}

// AllowModels lets agents call the built-in providers. lookup, such as
// [os.LookupEnv], gives their keys and base URLs, and STARFLOW_MODEL. Scripts
// cannot read it. An agent's own api_base also needs [AllowHTTP].
func AllowModels(lookup func(name string) (string, bool)) Option {
	return option(func(c *config) { c.models.given, c.models.providers = nil, lookup })
}

// WithModel has m answer every agent.
func WithModel(m Model) Option {
	return option(func(c *config) {
		if m == nil {
			c.err = errors.Join(c.err, errors.New("WithModel: the model is nil"))
		}
		c.models.given = builtins.HostModel{Model: m}
	})
}

// MockModel answers every agent offline: with a marked echo of its prompt, or
// with a value that fits its schema.
func MockModel() Option { return option(func(c *config) { c.models.given = model.Mock{} }) }

// WrapModel puts wrap's model in front of whichever one is granted, to trace or
// cache its calls. It grants none. The last wrapper given is the outermost.
func WrapModel(wrap func(Model) Model) Option {
	return option(func(c *config) { c.models.wrappers = append(c.models.wrappers, wrap) })
}

// Tool is [Func] with a description, for a function that agents call. If fn takes
// one struct, the model sees its fields, each described by its jsonschema tag.
func Tool(name, description string, fn any) Option {
	return option(func(c *config) {
		Func(name, fn).apply(c)
		if f, _ := c.functions[name].(*builtins.GoFunc); f != nil {
			f.Doc = description
		}
	})
}

// MaxTokens halts a run, whatever on_error says, once its model calls pass a
// budget. The script's top level and the runs that it starts share one budget.
func MaxTokens(budget int) RunOption { return func(c *runConfig) { c.maxTokens = budget } }

// grant gives world its model, and hides the providers' keys from all output.
func (c *modelConfig) grant(world *effect.World, client *outbound.Client) {
	for _, lookup := range []func(string) (string, bool){c.providers, world.LookupEnv} {
		if lookup != nil {
			(&model.Chat{LookupEnv: lookup}).HideKeys(&world.Secrets)
		}
	}
	switch {
	case c.given != nil:
		world.Model = c.given
	case c.providers != nil:
		world.Model = &model.Chat{HTTP: client, LookupEnv: c.providers, ProvidersOnly: world.HTTP == nil}
	default:
		return
	}
	for _, wrap := range c.wrappers {
		world.Model = builtins.HostModel{Model: wrap(world.Model)}
	}
	if _, mocked := c.given.(model.Mock); mocked {
		world.Model = model.Offline{Model: world.Model}
	}
}
