package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/starflow-lang/starflow/internal/stdlib/model"
	"github.com/starflow-lang/starflow/internal/stdlib/outbound"
)

const (
	// DefaultModel is used if neither the script nor STARFLOW_MODEL names one.
	DefaultModel = "gpt-5.4-mini"
	// defaultEmbedder is used if embed is given no model.
	defaultEmbedder = "text-embedding-3-small"
)

// A service is where a provider is found, unless the environment says otherwise.
type service struct {
	origin, path string
	// alias is another variable for the base URL, which the provider's own tools use.
	alias string
}

func serviceOf(provider string) service {
	switch provider {
	case "anthropic":
		return service{origin: "https://api.anthropic.com", path: "/v1"}
	case "gemini":
		return service{origin: "https://generativelanguage.googleapis.com", path: "/v1beta/openai"}
	case "ollama":
		return service{origin: "http://localhost:11434", path: "/v1", alias: "OLLAMA_HOST"}
	case "groq":
		return service{origin: "https://api.groq.com", path: "/openai/v1"}
	case "openrouter":
		return service{origin: "https://openrouter.ai", path: "/api/v1"}
	}
	return service{origin: "https://api.openai.com", path: "/v1", alias: "OPENAI_API_BASE"}
}

func baseVariable(provider string) string { return strings.ToUpper(provider) + "_BASE_URL" }

// A target is where one request goes.
type target struct {
	base                 *url.URL
	provider, model, key string
	api                  model.API
	// trusted says that the operator chose base, and not the script.
	trusted bool
}

// String tells targets apart, without their keys.
func (t target) String() string {
	return fmt.Sprint(outbound.Describe(t.base), " ", t.api, " ", t.model)
}

// atOpenAI reports whether the target is OpenAI's own address, or one of its regions.
func (t target) atOpenAI() bool {
	return strings.HasSuffix("."+strings.ToLower(t.base.Hostname()), ".api.openai.com")
}

var errNoKey = errors.New("there is no API key")

func (c *Client) setting(name string) string {
	text, _ := c.LookupEnv(name)
	return strings.TrimSpace(text)
}

// target returns where a request goes. Its provider and model are set even with an error.
func (c *Client) target(r *model.Request) (target, error) {
	name := cmp.Or(r.Model, c.setting("STARFLOW_MODEL"), DefaultModel)
	if len(r.Embed) > 0 {
		name = cmp.Or(r.Model, defaultEmbedder)
	}
	var to target
	to.provider, to.model = model.SplitName(name)
	err := c.locate(&to, r)
	if to.base == nil {
		return to, err
	}
	switch {
	case len(r.Embed) > 0:
		to.api = embeddings
	case r.API != "":
		to.api = r.API
	case to.provider == "anthropic":
		to.api = model.Messages
	case to.atOpenAI():
		to.api = model.Responses
	default:
		to.api = model.Chat
	}
	return to, err
}

// Resolve tells where a request would go. It needs no key, and leaves any fault to [Client.Complete].
func (c *Client) Resolve(_ context.Context, r *model.Request) (model.Target, error) {
	to, _ := c.target(r)
	resolved := model.Target{Model: to.model}
	if to.base != nil {
		resolved.Server = fmt.Sprint(to.base, " ", to.api)
	}
	_, resolved.Priced = ListedPrice(to.provider + "/" + to.model)
	return resolved, nil
}

// locate sets a target's address and key.
func (c *Client) locate(to *target, r *model.Request) error {
	own, configured, err := c.baseOf(to.provider)
	if err != nil {
		return err
	}
	if r.BaseURL != "" {
		given, err := outbound.ParseURL(r.BaseURL)
		if err != nil {
			return fmt.Errorf("api_base: %w", err)
		}
		if !sameBase(given, own) {
			if c.ProvidersOnly {
				return errors.New("api_base needs access to the network, which the host has not granted")
			}
			to.base = given
			to.key = r.APIKey
			return nil
		}
	}
	to.base = own
	to.trusted = true
	to.key = cmp.Or(r.APIKey, c.setting(model.KeyVariable(to.provider)))
	if to.key == "" && !configured && to.provider != "ollama" {
		return fmt.Errorf("%w: set %s, or %s for a server of your own, or try the workflow with --mock-llm",
			errNoKey, model.KeyVariable(to.provider), baseVariable(to.provider))
	}
	return nil
}

func sameBase(a, b *url.URL) bool {
	return outbound.SameOrigin(a, b) && strings.TrimRight(a.Path, "/") == strings.TrimRight(b.Path, "/")
}

// baseOf returns a provider's base URL, and whether the environment set it.
func (c *Client) baseOf(provider string) (base *url.URL, configured bool, err error) {
	usual := serviceOf(provider)
	variable := baseVariable(provider)
	if c.setting(variable) == "" && usual.alias != "" {
		variable = usual.alias
	}
	text := c.setting(variable)
	if variable == "OLLAMA_HOST" {
		text = ollamaURL(text)
	}
	base, err = outbound.ParseURL(cmp.Or(text, usual.origin+usual.path))
	if err != nil {
		return nil, false, fmt.Errorf("%s: %w", variable, err)
	}
	// OpenAI's clients take the variable as the whole base; the others' add the path.
	if strings.Trim(base.Path, "/") == "" && provider != "openai" {
		base.Path = usual.path
	}
	return base, text != "", nil
}

// ollamaURL reads OLLAMA_HOST as Ollama does: it may be quoted, and lack a scheme, a host or a port.
func ollamaURL(text string) string {
	text = strings.Trim(text, `"' `)
	if text == "" || strings.Contains(text, "://") {
		return text
	}
	address, path, _ := strings.Cut(text, "/")
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host = strings.Trim(address, "[]")
	}
	return "http://" + net.JoinHostPort(cmp.Or(host, "127.0.0.1"), cmp.Or(port, "11434")) + "/" + path
}

// header returns the headers of a request. The script's own come last, and win.
func (c *Client) header(to target, r *model.Request) http.Header {
	header := http.Header{}
	set := func(name, text string) {
		if text != "" {
			header.Set(name, text)
		}
	}
	set("Content-Type", "application/json")
	if to.api == model.Messages {
		set("Anthropic-Version", "2023-06-01")
		set("X-Api-Key", to.key)
	}
	// Gateways that speak Messages for other providers take either header.
	if to.key != "" && (to.api != model.Messages || to.provider != "anthropic") {
		set("Authorization", "Bearer "+to.key)
	}
	if to.provider == "openai" && to.trusted && r.APIKey == "" {
		set("OpenAI-Organization", c.setting("OPENAI_ORG_ID"))
		set("OpenAI-Project", c.setting("OPENAI_PROJECT_ID"))
	}
	for name, text := range r.Headers {
		header.Set(name, text)
	}
	if to.trusted {
		header.Del("Host") // Behind a proxy or a shared address, it could lead the key to another server.
	}
	return header
}
