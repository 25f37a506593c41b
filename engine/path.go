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
	case parent.Kind == KindLoop || parent.Kind == KindRepeat:
		buf = append(appendIndex(Path{parent, *p.Outer}.AppendTo(buf), p.Index), '/')
	case parent.Parent != nil:
		buf = append(Path{parent, p.Indexes}.AppendTo(buf), '/')
	}
	return append(buf, p.Step.segment...)
}

func appendIndex(buf []byte, index int) []byte {
	return append(strconv.AppendInt(append(buf, '['), int64(index), 10), ']')
}

// Place returns the path of s without indexes, such as "regions/parallel/scan".
func (s *Step) Place() string {
	if s.Parent == nil || s.Parent.Parent == nil {
		return s.segment
	}
	return s.Parent.Place() + "/" + s.segment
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
	if p.Step = p.Step.Parent; p.Step.Kind == KindLoop || p.Step.Kind == KindRepeat {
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
			if p = p.Parent(); p.Step.Fork != nil && !yield(p, index) {
				return
			}
		}
	}
}
