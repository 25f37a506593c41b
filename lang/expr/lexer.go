package expr

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/alecthomas/participle/v2"
	"github.com/alecthomas/participle/v2/lexer"
)

const (
	nameToken lexer.TokenType = iota + 1
	numberToken
	quotedToken // with its quotes, so that it never equals a keyword
	wordsToken
	placeholderToken
	symbolToken // an operator, a bracket or a keyword
)

// tokenNames tells participle the kinds of token. The text is cut into tokens
// before participle sees it, so that limits are checked first.
type tokenNames struct{}

func (tokenNames) Symbols() map[string]lexer.TokenType {
	return map[string]lexer.TokenType{
		"EOF": lexer.EOF, "Name": nameToken, "Number": numberToken, "Quoted": quotedToken,
		"Words": wordsToken, "Placeholder": placeholderToken, "Symbol": symbolToken,
	}
}

func (tokenNames) Lex(string, io.Reader) (lexer.Lexer, error) { return nil, errors.ErrUnsupported }

// grammar returns a function that parses tokens into a G. The parser is built
// at the first call.
func grammar[G any]() func(*scanner) (*G, error) {
	parser := sync.OnceValue(func() *participle.Parser[G] {
		return participle.MustBuild[G](participle.Lexer(tokenNames{}))
	})
	return func(s *scanner) (*G, error) {
		tokens, err := lexer.Upgrade(s)
		if err != nil {
			return nil, err
		}
		tree, err := parser().ParseFromLexer(tokens)
		if fault, ok := errors.AsType[participle.Error](err); ok {
			return nil, s.unexpectedAt(fault.Position().Offset)
		}
		return tree, err
	}
}

// A scanner collects the tokens of src, and then hands them to participle.
type scanner struct {
	src    string
	at     int
	depth  int
	tokens []lexer.Token
}

// Next hands participle the next token that was collected.
func (s *scanner) Next() (lexer.Token, error) {
	if len(s.tokens) == 0 {
		return lexer.EOFToken(lexer.Position{Offset: s.at}), nil
	}
	token := s.tokens[0]
	s.tokens = s.tokens[1:]
	return token, nil
}

func (s *scanner) unexpectedAt(offset int) error {
	if rest := strings.TrimSpace(s.src[offset:s.at]); rest != "" {
		return fmt.Errorf("unexpected %s", brief(rest))
	}
	return errors.New("it ends too early")
}

// rest skips blanks, and returns the text that is left.
func (s *scanner) rest() string {
	s.at += span(s.src[s.at:], unicode.IsSpace)
	return s.src[s.at:]
}

// emit makes a token of the next size bytes.
func (s *scanner) emit(kind lexer.TokenType, size int) error {
	text := s.src[s.at : s.at+size]
	s.tokens = append(s.tokens, lexer.Token{Type: kind, Value: text, Pos: lexer.Position{Offset: s.at}})
	s.at += size
	switch text {
	case "(", "[":
		s.depth++
	case ")", "]":
		s.depth--
	}
	if s.depth > maxNesting {
		return fmt.Errorf("brackets may nest %d deep", maxNesting)
	}
	if s.at > maxSource {
		return fmt.Errorf("it may be %d bytes long", maxSource)
	}
	return nil
}

func (s *scanner) emitQuoted() error {
	size := quotedSize(s.src[s.at:])
	if size == 0 {
		return errors.New("a quote is never closed")
	}
	return s.emit(quotedToken, size)
}

// span returns the length of the start of text whose characters all pass ok.
func span(text string, ok func(rune) bool) int {
	for i, r := range text {
		if !ok(r) {
			return i
		}
	}
	return len(text)
}

func firstRune(text string) rune {
	r, _ := utf8.DecodeRuneInString(text)
	return r
}

func isDigit(r rune) bool { return '0' <= r && r <= '9' }

func isQuote(r rune) bool { return r == '"' || r == '\'' }

func isAlphanumeric(r rune) bool {
	return unicode.IsLetter(r) || unicode.IsDigit(r) || r >= utf8.RuneSelf && unicode.IsMark(r)
}

func isNamePart(r rune) bool { return r == '_' || r == '-' || isAlphanumeric(r) }

// nameSize returns the length of the name that text starts with, or 0. Names
// come from task names too, so they may hold hyphens and start with a digit.
func nameSize(text string) int {
	size := span(text, isNamePart)
	if size == 0 || text[0] == '-' {
		return 0
	}
	if strings.Trim(text[:size], "0123456789-") == "" { // a number or a date
		return 0
	}
	return size
}

// quotedSize returns the length of the quoted text that text starts with, or 0.
func quotedSize(text string) int {
	for i := 1; i < len(text); i++ {
		switch text[i] {
		case text[0]:
			return i + 1
		case '\\':
			i++
		}
	}
	return 0
}

// unquote returns the text between the quotes. It reads \n, \t, \r, \\ and escaped quotes;
// any other backslash stands for itself.
func unquote(quoted string) string {
	text := quoted[1 : len(quoted)-1]
	if !strings.Contains(text, `\`) {
		return text
	}
	return escapes().Replace(text)
}

var escapes = sync.OnceValue(func() *strings.Replacer {
	return strings.NewReplacer(`\n`, "\n", `\t`, "\t", `\r`, "\r", `\\`, `\`, `\"`, `"`, `\'`, `'`)
})

// scanPlaceholder collects the tokens of the placeholder that src starts with.
func (s *scanner) scanPlaceholder() error {
	s.at = len("{{")
	for {
		var err error
		switch rest := s.rest(); {
		case strings.HasPrefix(rest, "}}"):
			return s.emit(symbolToken, 2)
		case rest == "" || rest[0] == '{' || rest[0] == '}':
			return errors.New(`it has no closing "}}"`)
		case isQuote(rune(rest[0])):
			err = s.emitQuoted()
		case nameSize(rest) > 0:
			err = s.emit(nameToken, nameSize(rest))
		case isDigit(firstRune(strings.TrimPrefix(rest, "-"))):
			err = s.emit(numberToken, 1+span(rest[1:], func(r rune) bool { return isDigit(r) || r == '.' }))
		case rest[0] == '.' && s.src[s.at-1] == ' ' && nameSize(rest[1:]) > 0:
			// This is a Go template, such as {{json .Config}} for docker.
			err = errors.New("it has a space before a dot")
		case strings.ContainsRune(".|[](),", rune(rest[0])):
			err = s.emit(symbolToken, 1)
		default:
			err = fmt.Errorf("unexpected %q", firstRune(rest))
		}
		if err != nil {
			return err
		}
	}
}
