package model

import (
	"encoding/json"

	"github.com/starflow-lang/starflow/engine"
)

// A PackedRequest is a [Request] as plain data, for another process.
type PackedRequest struct {
	Model, BaseURL, APIKey string
	Messages               []packedMessage
	Tools                  []Tool
	Temperature            []float64 // none or one
	MaxTokens              int
	Schema                 []byte
}

// A PackedReply is a [Reply] as plain data.
type PackedReply struct {
	Message                       packedMessage
	Usage                         engine.Usage
	Provider, Model, FinishReason string
}

type packedMessage struct {
	Message   Message
	Reasoning reasoning
	Extras    []json.RawMessage // of each tool call
}

func (m *Message) pack() packedMessage {
	p := packedMessage{Message: *m, Reasoning: m.reasoning}
	for _, call := range m.ToolCalls {
		p.Extras = append(p.Extras, call.extra)
	}
	return p
}

func (p packedMessage) unpack() Message {
	p.Message.reasoning = p.Reasoning
	for i, extra := range p.Extras {
		p.Message.ToolCalls[i].extra = extra
	}
	return p.Message
}

// Pack returns r as plain data.
func (r *Request) Pack() PackedRequest {
	p := PackedRequest{Model: r.Model, BaseURL: r.BaseURL, APIKey: r.APIKey, Tools: r.Tools, MaxTokens: r.MaxTokens}
	for i := range r.Messages {
		p.Messages = append(p.Messages, r.Messages[i].pack())
	}
	if r.Temperature != nil {
		p.Temperature = []float64{*r.Temperature}
	}
	if r.Schema != nil {
		p.Schema = r.Schema.text
	}
	return p
}

// Unpack returns the request that was packed.
func (p *PackedRequest) Unpack() (r *Request, err error) {
	r = &Request{Model: p.Model, BaseURL: p.BaseURL, APIKey: p.APIKey, Tools: p.Tools, MaxTokens: p.MaxTokens}
	for _, m := range p.Messages {
		r.Messages = append(r.Messages, m.unpack())
	}
	if len(p.Temperature) > 0 {
		r.Temperature = &p.Temperature[0]
	}
	if p.Schema != nil {
		r.Schema, err = NewSchema(p.Schema)
	}
	return r, err
}

// Pack returns r as plain data.
func (r *Reply) Pack() PackedReply {
	return PackedReply{r.pack(), r.Usage, r.Provider, r.Model, r.FinishReason}
}

// Unpack returns the reply that was packed.
func (p *PackedReply) Unpack() Reply {
	return Reply{p.Message.unpack(), p.Usage, p.Provider, p.Model, p.FinishReason}
}
