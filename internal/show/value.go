// Package show writes values and results for a person at a prompt.
package show

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/internal/lang/layout"
	"github.com/starflow-lang/starflow/lang/value"
)

// A View says how much is shown.
type View struct {
	// Width is the columns of a terminal, at which a large value is cut short.
	// With zero, a value is written whole, on one line.
	Width   int
	Secrets *value.Secrets
}

// Value writes v as a script would.
func (view View) Value(v starlark.Value) string {
	p := printer{secrets: view.Secrets, room: 1 << 28, maxItems: math.MaxInt}
	if view.Width > 0 {
		p.room = 8000
		p.maxItems = 100
	}
	var b strings.Builder
	p.text(v).write(&b, "", "", view.Width)
	return strings.TrimSuffix(b.String(), "\n")
}

// brief writes the start of v, in about limit characters on one line.
func (view View) brief(v starlark.Value, limit int) string {
	p := printer{secrets: view.Secrets, room: limit, maxItems: limit}
	return layout.Cut(p.text(v).line(), limit-1)
}

// A text is a value as it is written: a leaf, or items between brackets.
type text struct {
	open, close string // a leaf has only open
	items       []text
}

type printer struct {
	secrets  *value.Secrets
	room     int // about how many more bytes may be written
	maxItems int
	within   []starlark.Value // the lists and dicts that are being written
	depth    int
}

func (p *printer) leaf(written string) text {
	p.room -= len(written) + len(", ")
	return text{open: written}
}

func (p *printer) text(v starlark.Value) text {
	switch v := v.(type) {
	case starlark.String:
		return p.quoted("", string(v))
	case starlark.Bytes:
		return p.quoted("b", string(v))
	case *starlark.List:
		return p.container(v, "[", "]", v.Len(), func(i int) text { return p.text(v.Index(i)) })
	case starlark.Tuple:
		closing := ")"
		if len(v) == 1 {
			closing = ",)"
		}
		return p.container(nil, "(", closing, len(v), func(i int) text { return p.text(v[i]) })
	case *starlark.Set:
		members := slices.Collect(v.Elements())
		return p.container(nil, "set([", "])", len(members), func(i int) text { return p.text(members[i]) })
	case *starlark.Dict:
		items := v.Items()
		return p.container(
			v,
			"{",
			"}",
			len(items),
			func(i int) text { return p.named(p.text(items[i][0]).line()+": ", items[i][1]) },
		)
	case *value.Struct:
		fields := v.Fields()
		return p.container(nil, "struct(", ")", len(fields), func(i int) text {
			return p.named(p.leaf(layout.Printable(p.secrets.Mask(fields[i].Key))).open+" = ", fields[i].Value)
		})
	}
	return p.leaf(layout.Printable(p.secrets.Mask(v.String())))
}

func (p *printer) named(name string, v starlark.Value) text {
	t := p.text(v)
	t.open = name + t.open
	return t
}

// quoted masks first, since neither a quoted secret nor half of one would be found.
func (p *printer) quoted(prefix, content string) text {
	const minShown = 40
	content = p.secrets.Mask(content)
	shown := layout.Cut(content, max(p.room, minShown))
	written := starlark.String(shown).String()
	if prefix != "" {
		written = starlark.Bytes(shown).String()
	}
	if shown != content {
		written += fmt.Sprintf(" (%d bytes)", len(content))
	}
	return p.leaf(written)
}

// container takes the value itself only if it is mutable, and so can lie within itself.
func (p *printer) container(mutable starlark.Value, open, closing string, count int, item func(int) text) text {
	if p.depth == value.MaxDepth || mutable != nil && slices.Contains(p.within, mutable) {
		return p.leaf(open + "..." + closing)
	}
	t := p.leaf(open)
	t.close = closing
	outer := p.within
	p.depth++
	if mutable != nil {
		p.within = append(outer, mutable)
	}
	for i := range count {
		if i == p.maxItems || p.room <= 0 {
			t.items = append(t.items, text{open: fmt.Sprintf("… %d more", count-i)})
			break
		}
		t.items = append(t.items, item(i))
	}
	p.within = outer
	p.depth--
	return t
}

func (t text) line() string {
	var b strings.Builder
	t.writeLine(&b)
	return b.String()
}

func (t text) writeLine(b *strings.Builder) {
	b.WriteString(t.open)
	for i, item := range t.items {
		if i > 0 {
			b.WriteString(", ")
		}
		item.writeLine(b)
	}
	b.WriteString(t.close)
}

// write puts t on one line if it fits, and otherwise its items on lines of their own.
func (t text) write(b *strings.Builder, indent, after string, width int) {
	line := indent + t.line() + after
	if width == 0 || len(t.items) == 0 || layout.Width(line) <= width || len(indent) > width/2 {
		b.WriteString(line + "\n")
		return
	}
	b.WriteString(indent + t.open + "\n")
	inner := indent + "  "
	pieces := make([]string, len(t.items))
	for i, item := range t.items {
		pieces[i] = item.open + ","
		if item.close != "" || t.close == "}" || layout.Width(inner+pieces[i]) > width/2 {
			pieces = nil
			break
		}
	}
	if pieces != nil {
		layout.Fill(b, inner, inner, " ", pieces, width)
	} else {
		for _, item := range t.items {
			item.write(b, inner, ",", width)
		}
	}
	b.WriteString(indent + strings.TrimPrefix(t.close, ",") + after + "\n")
}
