package model

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"

	"github.com/starflow-lang/starflow/internal/stdlib/outbound"
	"github.com/starflow-lang/starflow/lang/value"
)

// defaultModel is used if neither the script nor STARFLOW_MODEL names one.
const defaultModel = "gpt-4o-mini"

// A provider is a service with a chat-completions endpoint. Its prefix, in
// capitals, starts the names of its _API_KEY and _BASE_URL variables.
type provider struct {
	prefix, origin, path string
	// alias is another variable for the base URL, which its own tools use.
	alias string
}

// providers starts with the one for names without a prefix.
var providers = [...]provider{
	{"openai", "https://api.openai.com", "/v1", "OPENAI_API_BASE"},
	{"anthropic", "https://api.anthropic.com", "/v1", ""},
	{"gemini", "https://generativelanguage.googleapis.com", "/v1beta/openai", ""},
	{"ollama", "http://localhost:11434", "/v1", "OLLAMA_HOST"},
	{"groq", "https://api.groq.com", "/openai/v1", ""},
	{"openrouter", "https://openrouter.ai", "/api/v1", ""},
}

func (p provider) keyVariable() string  { return strings.ToUpper(p.prefix) + "_API_KEY" }
func (p provider) baseVariable() string { return strings.ToUpper(p.prefix) + "_BASE_URL" }

// HideKeys registers the providers' API keys that are set.
func (c *Chat) HideKeys(secrets *value.Secrets) {
	for _, p := range providers {
		HideKey(secrets, p.keyVariable(), c.setting(p.keyVariable()))
	}
}

// HideKey registers an API key, unless it is too short to be one: local servers
// are given words such as "ollama" or "not-needed", and masking those would
// change every output that has them.
func HideKey(secrets *value.Secrets, name, key string) {
	const longestWord = len("not-needed")
	if len(key) > longestWord || len(key) >= 8 && strings.ContainsAny(key, "0123456789") {
		secrets.Add(name, key)
	}
}

func (c *Chat) setting(name string) string {
	text, _ := c.LookupEnv(name)
	return strings.TrimSpace(text)
}

// A target is where one request goes.
type target struct {
	base                 *url.URL
	provider, model, key string
	trusted              bool
}

func (c *Chat) target(r *Request) (target, error) {
	p, name := providers[0], cmp.Or(r.Model, c.setting("STARFLOW_MODEL"), defaultModel)
	for _, candidate := range providers {
		if bare, ok := strings.CutPrefix(name, candidate.prefix+"/"); ok {
			p, name = candidate, bare
			break
		}
	}
	own, configured, err := c.baseOf(p)
	if err != nil {
		return target{}, err
	}
	if r.BaseURL != "" {
		given, err := outbound.ParseURL(r.BaseURL)
		if err != nil {
			return target{}, fmt.Errorf("api_base: %w", err)
		}
		if !outbound.SameOrigin(given, own) || strings.TrimRight(given.Path, "/") != strings.TrimRight(own.Path, "/") {
			if c.ProvidersOnly {
				return target{}, errors.New("api_base needs access to the network, which the host has not granted")
			}
			return target{base: given, provider: p.prefix, model: name, key: r.APIKey}, nil
		}
	}
	key := cmp.Or(r.APIKey, c.setting(p.keyVariable()))
	if key == "" && !configured && p.prefix != "ollama" {
		return target{}, fmt.Errorf("the model %s has no API key: set %s, or %s for a server of your own, or try the workflow with --mock-llm",
			name, p.keyVariable(), p.baseVariable())
	}
	return target{own, p.prefix, name, key, true}, nil
}

// baseOf returns a provider's base URL, and whether the environment set it.
func (c *Chat) baseOf(p provider) (base *url.URL, configured bool, err error) {
	variable := p.baseVariable()
	if c.setting(variable) == "" && p.alias != "" {
		variable = p.alias
	}
	text := c.setting(variable)
	if variable == "OLLAMA_HOST" {
		text = ollamaURL(text)
	}
	if base, err = outbound.ParseURL(cmp.Or(text, p.origin+p.path)); err != nil {
		return nil, false, fmt.Errorf("%s: %w", variable, err)
	}
	// OpenAI's clients take the variable as the whole base; the others' add the path.
	if strings.Trim(base.Path, "/") == "" && p.prefix != "openai" {
		base.Path = p.path
	}
	return base, text != "", nil
}

// ollamaURL reads OLLAMA_HOST as Ollama does: it may be quoted, and lack a scheme, a host or a port.
func ollamaURL(text string) string {
	if text = strings.Trim(text, `"' `); text == "" || strings.Contains(text, "://") {
		return text
	}
	address, path, _ := strings.Cut(text, "/")
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host = strings.Trim(address, "[]")
	}
	return "http://" + net.JoinHostPort(cmp.Or(host, "127.0.0.1"), cmp.Or(port, "11434")) + "/" + path
}
