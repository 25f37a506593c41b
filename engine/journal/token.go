package journal

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
)

// A Role says what the holder of a token may do on a server.
type Role string

// The roles. A reviewer can only look, and answer questions.
const (
	Operator Role = "operator"
	Reviewer Role = "reviewer"
)

// A Token lets someone use the servers of a store. The store keeps only a digest of its text.
type Token struct {
	Name    string    `json:"name"`
	Role    Role      `json:"role"`
	Created time.Time `json:"created,omitzero"`
}

// ErrNoToken is wrapped by the error for a token that the store does not have.
var ErrNoToken = errors.New("no such token")

// tokenDigest needs no salt or stretching, since a token's text is 130 random bits.
func tokenDigest(text string) []byte {
	digest := sha256.Sum256([]byte(text))
	return digest[:]
}

// AddToken makes a token, and returns its text. Nothing can give that text again.
func (s *Store) AddToken(name string, role Role) (text string, err error) {
	const maxName = 64
	isOdd := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._-@", r)
	}
	if name == "" || len(name) > maxName || strings.ContainsFunc(name, isOdd) {
		return "", fmt.Errorf("got the name %.100q, want up to %d letters, digits and ._-@", name, maxName)
	}
	if role != Operator && role != Reviewer {
		return "", fmt.Errorf("got the role %q, want %s or %s", role, Operator, Reviewer)
	}
	text = "sf_" + strings.ToLower(rand.Text())
	added, err := s.insertToken(name, role, tokenDigest(text))
	if err != nil {
		return "", err
	}
	if !added {
		return "", fmt.Errorf("there is a token named %s already: revoke it, or choose another name", name)
	}
	return text, nil
}

// Tokens lists the tokens by name.
func (s *Store) Tokens() ([]Token, error) { return s.selectTokens("ORDER BY name") }

// FindToken returns the token that has this text.
func (s *Store) FindToken(text string) (Token, error) {
	found, err := s.selectTokens("WHERE digest = ?", tokenDigest(text))
	if err != nil {
		return Token{}, err
	}
	if len(found) == 0 {
		return Token{}, ErrNoToken
	}
	return found[0], nil
}

// RevokeToken removes a token. Servers refuse it from their next request on.
func (s *Store) RevokeToken(name string) error {
	removed, err := s.deleteToken(name)
	if err == nil && !removed {
		return fmt.Errorf("%w: the store in %s has none named %q", ErrNoToken, s.folder, name)
	}
	return err
}
