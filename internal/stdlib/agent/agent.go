// Package agent holds one conversation with a model: its instructions, its tool
// calls and the check of its answer. Each request passes the pacer, the budget
// and the breaker. Its errors say whether the task's policy should try again.
package agent

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/stdlib/headers"
	"github.com/starflow-lang/starflow/internal/stdlib/model"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/lang/value"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// An Agent is how a model is asked. Each use changes a copy.
type Agent struct {
	Name, Instructions string
	// Models are tried in order. None stands for the default.
	Models  []string
	BaseURL string
	API     model.API
	// Key is a string, a secret, or nil.
	Key     starlark.Value
	Headers headers.Set

	Temperature     *float64
	MaxTokens       int
	ReasoningEffort string
	Options         json.RawMessage
	Tools           Tools
	// MaxTurns bounds the replies in one conversation.
	MaxTurns int

	// Price and RateLimit may be nil.
	Price     *model.Price
	RateLimit *engine.RateLimit
	// CacheAge is how old a cached reply may be. Unless it is above zero, the cache is not used.
	CacheAge time.Duration
	Policy   Policy
}

// A Policy is what the task and the run that use an agent add to it.
type Policy struct {
	// RateLimit is the task's, or nil. Like the agent's, it counts each request.
	RateLimit *engine.RateLimit
	// These four may be nil. Memory is nil outside a task.
	Budget *Budget
	Cache  *Cache
	Memory *Memory
	Run    *Run
	// InLoop makes a fatal error halt the run, since each other item would meet it too.
	InLoop bool
	// InHandler says that a function asks, which may have asked other things before.
	InHandler bool
	// Retries is how often a request is repeated where starting afresh would
	// repeat a tool call or a paid request.
	Retries int
	// RetryDelay, unless it is nil, replaces the waits of 1, 2, 4 … seconds.
	RetryDelay *time.Duration
	// OnText, unless it is nil, gets each reply's text as it arrives.
	OnText func(text string)
}

// A Question starts a conversation, or continues one.
type Question struct {
	// History holds the earlier messages of the user and the assistant.
	History []model.Message
	Prompt  string
	// Feedback is the end of Prompt that tells of a rejection, or "". The cache keeps
	// the answer for the prompt without it, which is what the next run asks first.
	Feedback    string
	Attachments []model.Attachment
	// Schema is what the answer must fit, or nil.
	Schema *model.Schema
}

func (a Agent) String() string { return strings.TrimSpace("the agent " + a.Name) }

// Ask holds a conversation, and returns the answer: text, or data if there is a schema.
func (a Agent) Ask(t *script.Thread, q Question) (answer starlark.Value, err error) {
	s, err := a.begin(t, a.String())
	if err != nil {
		return nil, err
	}
	s.schema = q.Schema
	text, err := s.converse(q, false)
	answer = starlark.String(text)
	if err == nil && q.Schema != nil {
		answer, err = q.Schema.Parse(text)
		if err != nil && a.Policy.InHandler {
			// The handler has not seen this answer, so its next attempt needs only this one anew.
			failure := engine.AsFailure(err)
			failure.Unanswered = true
			return nil, failure
		}
	}
	if err != nil {
		return nil, err
	}
	s.accept()
	return answer, nil
}

// converse returns the model's answer. underWay says that the task has come too far to start again.
func (s *session) converse(q Question, underWay bool) (string, error) {
	a := s.agent
	offer, err := a.Tools.open(s.thread)
	if err != nil {
		return "", err
	}
	request := &s.request
	request.Schema = q.Schema
	request.Tools = offer.described()
	request.Messages = a.opening(q, offer.instructions, &s.env.Secrets)
	s.promptAt = len(request.Messages) - 1
	s.feedback = s.env.Secrets.Mask(q.Feedback)
	s.noteOpening()
	for turn := 1; ; turn++ {
		reply, err := s.ask(underWay || turn > 1)
		if err != nil || len(reply.ToolCalls) == 0 {
			return reply.Content, err
		}
		if turn >= a.MaxTurns {
			return "", engine.Fail(engine.Permanent, fmt.Errorf("%s still calls tools after max_turns = %d", a, turn))
		}
		reply.Role = model.Assistant
		request.Messages = append(request.Messages, reply.Message)
		for i, call := range reply.ToolCalls {
			result, err := s.callTool(offer, i, call)
			if err != nil {
				return "", err
			}
			request.Messages = append(request.Messages, result)
		}
	}
}

// opening returns the messages of a conversation's first request.
func (a Agent) opening(q Question, fromServers []string, secrets *value.Secrets) []model.Message {
	paragraphs := append([]string{a.Instructions}, fromServers...)
	if q.Schema != nil {
		paragraphs = append(paragraphs, q.Schema.InWords())
	}
	var messages []model.Message
	if system := strings.TrimSpace(strings.Join(paragraphs, "\n\n")); system != "" {
		messages = append(messages, model.Message{Role: model.System, Content: system})
	}
	messages = append(messages, q.History...)
	messages = append(messages, model.Message{Role: model.User, Content: q.Prompt, Attachments: q.Attachments})
	for i := range messages {
		messages[i].Content = secrets.Mask(messages[i].Content)
	}
	return messages
}

// begin checks the grant, and returns a session whose request has the agent's
// settings. what names the effect for the user.
func (a Agent) begin(t *script.Thread, what string) (*session, error) {
	env := effect.Of(t)
	if env.Model == nil {
		return nil, effect.Denied(what, "a model")
	}
	_, offline := env.Model.(model.Offline)
	if offline { // No server is involved, of either kind.
		a.CacheAge = NoCache
		a.Tools = Tools{}
		a.RateLimit = nil
		a.Policy.RateLimit = nil
	}
	if len(a.Models) == 0 {
		a.Models = []string{""}
	}
	if err := a.CheckModels(); err != nil {
		return nil, engine.Fail(engine.Permanent, err)
	}
	s := &session{agent: a, what: what, offline: offline, thread: t, env: env, memory: cmp.Or(a.Policy.Memory, &Memory{})}
	s.request = model.Request{
		BaseURL: a.BaseURL, API: a.API, Temperature: a.Temperature, MaxTokens: a.MaxTokens,
		ReasoningEffort: a.ReasoningEffort, Options: a.Options, Price: a.Price,
	}
	// In a task of a real run, the effect begins only with a request: a reply from the cache is none.
	if env.Mode != effect.Live || env.Attempt == nil {
		if err := s.beginEffect(); err != nil {
			return nil, err
		}
	}
	var err error
	s.request.APIKey, err = a.revealKey(env)
	if err != nil {
		return nil, err
	}
	s.request.Headers, err = a.Headers.Reveal(env)
	return s, err
}

func (a Agent) revealKey(env *effect.Env) (string, error) {
	secret, ok := a.Key.(value.Secret)
	if !ok {
		return strings.TrimSpace(value.Text(a.Key)), nil
	}
	key, err := env.Reveal(secret)
	return strings.TrimSpace(key), err
}

// CheckModels refuses a list of models that would take one provider's key to another.
func (a Agent) CheckModels() error {
	if a.BaseURL != "" || a.Key == nil && len(a.Headers) == 0 || len(a.Models) == 0 {
		return nil
	}
	first, _ := model.SplitName(a.Models[0])
	for _, name := range a.Models[1:] {
		if other, _ := model.SplitName(name); other != first {
			return fmt.Errorf("api_key and headers would go to both %s and %s: set %s and %s instead",
				first, other, model.KeyVariable(first), model.KeyVariable(other))
		}
	}
	return nil
}
