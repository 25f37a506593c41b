package value

import (
	"encoding/json"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"go.starlark.net/starlark"
)

// maxDigits bounds an integer read from text, which takes quadratic time.
const maxDigits = 100_000

// ParseInt reads an integer of any size, in a base as [strconv.ParseInt] takes it.
func ParseInt(text string, base int) (starlark.Int, error) {
	if n, err := strconv.ParseInt(text, base, 64); err == nil {
		return starlark.MakeInt64(n), nil
	}
	if len(text) > maxDigits {
		return starlark.Int{}, fmt.Errorf("an integer may have %d digits", maxDigits)
	}
	n, ok := new(big.Int).SetString(text, base)
	if !ok {
		return starlark.Int{}, fmt.Errorf("%q is not an integer", text)
	}
	return starlark.MakeBigInt(n), nil
}

// ParseJSON reads one JSON value into fresh, mutable data. Keys keep their
// order and integers their size. A key given twice is an error, and a leading
// byte-order mark is not.
func ParseJSON(text string) (starlark.Value, error) {
	p := jsonParser{text: strings.TrimPrefix(text, "\uFEFF")}
	v, err := p.value(0)
	if err != nil {
		return nil, err
	}
	p.peek()
	if p.at < len(p.text) {
		return nil, p.unexpected("the end of the text")
	}
	return v, nil
}

// Unfenced returns what the Markdown code fence in text holds, since models put their JSON
// in one. Text with no fence, or with several, is returned as it is.
func Unfenced(text string) string {
	if blocks := codeFence().FindAllStringSubmatch(text, 2); len(blocks) == 1 {
		return blocks[0][1]
	}
	return text
}

var codeFence = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile("(?ms)```(?i:json)?\\s*(.*?)```[ \t\r]*$")
})

type jsonParser struct {
	text    string
	at      int
	pending []starlark.Value // the elements of the open arrays
}

func (p *jsonParser) errorf(at int, format string, args ...any) error {
	before := p.text[:at]
	line := strings.Count(before, "\n") + 1
	lineStart := strings.LastIndexByte(before, '\n') + 1
	column := utf8.RuneCountInString(before[lineStart:]) + 1
	return fmt.Errorf("invalid JSON at line %d, column %d: %s", line, column, fmt.Sprintf(format, args...))
}

// peek skips blanks and returns the byte after them, or 0 at the end.
func (p *jsonParser) peek() byte {
	for ; p.at < len(p.text); p.at++ {
		c := p.text[p.at]
		if c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
	}
	return 0
}

// unexpected returns the error for what comes next, with the likely cause.
func (p *jsonParser) unexpected(want string) error {
	if p.at == len(p.text) {
		return p.errorf(p.at, "the text ends, want %s", want)
	}
	r, _ := utf8.DecodeRuneInString(p.text[p.at:])
	cause := ""
	switch {
	case r == '/' || r == '#':
		cause = "; JSON has no comments"
	case (r == '}' || r == ']') && strings.HasSuffix(strings.TrimSpace(p.text[:p.at]), ","):
		cause = "; remove the comma before it"
	case strings.HasPrefix(p.text[p.at:], "```"):
		cause = "; remove the Markdown fence"
	case strings.HasPrefix(p.text[p.at:], "NaN") || strings.HasPrefix(p.text[p.at:], "Infinity"):
		cause = "; JSON has no NaN or Infinity"
	}
	return p.errorf(p.at, "got %q, want %s%s", r, want, cause)
}

// take consumes c if it comes next, after any blanks.
func (p *jsonParser) take(c byte) bool {
	if p.peek() != c {
		return false
	}
	p.at++
	return true
}

// takeWord consumes word if the text goes on with it.
func (p *jsonParser) takeWord(word string) bool {
	found := strings.HasPrefix(p.text[p.at:], word)
	if found {
		p.at += len(word)
	}
	return found
}

func (p *jsonParser) value(depth int) (starlark.Value, error) {
	switch c := p.peek(); {
	case c == '"':
		return p.string()
	case c == '-' || '0' <= c && c <= '9':
		return p.number()
	case (c == '[' || c == '{') && depth == MaxDepth:
		return nil, p.errorf(p.at, "%v", errDepth)
	case p.take('['):
		return p.array(depth + 1)
	case p.take('{'):
		return p.object(depth + 1)
	case p.takeWord("true"):
		return starlark.True, nil
	case p.takeWord("false"):
		return starlark.False, nil
	case p.takeWord("null"):
		return starlark.None, nil
	}
	return nil, p.unexpected("a value")
}

func (p *jsonParser) array(depth int) (starlark.Value, error) {
	start := len(p.pending)
	for !p.take(']') {
		if len(p.pending) > start && !p.take(',') {
			return nil, p.unexpected("',' or ']'")
		}
		element, err := p.value(depth)
		if err != nil {
			return nil, err
		}
		p.pending = append(p.pending, element)
	}
	list := starlark.NewList(slices.Clone(p.pending[start:]))
	p.pending = p.pending[:start]
	return list, nil
}

func (p *jsonParser) object(depth int) (starlark.Value, error) {
	dict := new(starlark.Dict)
	for count := 0; !p.take('}'); count++ {
		if count > 0 && !p.take(',') {
			return nil, p.unexpected("',' or '}'")
		}
		if p.peek() != '"' {
			return nil, p.unexpected("a key in double quotes")
		}
		keyAt := p.at
		key, err := p.string()
		if err != nil {
			return nil, err
		}
		if !p.take(':') {
			return nil, p.unexpected("':'")
		}
		element, err := p.value(depth)
		if err != nil {
			return nil, err
		}
		_ = dict.SetKey(key, element)
		if dict.Len() == count {
			return nil, p.errorf(keyAt, "duplicate key %s", key)
		}
	}
	return dict, nil
}

// string reads a string, starting at its opening quote.
func (p *jsonParser) string() (starlark.Value, error) {
	start := p.at
	escaped := false
	for i := start + 1; i < len(p.text); i++ {
		switch c := p.text[i]; {
		case c == '"':
			p.at = i + 1
			if !escaped {
				return starlark.String(p.text[start+1 : i]), nil
			}
			var s string
			if err := json.Unmarshal([]byte(p.text[start:p.at]), &s); err != nil {
				return nil, p.errorf(start, "%v", err)
			}
			return starlark.String(s), nil
		case c == '\\':
			escaped = true
			i++
		case c < ' ':
			return nil, p.errorf(i, "%q must be escaped in a string", c)
		case c >= utf8.RuneSelf:
			r, size := utf8.DecodeRuneInString(p.text[i:])
			if r == utf8.RuneError && size == 1 {
				return nil, p.errorf(i, "the text is not UTF-8")
			}
			i += size - 1
		}
	}
	return nil, p.errorf(start, "the string is never closed")
}

func (p *jsonParser) number() (starlark.Value, error) {
	start := p.at
	p.takeWord("-")
	if !p.takeWord("0") && !p.digits() {
		return nil, p.unexpected("a digit")
	}
	integerEnd := p.at
	if p.takeWord(".") && !p.digits() {
		return nil, p.unexpected("a digit")
	}
	if p.takeWord("e") || p.takeWord("E") {
		if !p.takeWord("+") {
			p.takeWord("-")
		}
		if !p.digits() {
			return nil, p.unexpected("a digit")
		}
	}
	if p.at == integerEnd {
		n, err := ParseInt(p.text[start:p.at], 10)
		if err != nil {
			return nil, p.errorf(start, "%v", err)
		}
		return n, nil
	}
	f, err := strconv.ParseFloat(p.text[start:p.at], 64)
	if err != nil {
		return nil, p.errorf(start, "the number is too large for a float")
	}
	return starlark.Float(f), nil
}

// digits consumes a run of digits, and reports whether there was one.
func (p *jsonParser) digits() bool {
	start := p.at
	for p.at < len(p.text) && '0' <= p.text[p.at] && p.text[p.at] <= '9' {
		p.at++
	}
	return p.at > start
}
