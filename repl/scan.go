package repl

import "strings"

// A scanner follows the strings, brackets and comments of source text, which is
// all that it takes to tell where an entry ends and what the cursor is in.
type scanner struct {
	quote     string    // what ends the string that is open, or ""
	open      []bracket // outermost first
	comment   bool      // the last line ends in one
	continued bool      // the last line ends in a backslash
	last      byte      // the last character of code that is not blank
}

type bracket struct {
	kind   byte
	callee string // the dotted name before it
}

// unfinished reports whether the next line belongs to the same statement.
func (s *scanner) unfinished() bool { return s.quote != "" || len(s.open) > 0 || s.continued }

// scan reads a line, or the start of one.
func (s *scanner) scan(line string) {
	s.comment, s.continued = false, false
	for at := 0; at < len(line); at++ {
		c := line[at]
		switch {
		case c == '\\':
			at++
			s.continued = at == len(line)
		case s.quote != "":
			if strings.HasPrefix(line[at:], s.quote) {
				at, s.quote = at+len(s.quote)-1, ""
			}
		case c == '#':
			s.comment = true
			return
		case c == '"' || c == '\'':
			if s.quote = line[at : at+1]; strings.HasPrefix(line[at:], strings.Repeat(s.quote, 3)) {
				s.quote, at = line[at:at+3], at+2
			}
		case c == '(' || c == '[' || c == '{':
			s.open = append(s.open, bracket{c, dottedSuffix(line[:at])})
		case c == ')' || c == ']' || c == '}':
			// A wrong bracket closes them all, so that the error comes at once.
			if inner := len(s.open) - 1; inner >= 0 && "([{"[strings.IndexByte(")]}", c)] == s.open[inner].kind {
				s.open = s.open[:inner]
			} else {
				s.open = nil
			}
		}
		if c != ' ' && c != '\t' {
			s.last = c
		}
	}
}

// endLine follows the scan of a whole line.
func (s *scanner) endLine() {
	if len(s.quote) == 1 && !s.continued { // an error that no later line can mend
		s.quote, s.open = "", nil
	}
}

func isNameByte(c byte) bool {
	return c == '_' || c >= 0x80 || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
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
