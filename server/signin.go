package server

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/starflow-lang/starflow/engine/journal"
)

var errNoToken = refuse(http.StatusUnauthorized,
	"want a valid token, as the header Authorization: Bearer TOKEN; starflow token add NAME makes one")

// callerKey is the key of the [journal.Token] in a request's context.
type callerKey struct{}

func callerOf(r *http.Request) journal.Token { return r.Context().Value(callerKey{}).(journal.Token) }

// cookieName holds the port, since browsers share cookies between the servers of one host.
func cookieName(r *http.Request) string {
	_, port, _ := net.SplitHostPort(r.Host) // A host with no port gives "".
	return "starflow" + port
}

// tokenOf returns the token that a request has, or "".
func tokenOf(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	cookie, err := r.Cookie(cookieName(r))
	if err != nil {
		return ""
	}
	token, _ = url.QueryUnescape(cookie.Value) // One that is mangled is no token.
	return token
}

// findToken asks the store each time, so that a revoked token is refused at once.
func (s *Server) findToken(text string) (journal.Token, error) {
	if text == "" {
		return journal.Token{}, errNoToken
	}
	given := sha256.Sum256([]byte(text))
	own := sha256.Sum256([]byte(s.config.Token))
	if subtle.ConstantTimeCompare(given[:], own[:]) == 1 {
		return journal.Token{Name: "admin", Role: journal.Operator}, nil
	}
	token, err := s.store.FindToken(text)
	if errors.Is(err, journal.ErrNoToken) {
		return token, errNoToken
	}
	if err != nil {
		s.warn(err, "cannot check a token")
		return token, refuse(http.StatusServiceUnavailable, "the store cannot be read")
	}
	return token, nil
}

// signIn puts the token of a link or of the form in a cookie.
func (s *Server) signIn(w http.ResponseWriter, r *http.Request) error {
	text := r.URL.Query().Get("token")
	if r.Method == http.MethodPost {
		body, err := readBody(w, r)
		if err != nil {
			return err
		}
		form, _ := url.ParseQuery(string(body)) // One that is mangled has no token.
		text = strings.TrimSpace(form.Get("token"))
	}
	if _, err := s.findToken(text); err != nil {
		return askToSignIn(w, r, err)
	}
	const month = 30 * 24 * 60 * 60
	setCookie(w, r, url.QueryEscape(text), month)
	w.Header().Set("Location", "./") // It stays relative, since a host may mount the server under a prefix.
	w.WriteHeader(http.StatusSeeOther)
	return nil
}

func signOut(w http.ResponseWriter, r *http.Request) error {
	setCookie(w, r, "", -1)
	return reply(w, http.StatusOK, struct{}{})
}

func setCookie(w http.ResponseWriter, r *http.Request, value string, seconds int) {
	http.SetCookie(w, &http.Cookie{
		Name:     cookieName(r),
		Value:    value,
		MaxAge:   seconds,
		HttpOnly: true,
		Secure:   r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https",
		SameSite: http.SameSiteLaxMode,
	})
}

func getMe(w http.ResponseWriter, r *http.Request) error { return reply(w, http.StatusOK, callerOf(r)) }

const signInStyle = `:root{color-scheme:light dark;font:16px/1.5 system-ui,sans-serif}` +
	`form{display:grid;gap:.75rem;max-width:22rem;margin:20vh auto;padding:1rem}h1,p{margin:0}` +
	`input,button{font:inherit;padding:.5rem .75rem;border:1px solid #888;border-radius:.5rem}` +
	`button{background:#2458d3;border-color:#2458d3;color:#fff}`

const signInPage = `<!doctype html><html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width,initial-scale=1"><title>Sign in to Starflow</title>
<style>%s</style><form method="post" action="signin"><h1>Starflow</h1><p>%s</p>
<label for="token">Token</label><input id="token" name="token" type="password" required autofocus>
<button>Sign in</button></form></html>`

// askToSignIn shows a browser the form, and otherwise returns err.
func askToSignIn(w http.ResponseWriter, r *http.Request, err error) error {
	isPage := r.URL.Path == "/" || r.URL.Path == "/signin"
	if !errors.Is(err, errNoToken) || !isPage || !strings.Contains(r.Header.Get("Accept"), "text/html") {
		return err
	}
	advice := "Open your sign-in link, or paste your token. <code>starflow token add NAME</code> makes one."
	if r.URL.Path == "/signin" {
		advice = "That token is wrong, or has been revoked. " + advice
	}
	digest := sha256.Sum256([]byte(signInStyle))
	const policy = "default-src 'none'; frame-ancestors 'none'; form-action 'self'; style-src 'sha256-%s'"
	w.Header().Set("Content-Security-Policy", fmt.Sprintf(policy, base64.StdEncoding.EncodeToString(digest[:])))
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("WWW-Authenticate", "Bearer")
	w.WriteHeader(http.StatusUnauthorized)
	fmt.Fprintf(w, signInPage, signInStyle, advice)
	return nil
}
