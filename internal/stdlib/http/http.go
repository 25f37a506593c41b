// Package http is the http module. Its requests pass the outbound guard.
package http

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/internal/stdlib/outbound"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/lang/value"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// Module returns the http module.
func Module() *script.Module {
	params := []script.Param{
		script.Required("url", "An `http` or `https` address."),
		script.KeywordOnly(),
		script.Optional("params", starlark.None,
			"A dict to add to the query. A list repeats its name, and None leaves it out."),
		script.Optional("headers", starlark.None,
			"A dict. A value may be a secret, alone or as in `\"Bearer \" + secret(\"TOKEN\")`."),
		script.Optional("body", starlark.None, "Text or bytes to send as they are, or a dict to send as a form."),
		script.Optional("json", starlark.None, "A value to send as JSON."),
		script.Optional("timeout", starlark.MakeInt(60), "How long the whole exchange may take; 0 for no limit."),
	}
	const gives = " request, and returns the response, whatever its status: " +
		"`status`, `ok` (a 2xx status), `headers`, `text`, `body` (bytes), `json()` and `check()`."
	fixed := func(name, method string) *script.Builtin {
		return script.Func(name, "Makes a "+method+gives,
			func(t *script.Thread, args *script.Args) (starlark.Value, error) {
				return send(t, args, name, method)
			}, params...)
	}
	return script.NewModule("http",
		"HTTP requests. Private and loopback addresses are refused, unless the operator allows the host.",
		fixed("http.get", http.MethodGet),
		fixed("http.post", http.MethodPost),
		script.Func("http.request", "Makes a"+gives, func(t *script.Thread, args *script.Args) (starlark.Value, error) {
			return send(t, args, "http.request", strings.ToUpper(args.String("method")))
		}, slices.Insert(slices.Clone(params), 0, script.Required("method", `Such as "PUT" or "DELETE".`))...),
	)
}

// send makes the request that a call of the builtin name describes.
func send(t *script.Thread, args *script.Args, name, method string) (starlark.Value, error) {
	env := effect.Of(t)
	if env.HTTP == nil {
		return nil, effect.Denied(name, "the network")
	}
	b := builder{env: env, args: args, limit: t.Instance().Limits().ValueSize}
	request := b.request(method)
	if err := args.Err(); err != nil {
		return nil, err
	}
	if err := env.Begin(effect.Request, name); err != nil {
		return nil, err
	}
	var reply *outbound.Response
	var err error
	t.Blocking(func() { reply, err = env.HTTP.Do(t.Context(), request) })
	if err != nil {
		return nil, err
	}
	return &response{reply, method + " " + outbound.Describe(request.URL)}, nil
}

// A builder turns a call's arguments into a request. It records what is wrong with them in
// args.
type builder struct {
	env      *effect.Env
	args     *script.Args
	limit    int
	revealed bool // a secret has gone into the request
}

func (b *builder) request(method string) outbound.Request {
	address, err := outbound.ParseURL(b.text("url", b.args.Value("url")))
	if err != nil {
		b.args.Reject("url", err)
		return outbound.Request{}
	}
	if query := b.form("params"); query != "" {
		address.RawQuery = strings.TrimPrefix(address.RawQuery+"&"+query, "&")
	}
	r := outbound.Request{Method: method, URL: address, Header: http.Header{}, Timeout: b.args.Duration("timeout")}
	b.eachField("headers", r.Header.Add)

	b.revealed = false // only a secret in the body matters below
	body, contentType := b.body()
	r.Body = body
	r.SecretBody = b.revealed
	if contentType != "" && r.Header.Get("Content-Type") == "" {
		r.Header.Set("Content-Type", contentType)
	}
	return r
}

// body returns what the body or json argument sends, and its content type if it implies one.
func (b *builder) body() (data []byte, contentType string) {
	if b.args.Has("json") {
		return b.jsonBody(), "application/json"
	}
	switch body := b.args.Value("body").(type) {
	case starlark.NoneType:
		return nil, ""
	case starlark.Bytes:
		return []byte(body), ""
	case starlark.IterableMapping:
		return []byte(b.form("body")), "application/x-www-form-urlencoded"
	default:
		return []byte(b.text("body", body)), ""
	}
}

func (b *builder) jsonBody() []byte {
	if b.args.Has("body") {
		b.args.Errorf("got both body and json, want one")
	}
	v := b.args.Value("json")
	if err := value.CheckExtent(v, b.limit); err != nil {
		b.args.Reject("json", err)
		return nil
	}
	data, err := value.AppendJSON(nil, b.reveal("json", v))
	b.args.Reject("json", err)
	return data
}

// reveal returns v, which is not cyclic, with its secrets turned into strings.
func (b *builder) reveal(param string, v starlark.Value) starlark.Value {
	switch v := v.(type) {
	case value.Secret:
		return b.reveal(param, value.SecretText{Secret: v})
	case value.SecretText:
		text, err := b.env.Reveal(v.Secret)
		b.args.Reject(param, err)
		b.revealed = true
		return starlark.String(v.Before + text + v.After)
	}
	keepKey := func(key starlark.Value) starlark.Value { return key }
	revealPart := func(part starlark.Value) starlark.Value { return b.reveal(param, part) }
	return value.MapParts(v, keepKey, revealPart)
}

// text returns one value of the named parameter as it is sent.
func (b *builder) text(param string, v starlark.Value) string {
	switch v.(type) {
	case value.Secret, value.SecretText:
		return value.Text(b.reveal(param, v))
	case starlark.Iterable, starlark.NoneType, starlark.Callable, *value.Struct:
		b.args.Reject(param, fmt.Errorf("got %s, want text", v.Type()))
		return ""
	}
	text := value.Text(v)
	if param == "headers" || param == "url" {
		b.args.Reject(param, value.CheckUnformatted(text))
	}
	return text
}

// eachField calls add for each name and value of a dict argument.
func (b *builder) eachField(param string, add func(name, text string)) {
	fields := script.As[starlark.IterableMapping](b.args, param, "dict")
	if fields == nil {
		return
	}
	for key, field := range starlark.Entries(fields) {
		switch field.(type) {
		case starlark.NoneType:
		case *starlark.List, starlark.Tuple:
			for item := range starlark.Elements(field.(starlark.Iterable)) {
				add(b.text(param, key), b.text(param, item))
			}
		default:
			add(b.text(param, key), b.text(param, field))
		}
	}
}

// form encodes a dict argument, in its own order.
func (b *builder) form(param string) string {
	var pairs []string
	b.eachField(param, func(name, text string) {
		pairs = append(pairs, url.QueryEscape(name)+"="+url.QueryEscape(text))
	})
	return strings.Join(pairs, "&")
}
