package provider

import (
	"net/http"
	"strings"
)

// features is a set of parts of a request that some servers refuse, and that a
// request can do without. The client learns which from the servers' errors.
type features uint8

const (
	// nativeSchema is the protocol's field for a schema. The system message states it too.
	nativeSchema features = 1 << iota
	// oldTokenLimit is max_tokens. OpenAI's reasoning models refuse it wherever they
	// are served, while many other servers ignore max_completion_tokens.
	oldTokenLimit
	// returnedReasoning is a model's reasoning, sent back with its tools' results.
	returnedReasoning
	// toolAttachments are the images and PDFs in tools' results.
	toolAttachments
	// streamUsage asks for the count of tokens at the end of a stream.
	streamUsage
)

// use reports whether the request may have a feature, and notes that it does.
func (c *call) use(feature features) bool {
	if c.refused&feature != 0 {
		return false
	}
	c.used |= feature
	return true
}

// blamedBy returns the one among f that a server's error complains of, or zero.
func (f features) blamedBy(status int, message string) features {
	// llama.cpp gives 500 for what it does not support.
	unsupported := status == http.StatusInternalServerError && mentions(message, "not supported", "unsupported")
	if status != http.StatusBadRequest && status != http.StatusUnprocessableEntity && !unsupported {
		return 0
	}
	switch {
	case f&oldTokenLimit != 0 && mentions(message, "max_completion_tokens") && mentions(message, "support", "instead"):
		return oldTokenLimit
	case f&streamUsage != 0 && mentions(message, "stream_options"):
		return streamUsage
	case f&nativeSchema != 0 && blamesSchema(message):
		return nativeSchema
	case f&returnedReasoning != 0 && mentions(message, "reasoning", "encrypted") && !mentions(message, "effort"):
		return returnedReasoning
	case f&toolAttachments != 0 && mentions(message, "image", "multimodal", "vision", "pdf", "must be a string"):
		return toolAttachments
	}
	return 0
}

func blamesSchema(message string) bool {
	ofTool := mentions(message, "for function", "input_schema", "tools[", "tools.", "did not match schema")
	return !ofTool && mentions(message, "response_format", "response format", "text.format", "output_config.format",
		"output_config:", "output format", "schema", "structured output", "grammar", "json mode")
}

// mentions reports whether text has any of the phrases, which are in lower case.
func mentions(text string, phrases ...string) bool {
	text = strings.ToLower(text)
	for _, phrase := range phrases {
		if strings.Contains(text, phrase) {
			return true
		}
	}
	return false
}

func (c *Client) refusedBy(to target) features {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.refused[to.String()]
}

func (c *Client) noteRefused(to target, feature features) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.refused == nil {
		c.refused = map[string]features{}
	}
	c.refused[to.String()] |= feature
}
