package value

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"go.starlark.net/syntax"
)

// shortestFragment is the least length at which a piece of a secret is masked
// by itself. Shorter ones, such as a line that holds only "}", are everywhere.
const shortestFragment = 6

// spell lists the ways in which a secret's text shows up in other text; "" is
// one that does not apply. Stored values refer to these by index, so the order
// is part of the stored format.
func spell(text string) []string {
	unquote := func(quoted string) string { return quoted[1 : len(quoted)-1] }
	fragment := func(s string) string {
		if len(s) < shortestFragment {
			return ""
		}
		return s
	}
	htmlSafe, _ := json.Marshal(text)
	inJSON := unquote(string(appendQuoted(nil, text)))
	spellings := []string{
		text,
		strings.TrimSpace(text),
		inJSON,
		unquote(string(appendQuoted(nil, inJSON))),
		escapeToASCII(inJSON),
		unquote(string(htmlSafe)),
		strings.ReplaceAll(inJSON, "/", `\/`),
		strings.ReplaceAll(text, `"`, `""`),   // CSV
		strings.ReplaceAll(text, `'`, `''`),   // YAML, SQL
		strings.ReplaceAll(text, `'`, `'\''`), // set -x
		unquote(syntax.Quote(text, false)),
		url.QueryEscape(text),
		strings.ReplaceAll(url.QueryEscape(text), "+", "%20"),
		url.PathEscape(text),
	}
	for _, alphabet := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		whole := alphabet.EncodeToString([]byte(text))
		spellings = append(spellings, whole, fragment(strings.TrimRight(whole, "=")))
		// Inside longer text, as in a Basic header, the secret starts at one of
		// three offsets, and shares its first and last digit with its neighbours.
		for offset := range 3 {
			digits := alphabet.EncodeToString(append(make([]byte, offset), text...))
			first, end := (offset*8+5)/6, (offset+len(text))*8/6
			spellings = append(spellings, fragment(digits[first:max(first, end)]))
		}
	}
	for line := range strings.Lines(text) {
		spellings = append(spellings, fragment(strings.TrimSpace(line)))
	}
	return spellings
}

// escapeToASCII writes the inside of a JSON string as Python does by default.
func escapeToASCII(text string) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		if unit < utf8.RuneSelf {
			out = append(out, byte(unit))
		} else {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	return string(out)
}
