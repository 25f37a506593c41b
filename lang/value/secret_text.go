package value

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// SecretText is a secret with text around it, as in "Bearer " + secret("TOKEN").
// It is for an HTTP request, and is not data.
type SecretText struct {
	Before string
	Secret Secret
	After  string
}

// CheckUnformatted refuses text that holds a secret's name where the secret was meant.
// That is what %, format and str make of a secret.
func CheckUnformatted(text string) error {
	if strings.Contains(text, `secret("`) && formattedSecret().MatchString(text) {
		return errors.New(`a secret cannot be formatted into text: give it as a header, a key or an env value, ` +
			`alone or as in "Bearer " + secret("TOKEN")`)
	}
	return nil
}

var formattedSecret = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`secret\("\w+"\)`) })

// Binary joins s to a string.
func (s Secret) Binary(op syntax.Token, other starlark.Value, side starlark.Side) (starlark.Value, error) {
	return SecretText{Secret: s}.Binary(op, other, side)
}

// Binary joins s to a string.
func (s SecretText) Binary(op syntax.Token, other starlark.Value, side starlark.Side) (starlark.Value, error) {
	text, ok := other.(starlark.String)
	if !ok || op != syntax.PLUS {
		return nil, nil
	}
	if side == starlark.Left {
		s.After += string(text)
	} else {
		s.Before = string(text) + s.Before
	}
	return s, nil
}

func (s SecretText) String() string        { return fmt.Sprintf("%q + %s + %q", s.Before, s.Secret, s.After) }
func (s SecretText) Type() string          { return "text with a secret" }
func (s SecretText) Freeze()               {}
func (s SecretText) Truth() starlark.Bool  { return true }
func (s SecretText) Hash() (uint32, error) { return 0, fmt.Errorf("unhashable type: %s", s.Type()) }
