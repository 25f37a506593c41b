package xlsx

import (
	"errors"
	"fmt"
	"io"
	"sort"

	"github.com/starflow-lang/starflow/lang/value"
)

// sharedStrings holds the texts that cells refer to by index. It keeps them in
// pages, since one buffer that grows would need three times their size.
type sharedStrings struct {
	pages []page
	count int
}

// A page holds some of the texts, end to end.
type page struct {
	first int // the index of its first text
	text  []byte
	ends  []uint32
}

// A page is full when it holds this many bytes, or this many texts.
const pageSize = 64 << 10

func (s *sharedStrings) add(text string) {
	last := len(s.pages) - 1
	if last < 0 || len(s.pages[last].text)+len(text) > pageSize || len(s.pages[last].ends) == pageSize {
		s.pages = append(s.pages, page{first: s.count})
		last++
	}
	p := &s.pages[last]
	p.text = append(p.text, text...)
	p.ends = append(p.ends, uint32(len(p.text)))
	s.count++
}

func (s *sharedStrings) at(index int) (string, bool) {
	if index < 0 || index >= s.count {
		return "", false
	}
	after := sort.Search(len(s.pages), func(i int) bool { return s.pages[i].first > index })
	p := &s.pages[after-1]
	index -= p.first
	start := uint32(0)
	if index > 0 {
		start = p.ends[index-1]
	}
	return string(p.text[start:p.ends[index]]), true
}

func (w *Workbook) readStrings(name string) error {
	if w.parts[name].UncompressedSize64 > maxStrings {
		return fmt.Errorf("workbook size %w: the text of a workbook may unpack to %d MiB", value.ErrLimit, maxStrings>>20)
	}
	p, err := w.openPart(name)
	if err != nil {
		return err
	}
	for {
		_, err := p.seek("si", "sst")
		if errors.Is(err, io.EOF) {
			return p.finish()
		}
		if err != nil {
			return err
		}
		text, err := p.richText("si")
		if err != nil {
			return err
		}
		w.strings.add(text)
	}
}
