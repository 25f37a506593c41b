package lsp

import (
	"net/url"
	"path/filepath"
	"sort"
	"strings"
	"sync"
	"unicode/utf16"

	"github.com/starflow-lang/starflow/internal/lang/yamlflow"
	"github.com/starflow-lang/starflow/lang/diag"
)

// A document is one version of a file's text. It never changes.
type document struct {
	uri   string
	path  string // "" unless the URI names a file
	text  string
	lines []int // the offset at which each line starts

	// outline is empty for YAML.
	outline func() *outline
}

// A span is a part of a text, as offsets in bytes.
type span struct{ start, end int }

func (s span) holds(offset int) bool { return s.start <= offset && offset <= s.end }

func newDocument(uri, text string) *document {
	d := &document{uri: uri, path: pathOf(uri), text: text, lines: []int{0}}
	for i := range len(text) {
		if text[i] == '\n' || text[i] == '\r' && !strings.HasPrefix(text[i:], "\r\n") {
			d.lines = append(d.lines, i+1)
		}
	}
	d.outline = sync.OnceValue(func() *outline {
		if d.isYAML() {
			return newOutline("")
		}
		return newOutline(text)
	})
	return d
}

func (d *document) isYAML() bool { return yamlflow.IsYAML(d.uri) }

// edited returns d with text in place of a range, or for nil in place of it all.
func (d *document) edited(replaced *textRange, text string) *document {
	if replaced != nil {
		start := d.offset(replaced.Start)
		end := max(d.offset(replaced.End), start)
		text = d.text[:start] + text + d.text[end:]
	}
	return newDocument(d.uri, text)
}

// line returns the span of a line without its ending. Past the last line, it is the end of the text.
func (d *document) line(number int) span {
	if number >= len(d.lines) {
		return span{len(d.text), len(d.text)}
	}
	start := d.lines[max(number, 0)]
	length := strings.IndexAny(d.text[start:], "\r\n")
	if length < 0 {
		return span{start, len(d.text)}
	}
	return span{start, start + length}
}

// offset converts a position. One that lies past the end of its line stands for that end.
func (d *document) offset(p position) int {
	line := d.line(p.Line)
	units := 0
	for i, r := range d.text[line.start:line.end] {
		if units >= p.Character {
			return line.start + i
		}
		units += utf16.RuneLen(r)
	}
	return line.end
}

// faultOffset converts the place of a fault, which counts characters, and not a byte-order mark.
func (d *document) faultOffset(p diag.Pos) int {
	line := d.line(p.Line - 1)
	text := strings.TrimPrefix(d.text[line.start:line.end], "\uFEFF")
	column := 1
	for i := range text {
		if column >= p.Col {
			return line.end - len(text) + i
		}
		column++
	}
	return line.end
}

func (d *document) position(offset int) position {
	line := sort.SearchInts(d.lines, offset+1) - 1
	return position{Line: line, Character: utf16Length(d.text[d.lines[line]:offset])}
}

func (d *document) rangeOf(s span) textRange {
	return textRange{Start: d.position(s.start), End: d.position(s.end)}
}

func utf16Length(text string) (units int) {
	for _, r := range text {
		units += utf16.RuneLen(r)
	}
	return units
}

// pathOf returns the path that a URI names, or "".
func pathOf(uri string) string {
	parsed, err := url.Parse(uri)
	if err != nil || parsed.Scheme != "file" {
		return ""
	}
	if onDrive := strings.TrimPrefix(parsed.Path, "/"); filepath.VolumeName(onDrive) != "" {
		return filepath.Clean(onDrive)
	}
	return filepath.Clean(parsed.Path)
}

func uriOf(path string) string {
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}
	return uri.String()
}
