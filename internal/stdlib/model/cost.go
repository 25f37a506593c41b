package model

import "github.com/starflow-lang/starflow/engine"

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
