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
	source  io.LimitedReader // which ends when one element is too large
	decoder *xml.Decoder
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
	p := &part{name: name, source: io.LimitedReader{R: contents, N: maxElement}}
	// The format allows only UTF-8, and UTF-16, which has a byte-order mark.
	p.decoder = xml.NewDecoder(transform.NewReader(&p.source, textfile.Decoder(nil)))
	p.decoder.CharsetReader = func(_ string, decoded io.Reader) (io.Reader, error) { return decoded, nil }
	return p, nil
}

// fault explains an error of the decoder.
func (p *part) fault(err error) error {
	if p.source.N <= 0 {
		return fmt.Errorf("workbook size %w: a row, a text or the styles may unpack to %d MiB, and %s has more",
			value.ErrLimit, maxElement>>20, p.name)
	}
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return damaged(fmt.Errorf("%s: %w", p.name, err))
}

// finish reads the rest of the part, which checks its checksum.
func (p *part) finish() error {
	if _, err := io.Copy(io.Discard, p.source.R); err != nil {
		return p.fault(err)
	}
	return nil
}

// token returns the next token. Its bytes are valid until the next call.
func (p *part) token() (xml.Token, error) {
	token, err := p.decoder.RawToken()
	if err != nil {
		return nil, p.fault(err)
	}
	return token, nil
}

// seek reads up to the start of the next element of a name, which gets a fresh
// allowance of bytes. At the end of the element parent, it returns io.EOF.
func (p *part) seek(name, parent string) (xml.StartElement, error) {
	p.source.N = maxElement
	return p.child(name, parent)
}

// child is seek within the present allowance.
func (p *part) child(name, parent string) (xml.StartElement, error) {
	for {
		token, err := p.token()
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
		token, err := p.token()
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
		token, err := p.token()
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
