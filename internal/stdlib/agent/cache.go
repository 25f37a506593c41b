package agent

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/stdlib/model"
	"github.com/starflow-lang/starflow/lang/value"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// The ages of [Agent.CacheAge] that are no duration. Zero leaves it to the workflow or the run.
const (
	NoCache time.Duration = -1
	AnyAge  time.Duration = math.MaxInt64
)

// A Cache is one run's use of the replies that runs share. The key of a reply is
// called its sample: the digest of its request and its server, and then its number
// among the equal requests of the run. It is safe for concurrent use.
type Cache struct {
	// Store is nil if there is nowhere to keep replies.
	Store engine.ReplyCache
	// Age is that for the agents and the workflows that state none.
	Age time.Duration
	// Count, unless it is nil, counts the equal requests of a run on many workers.
	// It adds one, and returns how many there have been.
	Count func(digest string) (int, error)

	warning sync.Once

	mu       sync.Mutex
	counts   map[string]int
	returned map[string][]string // by digest, the samples whose requests failed
	taken    map[string]bool     // the samples that tasks had before a resume
	awaiting map[string]*Memory  // by a task's path, the replies that its guardrails have yet to pass
}

// Reserve keeps the samples from before a resume for the tasks that had them.
func (c *Cache) Reserve(samples []string) {
	c.taken = make(map[string]bool, len(samples))
	for _, sample := range samples {
		c.taken[sample] = true
	}
}

// claim returns a sample that no other request of the run has.
func (c *Cache) claim(digest string, m *Memory) (string, error) {
	if own := takeSample(&m.samples, digest); own != "" {
		return own, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if returned := c.returned[digest]; len(returned) > 0 {
		c.returned[digest] = returned[1:]
		return returned[0], nil
	}
	for {
		number, err := c.next(digest)
		sample := digest + strconv.Itoa(number)
		if err != nil || !c.taken[sample] {
			return sample, err
		}
	}
}

func (c *Cache) next(digest string) (int, error) {
	if c.Count != nil {
		return c.Count(digest)
	}
	if c.counts == nil {
		c.counts = map[string]int{}
	}
	c.counts[digest]++
	return c.counts[digest], nil
}

// giveBack takes a sample whose request gave no answer, for the next equal one.
func (c *Cache) giveBack(sample string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.returned == nil {
		c.returned = map[string][]string{}
	}
	digest := sample[:digestSize]
	c.returned[digest] = append(c.returned[digest], sample)
}

// Hold keeps the replies of a task's body until [Cache.Release].
func (c *Cache) Hold(path string, m *Memory) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.awaiting == nil {
		c.awaiting = map[string]*Memory{}
	}
	if len(m.used) > 0 {
		c.awaiting[path] = m
	}
}

// Release returns what was held for a task, or an empty memory.
func (c *Cache) Release(path string) *Memory {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer delete(c.awaiting, path)
	return cmp.Or(c.awaiting[path], &Memory{})
}

// Keep stores the replies of an attempt that has succeeded.
func (c *Cache) Keep(env *effect.Env, m *Memory) {
	for _, note := range m.accepted {
		if data := encodeReply(note, &env.Secrets); data != nil && c.Store != nil {
			c.warn(env, c.Store.KeepReply(note.Sample, data))
		}
	}
}

// warn reports the cache's first error. The run can do without a cache.
func (c *Cache) warn(env *effect.Env, err error) {
	if err != nil {
		c.warning.Do(func() { env.Logged("warn", "replies are not cached: "+err.Error()) })
	}
}

// encodeReply encodes a tuple of the model, the text, the tool calls and the
// state. It returns nil for a reply that holds the text of a secret.
func encodeReply(note *engine.Note, secrets *value.Secrets) []byte {
	var calls starlark.Tuple
	for _, call := range note.ToolCalls {
		calls = append(calls, starlark.Tuple{
			starlark.String(call.ID), starlark.String(call.Name), starlark.String(call.Arguments),
		})
	}
	whole := starlark.Tuple{starlark.String(note.Name), starlark.String(note.Text), calls, note.State}
	data, err := value.Encode(nil, whole, secrets)
	plain, _ := value.Encode(nil, whole, nil)
	if err != nil || !bytes.Equal(data, plain) {
		return nil
	}
	return data
}

// decodeReply reads what encodeReply made, or returns nil.
func decodeReply(data []byte) *engine.Note {
	note := &engine.Note{Role: string(model.Assistant), From: "cache"}
	var calls starlark.Tuple
	whole, err := value.DecodeMasked(data)
	ok := err == nil && unpack(whole, &note.Name, &note.Text, &calls, &note.State)
	for _, packed := range calls {
		var call engine.ToolCall
		ok = ok && unpack(packed, &call.ID, &call.Name, &call.Arguments)
		note.ToolCalls = append(note.ToolCalls, call)
	}
	if !ok {
		return nil
	}
	return note
}

// askCached is askModel behind the cache.
func (s *session) askCached(server *server) (model.Reply, error) {
	cache := s.agent.Policy.Cache
	if s.agent.CacheAge <= 0 || cache == nil {
		return s.askModel(server, "")
	}
	if cache.Store == nil {
		cache.warn(s.env, errNoStore)
		return s.askModel(server, "")
	}
	target, err := s.target(server)
	if err != nil {
		return model.Reply{}, err
	}
	digest := digestOf([]byte(s.digestWithoutFeedback()), target.Server, target.Model)
	if sample := takeSample(&s.memory.spoilt, digest); sample != "" {
		return s.askFor(server, sample, s.memory.spoil)
	}
	sample, err := cache.claim(digest, s.memory)
	if err != nil {
		return model.Reply{}, err
	}
	if s.feedback != "" { // What the cache has may be the very reply that was rejected.
		return s.askFor(server, sample, s.memory.spoil)
	}
	data, err := cache.Store.Reply(sample, s.agent.CacheAge)
	if err != nil {
		return model.Reply{}, engine.Fail(engine.Exhausted, err) // To go on would be to pay for all of it again.
	}
	if reply, ok := s.reuse(sample, data); ok {
		s.memory.use(sample)
		return reply, nil
	}
	return s.askFor(server, sample, cache.giveBack)
}

// askFor asks a model for the reply that a sample is to hold. If none comes, it calls giveBack.
func (s *session) askFor(server *server, sample string, giveBack func(sample string)) (model.Reply, error) {
	reply, err := s.askModel(server, sample)
	if err != nil {
		giveBack(sample)
	} else {
		s.memory.use(sample)
	}
	return reply, err
}

// digestWithoutFeedback identifies the request as a first attempt would make it.
func (s *session) digestWithoutFeedback() string {
	if s.feedback == "" {
		return s.digest
	}
	request := s.request
	request.Messages = slices.Clone(request.Messages)
	prompt := &request.Messages[s.promptAt]
	prompt.Content = strings.TrimSuffix(prompt.Content, s.feedback)
	return digestRequest(&request, &s.env.Secrets)
}

// reuse returns the reply that the cache has given, if it has given one.
func (s *session) reuse(sample string, data []byte) (model.Reply, bool) {
	if data == nil {
		return model.Reply{}, false
	}
	note := decodeReply(data)
	if note == nil {
		return model.Reply{}, false
	}
	reply, ok := replyIn(note)
	if !ok || !s.isUsable(&reply) {
		return model.Reply{}, false
	}
	note.Key = s.key
	note.Sample = sample
	s.memory.LastReply = note.Text
	s.note(note)
	if s.agent.Policy.OnText != nil {
		(&liveText{show: s.agent.Policy.OnText}).end(note.Text)
	}
	return reply, true
}
