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

// A spelling is one way in which a secret's text shows up in other text.
type spelling struct {
	text   string
	name   string // of the secret
	index  int    // how stored values refer to this spelling
	base64 bool   // the text is also found when it is wrapped over lines
}

// A spelling's index is part of the stored format. Indexes count up from zero,
// and end with one for each line of the secret. Later kinds add a flag to them.
const (
	// lowerCaseFlag marks a URL spelling whose %xx escapes are in lower case.
	lowerCaseFlag = 1 << 28
	// wrappedFlag marks stored base64 that has gaps between its digits.
	wrappedFlag = 1 << 29
)

// shortestFragment is the least length at which a piece of a secret is masked
// by itself. Shorter ones, such as a line that holds only "}", are everywhere.
const shortestFragment = 6

// spell lists the spellings of a secret. One that does not apply has no text.
func spell(name, text string) []spelling {
	var spellings, lowerCase []spelling
	add := func(form string, isBase64 bool) {
		spellings = append(spellings, spelling{text: form, name: name, index: len(spellings), base64: isBase64})
	}
	for _, form := range quotedForms(text) {
		add(form, false)
	}
	for _, form := range urlForms(text) {
		index := len(spellings) | lowerCaseFlag
		lowerCase = append(lowerCase, spelling{text: lowerEscapes(form), name: name, index: index})
		add(form, false)
	}
	for _, form := range base64Forms(text) {
		add(form, true)
	}
	for line := range strings.Lines(text) {
		add(fragment(strings.TrimSpace(line)), false)
	}
	return append(spellings, lowerCase...)
}

// fragment returns piece, or "" if it is too short to be masked by itself.
func fragment(piece string) string {
	if len(piece) < shortestFragment {
		return ""
	}
	return piece
}

// quotedForms returns text as it is, trimmed, and as it looks between quotes.
func quotedForms(text string) []string {
	unquote := func(quoted string) string { return quoted[1 : len(quoted)-1] }
	htmlSafe, _ := json.Marshal(text)
	inJSON := unquote(string(appendQuoted(nil, text)))
	return []string{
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
	}
}

func urlForms(text string) []string {
	inQuery := url.QueryEscape(text)
	return []string{inQuery, strings.ReplaceAll(inQuery, "+", "%20"), url.PathEscape(text)}
}

// lowerEscapes puts the %XX escapes of URL-encoded text in lower case.
func lowerEscapes(escaped string) string {
	pieces := strings.Split(escaped, "%")
	for i := 1; i < len(pieces); i++ {
		pieces[i] = strings.ToLower(pieces[i][:2]) + pieces[i][2:]
	}
	return strings.Join(pieces, "%")
}

func base64Forms(text string) []string {
	var forms []string
	for _, alphabet := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		whole := alphabet.EncodeToString([]byte(text))
		forms = append(forms, whole, fragment(strings.TrimRight(whole, "=")))
		// Inside longer text, as in a Basic header, the secret starts at one of
		// three offsets, and shares its first and last digit with its neighbours.
		for offset := range 3 {
			digits := alphabet.EncodeToString(append(make([]byte, offset), text...))
			first := (offset*8 + 5) / 6
			end := (offset + len(text)) * 8 / 6
			forms = append(forms, fragment(digits[first:max(first, end)]))
		}
	}
	return forms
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
