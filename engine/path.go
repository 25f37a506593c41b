package engine

import (
	"iter"
	"strconv"
	"strings"
)

// Indexes is a position in the enclosing loops and repeats, innermost first.
// It ends in the zero Indexes, whose Outer is nil.
type Indexes struct {
	Outer *Indexes
	Index int
}

// A Path is one visit to a step. It is structural: it is the same in every run
// of a plan, in whatever order things happen.
type Path struct {
	Step *Step
	Indexes
}

// String returns the path as text that is unique in a run, such as
// "regions[2]/parallel/scan". The outermost workflow's path is "".
func (p Path) String() string { return string(p.AppendTo(make([]byte, 0, 64))) }

// AppendTo appends what String returns.
func (p Path) AppendTo(buf []byte) []byte {
	parent := p.Step.Parent
	switch {
	case parent == nil:
		return buf
	case parent.Kind.Indexed():
		buf = Path{parent, *p.Outer}.AppendTo(buf)
		buf = appendIndex(buf, p.Index)
		buf = append(buf, '/')
	case parent.Parent != nil:
		buf = Path{parent, p.Indexes}.AppendTo(buf)
		buf = append(buf, '/')
	}
	return append(buf, p.Step.Segment...)
}

func appendIndex(buf []byte, index int) []byte {
	buf = append(buf, '[')
	buf = strconv.AppendInt(buf, int64(index), 10)
	return append(buf, ']')
}

// Place returns the path of s without indexes, such as "regions/parallel/scan".
func (s *Step) Place() string {
	if s.Parent == nil || s.Parent.Parent == nil {
		return s.Segment
	}
	return s.Parent.Place() + "/" + s.Segment
}

// escapeSegment keeps a name from looking like the punctuation of a path.
func escapeSegment(name string) string {
	if !strings.ContainsAny(name, "%/[#") {
		return name
	}
	return strings.NewReplacer("%", "%25", "/", "%2F", "[", "%5B", "#", "%23").Replace(name)
}

// Parent returns the visit that p is part of. p must not be the outermost workflow's.
func (p Path) Parent() Path {
	p.Step = p.Step.Parent
	if p.Step.Kind.Indexed() {
		p.Indexes = *p.Outer
	}
	return p
}

// Forks yields the forks that enclose p, innermost first, each with p's
// iteration if it is a loop.
func (p Path) Forks() iter.Seq2[Path, int] {
	return func(yield func(Path, int) bool) {
		for p.Step.Parent != nil {
			index := p.Index
			p = p.Parent()
			if p.Step.Fork != nil && !yield(p, index) {
				return
			}
		}
	}
}
