package model

import (
	"cmp"

	"github.com/starflow-lang/starflow/engine"
)

// A Cost is an amount in US dollars. Its zero value is unknown, not free.
type Cost struct {
	Dollars float64
	Known   bool
}

// A Price is in US dollars for a million tokens.
type Price struct {
	Input, Output float64
	// CacheRead and CacheWrite replace Input for tokens that come from the
	// server's cache, or go into it.
	CacheRead, CacheWrite float64
}

// Of returns what a reply costs. That is unknown if the reply counts no tokens.
func (p Price) Of(reply *Reply) Cost {
	usage := reply.Usage
	if usage.PromptTokens+usage.CompletionTokens == 0 {
		return Cost{}
	}
	plain := max(usage.PromptTokens-reply.CachedTokens-reply.CacheWriteTokens, 0)
	// Gemini counts reasoning, which is billed as output, in the total alone.
	output := TotalTokens(usage) - usage.PromptTokens
	perMillion := float64(plain)*p.Input +
		float64(reply.CachedTokens)*p.CacheRead +
		float64(reply.CacheWriteTokens)*p.CacheWrite +
		float64(output)*p.Output
	return Cost{Dollars: perMillion / 1e6, Known: true}
}

// TotalTokens returns the total of a usage that may state only its parts.
func TotalTokens(usage engine.Usage) int {
	return max(usage.TotalTokens, usage.PromptTokens+usage.CompletionTokens)
}

// Share returns what a reply spent, under the name of its model.
func (r *Reply) Share(name string) engine.ModelUsage {
	return engine.ModelUsage{
		Model:            name,
		PromptTokens:     r.Usage.PromptTokens,
		CompletionTokens: r.Usage.CompletionTokens,
		TotalTokens:      TotalTokens(r.Usage),
		CachedTokens:     r.CachedTokens,
		Dollars:          r.Cost.Dollars,
		Unpriced:         !r.Cost.Known,
	}
}

// Name returns the model that gave a reply, as a script would name it. asked is the name in the request.
func (r *Reply) Name(asked string) string {
	if r.Model == "" {
		return cmp.Or(asked, "default")
	}
	if r.Provider == "" || r.Provider == "openai" {
		return r.Model
	}
	return r.Provider + "/" + r.Model
}
