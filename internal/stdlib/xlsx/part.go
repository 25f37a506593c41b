package xlsx

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf16"

	"golang.org/x/text/transform"

	"github.com/starflow-lang/starflow/internal/stdlib/textfile"
	"github.com/starflow-lang/starflow/lang/value"
)

// A part reads one XML file of a workbook. It needs no closing, since the workbook is in memory.
type part struct {
	name    string
	source  io.LimitedReader // which ends when one token is too large
	decoder *xml.Decoder

	// These describe the element that is being read, such as a row.
	start  int64 // its offset
	tokens int
	depth  int // of the last token, in the whole part
}

func (w *Workbook) openPart(name string) (*part, error) {
	file := w.parts[name]
	if file == nil {
		return nil, damaged(fmt.Errorf("%s is missing", name))
	}
	contents, err := file.Open()
	if err != nil {
		return nil, damaged(fmt.Errorf("%s: %w", name, err))
	}
	p := &part{name: name, source: io.LimitedReader{R: contents, N: maxToken}}
	// The format allows only UTF-8, and UTF-16, which has a byte-order mark.
	p.decoder = xml.NewDecoder(transform.NewReader(&p.source, textfile.Decoder(nil)))
	p.decoder.CharsetReader = func(_ string, decoded io.Reader) (io.Reader, error) { return decoded, nil }
	return p, nil
}

// fault explains an error of the decoder.
func (p *part) fault(err error) error {
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return damaged(fmt.Errorf("%s: %w", p.name, err))
}

// pastLimit returns the error for a part that breaks a rule.
func (p *part) pastLimit(rule string, limit int) error {
	return fmt.Errorf("workbook size %w: %s, and %s has more", value.ErrLimit, fmt.Sprintf(rule, limit), p.name)
}

// finish reads the rest of the part, which checks its checksum.
func (p *part) finish() error {
	if _, err := io.Copy(io.Discard, p.source.R); err != nil {
		return p.fault(err)
	}
	return nil
}

// Token returns the next token. Its bytes are valid until the next call.
//
// Each attribute and each open element takes many times its bytes in memory, so
// a limit on the bytes of an element would not be enough.
func (p *part) Token() (xml.Token, error) {
	p.source.N = maxToken
	token, err := p.decoder.RawToken()
	p.tokens++
	switch token.(type) {
	case xml.StartElement:
		p.depth++
	case xml.EndElement:
		p.depth--
	}
	switch {
	case p.source.N <= 0:
		return nil, p.pastLimit("a tag, or the text between two, may unpack to %d MiB", maxToken>>20)
	case err != nil:
		return nil, p.fault(err)
	case p.decoder.InputOffset()-p.start > maxElement:
		return nil, p.pastLimit("a row, a text or the styles may unpack to %d MiB", maxElement>>20)
	case p.tokens > maxTokens:
		return nil, p.pastLimit("a row, a text or the styles may have %d tags and texts", maxTokens)
	case p.depth > maxDepth:
		return nil, p.pastLimit("XML may have %d levels", maxDepth)
	}
	return token, nil
}

// seek reads up to the start of the next element of a name, which gets a fresh
// allowance. At the end of the element parent, it returns io.EOF.
func (p *part) seek(name, parent string) (xml.StartElement, error) {
	p.start = p.decoder.InputOffset()
	p.tokens = 0
	return p.child(name, parent)
}

// child is seek within the present allowance.
func (p *part) child(name, parent string) (xml.StartElement, error) {
	for {
		token, err := p.Token()
		if err != nil {
			return xml.StartElement{}, err
		}
		if start, ok := token.(xml.StartElement); ok && start.Name.Local == name {
			return start, nil
		}
		if end, ok := token.(xml.EndElement); ok && end.Name.Local == parent {
			return xml.StartElement{}, io.EOF
		}
	}
}

// text returns what the element that has just started holds. It must have no children.
func (p *part) text() (string, error) {
	var text []byte
	for {
		token, err := p.Token()
		if err != nil {
			return "", err
		}
		switch token := token.(type) {
		case xml.CharData:
			text = append(text, token...)
		case xml.EndElement:
			return string(text), nil
		}
	}
}

// richText joins the runs of text in the element that has just started. It leaves
// out the guides to pronunciation that Japanese text has.
func (p *part) richText(element string) (string, error) {
	var text strings.Builder
	isGuide := false
	for {
		token, err := p.Token()
		if err != nil {
			return "", err
		}
		switch token := token.(type) {
		case xml.StartElement:
			isGuide = isGuide || token.Name.Local == "rPh"
			if token.Name.Local == "t" && !isGuide {
				run, err := p.text()
				if err != nil {
					return "", err
				}
				text.WriteString(unescape(run))
			}
		case xml.EndElement:
			isGuide = isGuide && token.Name.Local != "rPh"
			if token.Name.Local == element {
				return text.String(), nil
			}
		}
	}
}

func attribute(element xml.StartElement, name string) string {
	for _, attr := range element.Attr {
		if attr.Name.Local == name && attr.Name.Space != "xmlns" {
			return attr.Value
		}
	}
	return ""
}

// A character that XML cannot hold is written as its UTF-16 code, as in _x000D_.
const escapeSize = len("_x000D_")

// escapeAt returns the code that text starts with, if it starts with an escape.
func escapeAt(text string) (code rune, ok bool) {
	if len(text) < escapeSize || !strings.HasPrefix(text, "_x") || text[escapeSize-1] != '_' {
		return 0, false
	}
	n, err := strconv.ParseUint(text[len("_x"):escapeSize-1], 16, 16)
	return rune(n), err == nil
}

func unescape(text string) string {
	if !strings.Contains(text, "_x") {
		return text
	}
	var plain strings.Builder
	for text != "" {
		code, ok := escapeAt(text)
		if !ok {
			plain.WriteByte(text[0])
			text = text[1:]
			continue
		}
		text = text[escapeSize:]
		if second, ok := escapeAt(text); ok && utf16.IsSurrogate(code) {
			code = utf16.DecodeRune(code, second)
			text = text[escapeSize:]
		}
		plain.WriteRune(code)
	}
	return plain.String()
}
