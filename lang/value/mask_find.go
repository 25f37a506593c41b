package value

import (
	"cmp"
	"slices"
	"strings"
)

// A sighting is a spelling that was found at text[start:end].
type sighting struct {
	start, end int
	*spelling
}

// find returns every sighting in text, overlapping ones too. The leftmost comes
// first, and of those that start together, the longest.
func find(spellings []spelling, text string) []sighting {
	var found []sighting
	for i := range spellings {
		form := &spellings[i]
		next, ok := form.findFrom(text, 0)
		for ok {
			found = append(found, next)
			next, ok = form.findFrom(text, next.start+1)
		}
	}
	slices.SortStableFunc(found, func(a, b sighting) int { return cmp.Or(a.start-b.start, b.end-a.end) })
	return found
}

// findFrom returns the first sighting of s that starts at or after from.
func (s *spelling) findFrom(text string, from int) (sighting, bool) {
	if !s.base64 {
		at := strings.Index(text[from:], s.text)
		return sighting{from + at, from + at + len(s.text), s}, at >= 0
	}
	for len(text)-from >= len(s.text) {
		at := strings.IndexByte(text[from:], s.text[0])
		if at < 0 {
			break
		}
		start := from + at
		if matched, size := s.match(text[start:]); matched == len(s.text) {
			return sighting{start, start + size, s}, true
		}
		from = start + 1
	}
	return sighting{}, false
}

// match compares s with the start of text. It returns how many bytes of s are
// there, and how much of text they take up, with the gaps in wrapped base64.
func (s *spelling) match(text string) (matched, size int) {
	for matched < len(s.text) && size < len(text) {
		if text[size] == s.text[matched] {
			matched++
			size++
			continue
		}
		if !s.base64 || matched == 0 {
			break
		}
		gap := gapSize(text[size:])
		size += gap
		if gap == 0 || size == len(text) || text[size] != s.text[matched] {
			break
		}
	}
	return matched, size
}

// longestGap bounds what may stand between two lines of wrapped base64.
const longestGap = 128

// gapSize measures the gap at the start of text. A gap is white space, in which
// line breaks and tabs may be escaped, as they are in JSON. An escape that the
// end of text cuts short counts too.
func gapSize(text string) int {
	size := 0
	for size < min(len(text), longestGap) {
		switch text[size] {
		case '\n', '\r', ' ', '\t':
			size++
		case '\\':
			rest := strings.TrimLeft(text[size:min(len(text), size+longestGap)], `\`)
			if rest == "" {
				return min(len(text), size+longestGap)
			}
			if !strings.Contains("nrt", rest[:1]) {
				return size
			}
			size += strings.IndexByte(text[size:], rest[0]) + 1
		default:
			return size
		}
	}
	return size
}

// A gap is what stands between two digits of wrapped base64.
type gap struct {
	digits int // how many digits come between it and the gap before
	text   string
}

// gapsIn lists the gaps in wrapped, which is a sighting of base64.
func gapsIn(wrapped string) []gap {
	var gaps []gap
	digits := 0
	for wrapped != "" {
		size := gapSize(wrapped)
		if size == 0 {
			digits++
			wrapped = wrapped[1:]
			continue
		}
		gaps = append(gaps, gap{digits, wrapped[:size]})
		digits = 0
		wrapped = wrapped[size:]
	}
	return gaps
}

// wrap puts gaps back between the digits. It reports false if there are too few digits.
func wrap(digits string, gaps []gap) (string, bool) {
	if len(gaps) == 0 {
		return digits, true
	}
	var wrapped strings.Builder
	for _, g := range gaps {
		if g.digits >= len(digits) {
			return "", false
		}
		wrapped.WriteString(digits[:g.digits])
		wrapped.WriteString(g.text)
		digits = digits[g.digits:]
	}
	wrapped.WriteString(digits)
	return wrapped.String(), true
}
