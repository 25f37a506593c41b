package expr

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// A Matcher picks the route key that a text names.
type Matcher struct {
	exact map[string]int // by each key as given, and as normalised
	keys  []string       // normalised
}

// NewMatcher returns a matcher of keys, which must differ in more than case and blanks.
func NewMatcher(keys []string) (*Matcher, error) {
	m := &Matcher{exact: make(map[string]int, len(keys))}
	for i, key := range keys {
		normal := normalise(key)
		if other, taken := m.exact[normal]; taken {
			return nil, fmt.Errorf("the keys %q and %q differ only in case or blanks", keys[other], key)
		}
		m.exact[key] = i
		m.exact[normal] = i
		m.keys = append(m.keys, normal)
	}
	return m, nil
}

// Match returns the index of the key that equals the trimmed text, or else of
// the one key found in it as a whole word, ignoring case. A key gives way to a
// longer one that contains it, and does not count straight after a negation.
// With no key, or several, it returns -1.
func (m *Matcher) Match(text string) int {
	if i, ok := m.exact[strings.TrimSpace(text)]; ok {
		return i
	}
	text = normalise(text)
	if i, ok := m.exact[text]; ok {
		return i
	}
	var present, affirmed []int
	for i, key := range m.keys {
		if hasWord(text, key) {
			present = append(present, i)
		}
	}
	for _, i := range present {
		if m.isAffirmed(text, m.keys[i], present) {
			affirmed = append(affirmed, i)
		}
	}
	match := -1
	for _, i := range affirmed {
		if slices.ContainsFunc(affirmed, func(j int) bool { return j != i && hasWord(m.keys[j], m.keys[i]) }) {
			continue
		}
		if match >= 0 {
			return -1
		}
		match = i
	}
	return match
}

// isAffirmed reports whether key stands in text with no negation before it, and
// not just as a part of a longer key. With a key "very good", the text "not very
// good" does not say "good". present lists the keys that the text holds.
func (m *Matcher) isAffirmed(text, key string, present []int) bool {
	for at := range occurrences(text, key) {
		if !endsInNegation(text[:at]) && !m.isPartOfLongerKey(text, key, at, present) {
			return true
		}
	}
	return false
}

// isPartOfLongerKey reports whether key, found at an offset of text, lies inside another key there.
func (m *Matcher) isPartOfLongerKey(text, key string, at int, present []int) bool {
	for _, i := range present {
		longer := m.keys[i]
		if longer == key {
			continue
		}
		for offset := range occurrences(longer, key) {
			if offset <= at && isWordAt(text, longer, at-offset) {
				return true
			}
		}
	}
	return false
}

// occurrences yields each offset at which word stands in text as a whole word.
func occurrences(text, word string) iter.Seq[int] {
	return func(yield func(int) bool) {
		if word == "" {
			return
		}
		for at := 0; ; at++ {
			next := strings.Index(text[at:], word)
			if next < 0 {
				return
			}
			at += next
			if isWordAt(text, word, at) && !yield(at) {
				return
			}
		}
	}
}

// endsInNegation reports whether the last word of text is one such as "not" or "isn't".
func endsInNegation(text string) bool {
	const reach = 32
	text = strings.TrimRight(text[max(len(text)-reach, 0):], " -*_`'\"“«([")
	last := text[len(strings.TrimRightFunc(text, isAlphanumeric)):]
	return last == "not" || last == "never" || last == "cannot" || last == "non" || strings.HasSuffix(text, "n't")
}

func hasWord(text, word string) bool {
	for range occurrences(text, word) {
		return true
	}
	return false
}

func isWordAt(text, word string, at int) bool {
	return strings.HasPrefix(text[at:], word) && !isInsideWord(text, at) && !isInsideWord(text, at+len(word))
}

// isInsideWord reports whether one word goes on across offset at. Each of
// needs_review, 1.5 and can't is one word.
func isInsideWord(text string, at int) bool {
	before, size := utf8.DecodeLastRuneInString(text[:at])
	earlier, _ := utf8.DecodeLastRuneInString(text[:at-size])
	after, size := utf8.DecodeRuneInString(text[at:])
	later := firstRune(text[at+size:])
	return isAlphanumeric(before) && isAlphanumeric(after) || joins(earlier, before, after) ||
		joins(before, after, later)
}

// joins reports whether sign holds the characters on its two sides together in one word.
func joins(left, sign, right rune) bool {
	switch sign {
	case '_':
		return isAlphanumeric(left) && isAlphanumeric(right)
	case '.':
		return isDigit(left) && isDigit(right)
	case '\'':
		return left == 'n' && right == 't'
	}
	return false
}

// normalise folds text, and leaves one space between its words.
func normalise(text string) string { return strings.Join(strings.Fields(fold(text)), " ") }

// fold removes the differences of case, of composed and decomposed accents, and
// of straight and curly apostrophes.
func fold(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return strings.ToLower(text)
	}
	folded := strings.Map(foldRune, norm.NFC.String(text))
	return strings.ReplaceAll(folded, "ß", "ss")
}

func foldRune(r rune) rune {
	if r == '’' || r == '‘' || r == 'ʼ' {
		return '\''
	}
	return unicode.ToLower(unicode.ToUpper(r))
}
