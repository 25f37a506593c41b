// Package headers holds the HTTP headers that a script gives to an agent or an
// MCP server. Their secrets are read only when a request is made.
package headers

import (
	"fmt"
	"strings"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/lang/value"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// A Set is immutable. Each value is a string or a [value.SecretText].
type Set []value.Entry

// Param describes the argument that [Read] reads.
func Param() script.Param {
	return script.Optional("headers", starlark.None,
		"A dict of HTTP headers. A value may be a secret, alone or as in `\"Bearer \" + secret(\"TOKEN\")`.")
}

// Read reads the argument headers, and records any fault in args.
func Read(args *script.Args) Set {
	given := script.As[starlark.IterableMapping](args, "headers", "dict")
	if given == nil {
		return nil
	}
	var set Set
	for key, v := range starlark.Entries(given) {
		name, ok := key.(starlark.String)
		if !ok {
			args.Reject("headers", fmt.Errorf("got a key of type %s, want a header's name", key.Type()))
		}
		switch given := v.(type) {
		case value.SecretText:
		case value.Secret:
			v = value.SecretText{Secret: given}
		case starlark.String:
			args.Reject("headers", value.CheckUnformatted(string(given)))
		default:
			args.Reject("headers", fmt.Errorf("%s: got %s, want a string or a secret", key, v.Type()))
		}
		set = append(set, value.Entry{Key: string(name), Value: v})
	}
	return set
}

// String returns the headers with each secret's name in place of its text.
func (s Set) String() string {
	var text strings.Builder
	for _, header := range s {
		fmt.Fprintf(&text, "%q: %s\n", header.Key, header.Value)
	}
	return text.String()
}

// Reveal returns the headers as they are sent, or nil if there are none.
func (s Set) Reveal(env *effect.Env) (map[string]string, error) {
	if len(s) == 0 {
		return nil, nil
	}
	revealed := map[string]string{}
	for _, header := range s {
		secret, ok := header.Value.(value.SecretText)
		if !ok {
			revealed[header.Key] = value.Text(header.Value)
			continue
		}
		text, err := env.Reveal(secret.Secret)
		if err != nil {
			return nil, err
		}
		revealed[header.Key] = secret.Before + strings.TrimSpace(text) + secret.After
	}
	return revealed, nil
}
