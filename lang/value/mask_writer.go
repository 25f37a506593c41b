package value

import (
	"io"
	"strings"
)

// A MaskWriter masks a stream, in which a secret may be split between writes.
// It holds back only an ending that could start a secret. It is not safe for
// concurrent use.
type MaskWriter struct {
	secrets *Secrets
	to      io.Writer
	tail    string // the ending that could start a secret
	masker  masker // its offsets are in tail
}

// Writer returns a writer that masks what it passes to w, also secrets that
// are added later. Call Flush after the last write.
func (s *Secrets) Writer(w io.Writer) *MaskWriter { return &MaskWriter{secrets: s, to: w} }

// harmlessDigits is how many digits of base64 may be shown before it is known
// whether a secret goes on after the line break. Many ordinary lines end in
// such digits by chance, and holding them back would stall a command's output.
const harmlessDigits = 2

func (w *MaskWriter) Write(p []byte) (int, error) {
	if !w.secrets.active() {
		return w.to.Write(p)
	}
	text := w.tail + string(p)
	keepFrom := len(text)
	holdFrom := len(text)
	for _, form := range w.secrets.known() {
		for start := max(len(text)-form.longestSighting(), 0); start < holdFrom; start++ {
			if text[start] != form.text[0] {
				continue
			}
			matched, size := form.match(text[start:])
			if matched == len(form.text) || start+size < len(text) {
				continue
			}
			keepFrom = min(keepFrom, start)
			if matched > harmlessDigits || matched == size {
				holdFrom = start
			}
		}
	}
	if err := w.pass(text, holdFrom, keepFrom); err != nil {
		return 0, err
	}
	return len(p), nil
}

// longestSighting bounds the length of s in a text.
func (s *spelling) longestSighting() int {
	if s.base64 {
		return len(s.text) * (2*longestGap + 1)
	}
	return len(s.text)
}

// Flush writes what is held back.
func (w *MaskWriter) Flush() error { return w.pass(w.tail, len(w.tail), len(w.tail)) }

// pass writes text up to holdFrom, and keeps it from keepFrom on as the new tail.
func (w *MaskWriter) pass(text string, holdFrom, keepFrom int) error {
	m := &w.masker
	m.out = m.out[:0]
	m.advance(text, find(w.secrets.known(), text), holdFrom)
	w.tail = strings.Clone(text[keepFrom:])
	m.done -= keepFrom
	m.maskEnd = max(m.maskEnd-keepFrom, 0)
	if len(m.out) == 0 {
		return nil
	}
	_, err := w.to.Write(m.out)
	return err
}
