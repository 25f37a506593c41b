package draw

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A syntax is how one format declares boxes, and the frames around them.
type syntax struct {
	openFrame  string // a format for the number of the frame's first box
	closeFrame string
	declare    func(box) string
}

// write declares f's boxes, and the frames within it.
func (f *frame) write(b *strings.Builder, indent string, format syntax) {
	for _, x := range f.boxes {
		b.WriteString(indent + format.declare(x) + "\n")
	}
	for _, inner := range f.frames {
		b.WriteString(indent + fmt.Sprintf(format.openFrame, inner.boxes[0].id) + "\n")
		inner.write(b, indent+"  ", format)
		b.WriteString(indent + format.closeFrame + "\n")
	}
}

// mermaidHeader sets a wide wrapping width, since the labels are wrapped already.
const mermaidHeader = `flowchart TD
  %%{init: {"flowchart": {"wrappingWidth": 400}}}%%
`

var mermaidShapes = [...]string{
	taskShape:   `["%s"]`,
	flowShape:   `(["%s"])`,
	forkShape:   `[["%s"]]`,
	choiceShape: `{{"%s"}}`,
	joinShape:   `(("%s"))`,
}

func (c *chart) mermaid() string {
	var b strings.Builder
	b.WriteString(mermaidHeader)
	c.top.write(&b, "  ", syntax{openFrame: `subgraph f%d[" "]`, closeFrame: "end", declare: mermaidBox})
	for _, a := range c.arrows {
		line := "-->"
		if a.aside {
			line = "-.->"
		}
		if a.text != "" {
			line += `|"` + mermaidText(a.text) + `"|`
		}
		fmt.Fprintf(&b, "  n%d %s n%d\n", a.from, line, a.to)
	}
	return b.String()
}

func mermaidBox(x box) string {
	lines := make([]string, len(x.lines))
	for i, line := range x.lines {
		lines[i] = mermaidText(line)
	}
	return fmt.Sprintf("n%d"+mermaidShapes[x.shape], x.id, strings.Join(lines, "<br>"))
}

// mermaidText keeps text from being read as Mermaid's syntax, or as the
// Markdown, HTML, icons and formulas that its labels may hold.
func mermaidText(text string) string {
	if text == "" {
		return " "
	}
	var b strings.Builder
	for at, r := range text {
		if isPlainInMermaid(text, at, r) {
			b.WriteRune(r)
		} else {
			fmt.Fprintf(&b, "#%d;", r)
		}
	}
	return b.String()
}

// isPlainInMermaid reports whether the character r, at that place in text, needs no escape.
func isPlainInMermaid(text string, at int, r rune) bool {
	switch {
	case r == ' ':
		return !strings.HasSuffix(text[:at], "direction") // That is a keyword wherever it stands.
	case r >= utf8.RuneSelf:
		return r == '…' || unicode.IsLetter(r) && r != 'ﬂ' // Mermaid marks its own escapes with ﬂ.
	case r == ':':
		return strings.HasPrefix(text[at:], ": ")
	case strings.ContainsRune("_.-", r):
		return isAlphanumeric(text, at-1) && isAlphanumeric(text, at+1) && !strings.HasSuffix(text[:at], "www")
	}
	return isAlphanumeric(text, at) || strings.ContainsRune(",/{}()'?=", r)
}

// isAlphanumeric reports whether text has an ASCII letter or digit at that place.
func isAlphanumeric(text string, at int) bool {
	if at < 0 || at >= len(text) || text[at] >= utf8.RuneSelf {
		return false
	}
	return unicode.IsLetter(rune(text[at])) || unicode.IsDigit(rune(text[at]))
}

const dotHeader = `digraph {
  graph [style=rounded, color=gray];
  node [shape=box, fontname=Helvetica];
  edge [fontname=Helvetica, fontsize=11];
`

var dotShapes = [...]string{
	taskShape:   "",
	flowShape:   `, style="rounded,bold"`,
	forkShape:   `, style=filled, fillcolor="#e8eefc"`,
	choiceShape: `, shape=hexagon, style=filled, fillcolor="#fdf3d8"`,
	joinShape:   ", shape=point, width=0.1",
}

var dotEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;", "\n", `\n`)

func (c *chart) dot() string {
	var b strings.Builder
	b.WriteString(dotHeader)
	c.top.write(&b, "  ", syntax{openFrame: "subgraph cluster_%d {", closeFrame: "}", declare: dotBox})
	for _, a := range c.arrows {
		fmt.Fprintf(&b, "  n%d -> n%d", a.from, a.to)
		switch {
		case a.aside:
			fmt.Fprintf(&b, ` [label="%s", style=dashed, constraint=false]`, dotEscapes.Replace(a.text))
		case a.text != "":
			fmt.Fprintf(&b, ` [label="%s"]`, dotEscapes.Replace(a.text))
		}
		b.WriteString(";\n")
	}
	return b.String() + "}\n"
}

func dotBox(x box) string {
	label := dotEscapes.Replace(strings.Join(x.lines, "\n"))
	return fmt.Sprintf(`n%d [label="%s"%s];`, x.id, label, dotShapes[x.shape])
}
