package repl

import "strings"

// A scanner follows the strings, brackets and comments of source text. That is
// enough to tell where an entry ends, and what the cursor is in.
type scanner struct {
	quote     string    // The quotes that end the open string, or "".
	brackets  []bracket // The open brackets, outermost first.
	comment   bool      // The last line ends in a comment.
	continued bool      // The last line ends in a backslash.
	last      byte      // The last character of code that is not blank.
}

type bracket struct {
	kind   byte
	callee string // The dotted name before the bracket.
}

// unfinished reports whether the next line belongs to the same statement.
func (s *scanner) unfinished() bool {
	return s.quote != "" || len(s.brackets) > 0 || s.continued
}

// innermost returns the bracket that was opened last, or the zero value.
func (s *scanner) innermost() bracket {
	if len(s.brackets) == 0 {
		return bracket{}
	}
	return s.brackets[len(s.brackets)-1]
}

// scan reads a line, or the start of one.
func (s *scanner) scan(line string) {
	s.comment = false
	s.continued = false
	for at := 0; at < len(line); at++ {
		c := line[at]
		switch {
		case c == '\\':
			at++
			s.continued = at == len(line)
		case s.quote != "":
			if strings.HasPrefix(line[at:], s.quote) {
				at += len(s.quote) - 1
				s.quote = ""
			}
		case c == '#':
			s.comment = true
			return
		case c == '"' || c == '\'':
			s.quote = openingQuote(line[at:])
			at += len(s.quote) - 1
		case c == '(' || c == '[' || c == '{':
			s.brackets = append(s.brackets, bracket{kind: c, callee: dottedSuffix(line[:at])})
		case c == ')' || c == ']' || c == '}':
			s.closeBracket(c)
		}
		if c != ' ' && c != '\t' {
			s.last = c
		}
	}
}

// openingQuote returns the one or three quotes that text starts with.
func openingQuote(text string) string {
	triple := strings.Repeat(text[:1], 3)
	if strings.HasPrefix(text, triple) {
		return triple
	}
	return text[:1]
}

func (s *scanner) closeBracket(closing byte) {
	switch string([]byte{s.innermost().kind, closing}) {
	case "()", "[]", "{}":
		s.brackets = s.brackets[:len(s.brackets)-1]
	default:
		// A wrong bracket closes them all, so that the error comes at once.
		s.brackets = nil
	}
}

// endLine must follow the scan of a whole line.
func (s *scanner) endLine() {
	// An unclosed string is an error that no later line can mend, so it ends the entry.
	if len(s.quote) == 1 && !s.continued {
		s.quote = ""
		s.brackets = nil
	}
}

// isNameByte reports whether c can be part of a name. Every byte outside ASCII can.
func isNameByte(c byte) bool {
	isLetter := ('a' <= c && c <= 'z') || ('A' <= c && c <= 'Z')
	isDigit := '0' <= c && c <= '9'
	return isLetter || isDigit || c == '_' || c >= 0x80
}

// dottedSuffix returns the names and dots that text ends in.
func dottedSuffix(text string) string {
	at := len(text)
	for at > 0 && (isNameByte(text[at-1]) || text[at-1] == '.') {
		at--
	}
	return text[at:]
}

// firstWord returns the name that line starts with.
func firstWord(line string) string {
	at := 0
	for at < len(line) && isNameByte(line[at]) {
		at++
	}
	return line[:at]
}
