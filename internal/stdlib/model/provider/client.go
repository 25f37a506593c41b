// Package provider is the client for the services that run models. It has a file
// for each protocol, and makes one HTTP request for each call.
package provider

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/stdlib/model"
	"github.com/starflow-lang/starflow/internal/stdlib/outbound"
)

const requestTimeout = 10 * time.Minute

// A Client is the [model.Model] that reaches the providers. It is safe for concurrent use.
type Client struct {
	HTTP outbound.Doer
	// LookupEnv gives the providers' keys and base URLs, and STARFLOW_MODEL.
	LookupEnv func(name string) (string, bool)
	// ProvidersOnly refuses a request with a base URL of its own.
	ProvidersOnly bool

	mu      sync.Mutex
	refused map[string]features // by target
}

// A protocol is one way to write a request and read its reply.
type protocol interface {
	endpoint(base *url.URL) *url.URL
	// encode returns what to send as JSON.
	encode(*call) any
	// decode reads the body of a reply whose status was a success. A gateway that
	// has sent its status reports errors there, which decode returns as a *serverError.
	decode(c *call, body []byte, reply *model.Reply) error
	newStream() stream
}

func protocolOf(api model.API) protocol {
	switch api {
	case model.Responses:
		return responsesProtocol{}
	case model.Messages:
		return messagesProtocol{}
	case embeddings:
		return embeddingsProtocol{}
	}
	return chatProtocol{}
}

// A call is one request on its way.
type call struct {
	*model.Request
	to target
	// refused is what the server is known to refuse, and used is what the request has.
	refused, used features
}

// Complete makes exactly one request.
func (c *Client) Complete(ctx context.Context, r *model.Request) (model.Reply, error) {
	to, err := c.target(r)
	reply := model.Reply{Provider: to.provider, Model: to.model}
	if err != nil {
		reply.Fault = model.ModelUnusable
		if errors.Is(err, errNoKey) {
			reply.Fault = model.KeyRefused
		}
		err = engine.Fail(engine.Permanent, err)
	} else {
		err = c.exchange(ctx, &call{Request: r, to: to, refused: c.refusedBy(to)}, &reply)
	}
	reply.Usage.TotalTokens = model.TotalTokens(reply.Usage)
	if !reply.Cost.Known {
		reply.Cost = costOf(r, &reply)
	}
	if err != nil {
		return reply, fmt.Errorf("model %s: %w", to.model, err)
	}
	return reply, nil
}

// exchange sends a request, and fills in the reply.
func (c *Client) exchange(ctx context.Context, sent *call, reply *model.Reply) error {
	protocol := protocolOf(sent.to.api)
	body, err := sent.body(protocol)
	if err != nil {
		return engine.Fail(engine.Permanent, err)
	}
	request := outbound.Request{
		Method: http.MethodPost, URL: protocol.endpoint(sent.to.base), Header: c.header(sent.to, sent.Request),
		Body: body, Timeout: requestTimeout, Trusted: sent.to.trusted, KeepMethod: true,
	}
	var events *eventReader
	if sent.OnText != nil {
		events = &eventReader{stream: protocol.newStream(), onText: sent.OnText}
		request.Watch = events.read
	}
	response, err := c.HTTP.Do(ctx, request)
	if err != nil {
		reply.Fault = connectionFault(err)
		return err
	}
	reply.RequestsLeft = allowanceIn(response.Header, "requests")
	reply.TokensLeft = allowanceIn(response.Header, "tokens")
	if response.Status/100 != 2 {
		return c.refusal(sent, errorIn(response.Body), response.Status, response.Header, reply)
	}
	body = response.Body
	if events != nil && strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		body, err = events.whole()
	}
	if err == nil {
		err = protocol.decode(sent, body, reply)
	}
	if fault, ok := errors.AsType[*serverError](err); ok {
		return c.refusal(sent, fault, fault.status(), response.Header, reply)
	}
	if err != nil {
		return err
	}
	return finish(reply)
}

// connectionFault classes an error that came in place of a reply.
func connectionFault(err error) model.Fault {
	switch engine.AsFailure(err).Kind {
	case engine.Transient:
		return model.Unavailable
	case engine.Permanent:
		return model.ModelUnusable // The guard or the server's certificate forbids it.
	}
	return ""
}

// refusal returns the failure for a server's error, and learns what it can from it.
func (c *Client) refusal(sent *call, e *serverError, status int, header http.Header, reply *model.Reply) error {
	var failure *engine.Failure
	failure, reply.Fault = e.failure(status, header)
	reply.Status = status
	blamed := sent.used.blamedBy(status, failure.Message)
	if blamed != 0 {
		c.noteRefused(sent.to, blamed)
		reply.Fault = model.Adapted
		failure.Kind = engine.Transient
	}
	return failure
}

// finish completes a decoded reply, and returns an error unless the model said all that it had to.
func finish(reply *model.Reply) error {
	reply.Role = model.Assistant
	for i := range reply.ToolCalls {
		call := &reply.ToolCalls[i]
		call.Arguments = cmp.Or(strings.TrimSpace(call.Arguments), "{}")
		if call.ID == "" { // Gemini may give none, yet each result must name its call.
			call.ID = "call_" + rand.Text()
		}
	}
	wantsTools := reply.FinishReason == "tool_calls" || reply.FinishReason == "tool_use"
	if wantsTools && len(reply.ToolCalls) == 0 {
		return engine.Fail(engine.Transient, errors.New("the reply holds neither an answer nor a tool call"))
	}
	return model.CheckFinish(reply.FinishReason)
}

// body returns the request as JSON.
func (c *call) body(p protocol) ([]byte, error) {
	most := mostTools(c.to)
	if most > 0 && len(c.Tools) > most {
		return nil, fmt.Errorf("the agent has %d tools, and %s takes %d: pick some with mcp(…, tools = […])",
			len(c.Tools), c.to.provider, most)
	}
	body, err := json.Marshal(p.encode(c))
	if err != nil || len(c.Options) == 0 {
		return body, err
	}
	return merged(body, c.Options), nil
}

// mostTools returns how many tools a request may have, or zero if that is not known.
func mostTools(to target) int {
	switch {
	case to.provider == "gemini":
		return 512
	case to.provider == "groq", to.atOpenAI() && to.api == model.Chat:
		return 128
	}
	return 0
}

// merged returns the JSON base with more laid over it. Objects are merged, lists
// are joined, and null removes a field.
func merged(base, more json.RawMessage) json.RawMessage {
	var fields, moreFields map[string]json.RawMessage
	if json.Unmarshal(base, &fields) == nil && fields != nil && json.Unmarshal(more, &moreFields) == nil {
		for name, field := range moreFields {
			if string(field) == "null" {
				delete(fields, name)
			} else {
				fields[name] = merged(fields[name], field)
			}
		}
		return toJSON(fields)
	}
	var items, moreItems []json.RawMessage
	if json.Unmarshal(base, &items) == nil && json.Unmarshal(more, &moreItems) == nil {
		return toJSON(append(items, moreItems...))
	}
	return more
}

// toJSON encodes a value that holds only text, finite numbers and valid JSON.
func toJSON(v any) json.RawMessage {
	text, _ := json.Marshal(v)
	return text
}

// parseBody decodes a reply's body, which should be what is described.
func parseBody(body []byte, into any, described string) error {
	if err := json.Unmarshal(body, into); err != nil {
		return unreadable(fmt.Sprintf("is not %s (%v)", described, err), body)
	}
	return nil
}

func unreadable(why string, body []byte) error {
	return engine.Fail(engine.Transient, fmt.Errorf("the reply %s: %s", why, model.Excerpt(string(body))))
}

func refusedToAnswer(reason string) error {
	return engine.Fail(engine.Permanent, fmt.Errorf("it refused: %s", model.Excerpt(reason)))
}

// native returns what this same target sent with a message, or nil.
func (c *call) native(m model.Message) json.RawMessage {
	if m.Native.Sender != c.to.String() {
		return nil
	}
	return m.Native.JSON
}

func (c *call) newNative(v any) model.Native {
	return model.Native{Sender: c.to.String(), JSON: toJSON(v)}
}

// systemText returns a system message. It leaves out the schema in words only
// for OpenAI: other servers may ignore their own field, or not show it to the model.
func (c *call) systemText(m model.Message) string {
	if c.used&nativeSchema != 0 && c.to.atOpenAI() {
		return strings.TrimSpace(strings.TrimSuffix(m.Content, c.Schema.InWords()))
	}
	return m.Content
}

// toolResult returns the text of a tool's result, and the attachments that the server can take.
func (c *call) toolResult(m model.Message) (string, []model.Attachment) {
	if len(m.Attachments) == 0 || c.use(toolAttachments) {
		return m.Content, m.Attachments
	}
	return m.Content + "\n[left out, since this model cannot see it]", nil
}

// objectArguments returns a tool call's arguments as they go back to a server,
// which may refuse any that are not a JSON object.
func objectArguments(call model.ToolCall) string {
	if strings.HasPrefix(call.Arguments, "{") && json.Valid([]byte(call.Arguments)) {
		return call.Arguments
	}
	return "{}"
}

func dataURL(a model.Attachment) string {
	return "data:" + a.MediaType + ";base64," + base64.StdEncoding.EncodeToString(a.Data)
}

// pdfName names the PDF at a place among a message's attachments, as OpenAI demands.
func pdfName(index int) string { return fmt.Sprintf("attachment-%d.pdf", index+1) }
