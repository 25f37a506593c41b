package model

import (
	"time"

	"github.com/starflow-lang/starflow/engine"
)

// A PackedRequest is a [Request] in a form that gob can take to another process.
// It has no OnText.
type PackedRequest struct {
	Model, BaseURL, APIKey string
	API                    API
	Headers                map[string]string
	Messages               []Message
	Tools                  []Tool
	MaxTokens              int
	ReasoningEffort        string
	Options, Schema        []byte
	Embed                  []string
	// These hold one element or none, since gob drops a pointer to a zero.
	Temperature []float64
	Price       []Price
}

// Pack returns r as plain data.
func (r *Request) Pack() PackedRequest {
	p := PackedRequest{
		Model: r.Model, BaseURL: r.BaseURL, APIKey: r.APIKey, API: r.API, Headers: r.Headers,
		Messages: r.Messages, Tools: r.Tools, MaxTokens: r.MaxTokens, ReasoningEffort: r.ReasoningEffort,
		Options: r.Options, Embed: r.Embed,
	}
	if r.Temperature != nil {
		p.Temperature = []float64{*r.Temperature}
	}
	if r.Price != nil {
		p.Price = []Price{*r.Price}
	}
	if r.Schema != nil {
		p.Schema = r.Schema.text
	}
	return p
}

// Unpack returns the request that was packed.
func (p *PackedRequest) Unpack() (*Request, error) {
	r := &Request{
		Model: p.Model, BaseURL: p.BaseURL, APIKey: p.APIKey, API: p.API, Headers: p.Headers,
		Messages: p.Messages, Tools: p.Tools, MaxTokens: p.MaxTokens, ReasoningEffort: p.ReasoningEffort,
		Options: p.Options, Embed: p.Embed,
	}
	if len(p.Temperature) > 0 {
		r.Temperature = &p.Temperature[0]
	}
	if len(p.Price) > 0 {
		r.Price = &p.Price[0]
	}
	if p.Schema == nil {
		return r, nil
	}
	var err error
	r.Schema, err = NewSchema(p.Schema)
	return r, err
}

// A PackedReply is a [Reply] for another process. If the reply says anything of a
// request that failed, it holds the error too, so that a replay of the one has the other.
type PackedReply struct {
	Reply      Reply
	Kind       engine.FailureKind
	Error      string
	RetryAfter time.Duration
}

// PackReply packs what [Model.Complete] returned. It gives back an error that it did not pack.
func PackReply(reply Reply, err error) (PackedReply, error) {
	isBlank := reply.Fault == "" && reply.Status == 0 && reply.Content == "" && reply.Usage.IsZero()
	if err == nil || isBlank {
		return PackedReply{Reply: reply}, err
	}
	failure := engine.AsFailure(err)
	return PackedReply{Reply: reply, Kind: failure.Kind, Error: failure.Message, RetryAfter: failure.RetryAfter}, nil
}

// UnpackReply reverses [PackReply].
func UnpackReply(p PackedReply, err error) (Reply, error) {
	if p.Error != "" {
		err = &engine.Failure{Kind: p.Kind, Message: p.Error, RetryAfter: p.RetryAfter}
	}
	return p.Reply, err
}
