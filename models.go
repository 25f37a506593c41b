package starflow

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/starflow-lang/starflow/builtins"
	"github.com/starflow-lang/starflow/internal/stdlib/agent"
	"github.com/starflow-lang/starflow/internal/stdlib/model"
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
	// A ModelAttachment is an image or a PDF in a message.
	ModelAttachment = model.Attachment
)

// ModelFunc makes a [Model] of a function.
type ModelFunc func(context.Context, *ModelRequest) (ModelReply, error)

// Complete calls f.
func (f ModelFunc) Complete(ctx context.Context, r *ModelRequest) (ModelReply, error) {
	return f(ctx, r)
}

// AllowModels lets agents call the built-in providers. lookup, such as
// [os.LookupEnv], gives their keys and base URLs, and STARFLOW_MODEL. Scripts
// cannot read it. An agent's own api_base also needs [AllowHTTP].
func AllowModels(lookup func(name string) (string, bool)) Option {
	return option(func(c *config) { c.AllowProviders(lookup) })
}

// WithModel has m answer every agent.
func WithModel(m Model) Option {
	return option(func(c *config) {
		if m == nil {
			c.err = errors.Join(c.err, errors.New("WithModel: the model is nil"))
		}
		c.Models.Given = builtins.HostModel{Model: m}
	})
}

// MockModel answers every agent offline: with a marked echo of its prompt, or
// with a value that fits its schema.
func MockModel() Option { return option(func(c *config) { c.Models.Given = model.Mock{} }) }

// WrapModel puts wrap's model in front of whichever one is granted, to trace or
// cache its calls. It grants none. The last wrapper given is the outermost.
func WrapModel(wrap func(Model) Model) Option {
	return option(func(c *config) { c.Models.Wrappers = append(c.Models.Wrappers, wrap) })
}

// Tool is [Func] with a description, for a function that agents call. If fn takes
// one struct, the model sees its fields, each described by its jsonschema tag.
func Tool(name, description string, fn any) Option {
	return option(func(c *config) {
		Func(name, fn).apply(c)
		if f, _ := c.Functions[name].(*builtins.GoFunc); f != nil {
			f.Doc = description
		}
	})
}

// StreamReplies has a run report its agents' replies as they arrive, in events of
// kind [ReplyText]. Each reply ends with a line break.
func StreamReplies() RunOption { return func(c *runConfig) { c.StreamReplies = true } }

// MaxTokens ends a run, whatever on_error says, when it would start a model call
// after a budget is spent. The calls that are under way finish. A recorded run is
// then Waiting for a resume, and any other has Failed; either way its error wraps
// [ErrLimit]. The script's top level and the runs that it starts share one budget.
func MaxTokens(budget int) RunOption { return func(c *runConfig) { c.MaxTokens = budget } }

// MaxCost is [MaxTokens] for US dollars. It refuses a model whose price is neither
// listed nor given by its agent.
func MaxCost(dollars float64) RunOption { return func(c *runConfig) { c.MaxCost = dollars } }

// CacheReplies has agents reuse the replies that earlier runs accepted no longer ago
// than age, or with zero at any time, unless the script says otherwise. It needs
// [WithStore], or a cluster.
func CacheReplies(age time.Duration) RunOption {
	return func(c *runConfig) { c.CacheAge = cmp.Or(age, agent.AnyAge) }
}

// First pauses a recorded run as Waiting after so many items of an outermost loop.
// The result's FailureReason says what all of them would take. [Resume] does the rest.
func First(items int) RunOption { return func(c *runConfig) { c.First = items } }
