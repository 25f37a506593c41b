package value

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"go.starlark.net/starlark"
)

// masked stands in for a secret's text.
const masked = "***"

// Secrets is the set of texts that must not leave a run. It finds each as it
// is, escaped for JSON, CSV, a shell, Starlark or a URL, in base64, and line by
// line. The zero value is empty, and so is a nil pointer. It is safe for concurrent use.
type Secrets struct {
	adding    sync.Mutex
	spellings atomic.Pointer[[]spelling]
}

// A spelling is one form of a secret: the one at index in what spell returns.
type spelling struct {
	text, name string
	index      int
}

// Add registers the text of the environment variable name. Blank text is ignored.
func (s *Secrets) Add(name, text string) {
	if s == nil || strings.TrimSpace(text) == "" {
		return
	}
	s.adding.Lock()
	defer s.adding.Unlock()
	known := slices.Clip(s.known())
	if slices.Contains(known, spelling{text, name, 0}) {
		return
	}
	seen := map[string]bool{"": true}
	for i, form := range spell(text) {
		if !seen[form] {
			seen[form], known = true, append(known, spelling{form, name, i})
		}
	}
	s.spellings.Store(&known)
}

// active reports whether there is anything to mask.
func (s *Secrets) active() bool { return s != nil && s.spellings.Load() != nil }

func (s *Secrets) known() []spelling {
	if !s.active() {
		return nil
	}
	return *s.spellings.Load()
}

// A sighting is a spelling found in a text.
type sighting struct {
	start, end int
	*spelling
}

// find returns every sighting, overlapping ones too: leftmost, then longest, first.
func find(spellings []spelling, text string) []sighting {
	var found []sighting
	for i := range spellings {
		form := &spellings[i]
		for from := 0; ; {
			at := strings.Index(text[from:], form.text)
			if at < 0 {
				break
			}
			found = append(found, sighting{from + at, from + at + len(form.text), form})
			from += at + 1
		}
	}
	slices.SortStableFunc(found, func(a, b sighting) int { return cmp.Or(a.start-b.start, b.end-a.end) })
	return found
}

// isSecret reports whether n is a secret of digits that was read as a number.
func isSecret(spellings []spelling, n starlark.Int) bool {
	return slices.ContainsFunc(spellings, func(form spelling) bool {
		return '1' <= form.text[0] && form.text[0] <= '9' && form.index <= 1 && form.text == n.String()
	})
}

// appendMasked appends text[from:cut], with one mask for each run of overlapping
// sightings that starts there. The next byte to write is at next, which is
// past cut when a mask reaches over it.
func appendMasked(buf []byte, text string, found []sighting, from, cut int) (out []byte, next int) {
	for _, s := range found {
		if s.start >= cut {
			break
		}
		if s.start >= from {
			buf = append(append(buf, text[from:s.start]...), masked...)
		}
		from = max(from, s.end)
	}
	return append(buf, text[min(from, cut):cut]...), max(from, cut)
}

// Mask returns text with "***" in place of every secret.
func (s *Secrets) Mask(text string) string {
	found := find(s.known(), text)
	if found == nil {
		return text
	}
	out, _ := appendMasked(make([]byte, 0, len(text)), text, found, 0, len(text))
	return string(out)
}

// MaskError returns err itself if its text holds no secret, and otherwise a new
// error with that text masked, which wraps nothing.
func (s *Secrets) MaskError(err error) error {
	if masked := s.Mask(err.Error()); masked != err.Error() {
		return errors.New(masked)
	}
	return err
}

// MaskValue masks the strings, bytes, numbers and keys in v. It returns v itself when
// they hold no secret, and a frozen copy otherwise.
func (s *Secrets) MaskValue(v starlark.Value) starlark.Value {
	if !s.active() || v == nil {
		return v
	}
	if checkShape(v) != nil {
		return starlark.String(Text(v))
	}
	if !s.shownIn(v) {
		return v
	}
	v = s.maskCopy(v)
	Freeze(v)
	return v
}

func (s *Secrets) shownIn(v starlark.Value) bool {
	switch v := v.(type) {
	case starlark.String, starlark.Bytes:
		text := Text(v)
		return slices.ContainsFunc(s.known(), func(form spelling) bool { return strings.Contains(text, form.text) })
	case starlark.Int:
		return isSecret(s.known(), v)
	case *Struct:
		return slices.ContainsFunc(v.fields, func(f Entry) bool { return s.shownIn(starlark.String(f.Key)) || s.shownIn(f.Value) })
	case *starlark.List, *starlark.Dict, *starlark.Set, starlark.Tuple:
		for part := range parts(v) {
			if s.shownIn(part) {
				return true
			}
		}
	}
	return false
}

func (s *Secrets) maskCopy(v starlark.Value) starlark.Value {
	switch v := v.(type) {
	case starlark.String:
		return starlark.String(s.Mask(string(v)))
	case starlark.Bytes:
		return starlark.Bytes(s.Mask(string(v)))
	case starlark.Int:
		if isSecret(s.known(), v) {
			return starlark.String(masked)
		}
	}
	// Keys that masking makes equal are numbered, so that no entry is lost.
	var taken *starlark.Set
	key := func(key starlark.Value) starlark.Value {
		if taken == nil {
			taken = new(starlark.Set)
		}
		key = s.maskCopy(key)
		for n, text := taken.Len()+1, Text(key); ; n++ {
			if clash, _ := taken.Has(key); !clash {
				_ = taken.Insert(key)
				return key
			}
			key = starlark.String(text + " (" + strconv.Itoa(n) + ")")
		}
	}
	copied := MapParts(v, key, s.maskCopy)
	if record, ok := copied.(*Struct); ok {
		for i, f := range record.fields {
			record.fields[i].Key = Text(key(starlark.String(f.Key)))
		}
	}
	return copied
}

// A MaskWriter masks a stream, in which a secret may be split between writes.
// It holds back only an ending that could start a secret. It is not safe for
// concurrent use.
type MaskWriter struct {
	secrets *Secrets
	to      io.Writer
	held    string
	covered int // how much of held a mask that is already written stands for
	buf     []byte
}

// Writer returns a writer that masks what it passes to w, also secrets that
// are added later. Call Flush after the last write.
func (s *Secrets) Writer(w io.Writer) *MaskWriter { return &MaskWriter{secrets: s, to: w} }

func (w *MaskWriter) Write(p []byte) (int, error) {
	if !w.secrets.active() {
		return w.to.Write(p)
	}
	text := w.held + string(p)
	cut := len(text)
	for _, form := range w.secrets.known() {
		for at := max(len(text)-len(form.text)+1, 0); at < cut; at++ {
			if text[at] == form.text[0] && strings.HasPrefix(form.text, text[at:]) {
				cut = at
			}
		}
	}
	if err := w.pass(text, cut); err != nil {
		return 0, err
	}
	return len(p), nil
}

// Flush writes what is held back.
func (w *MaskWriter) Flush() error { return w.pass(w.held, len(w.held)) }

func (w *MaskWriter) pass(text string, cut int) error {
	var next int
	w.buf, next = appendMasked(w.buf[:0], text, find(w.secrets.known(), text), w.covered, cut)
	w.held, w.covered = strings.Clone(text[cut:]), next-cut
	if len(w.buf) == 0 {
		return nil
	}
	_, err := w.to.Write(w.buf)
	return err
}
