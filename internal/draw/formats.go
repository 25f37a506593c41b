package draw

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

func (c *chart) mermaid() string {
	brackets := [...][2]string{taskShape: {"[", "]"}, flowShape: {"([", "])"}, forkShape: {"[[", "]]"}, choiceShape: {"{{", "}}"}, joinShape: {"((", "))"}}
	var b strings.Builder
	b.WriteString("flowchart TD\n  %%{init: {\"flowchart\": {\"wrappingWidth\": 400}}}%%\n") // labels are wrapped already
	c.top.write(&b, "  ", func(first int) string { return fmt.Sprintf(`subgraph f%d[" "]`, first) }, "end", func(x box) string {
		lines := make([]string, len(x.lines))
		for i, line := range x.lines {
			lines[i] = mermaidText(line)
		}
		return fmt.Sprintf(`n%d%s"%s"%s`, x.id, brackets[x.shape][0], strings.Join(lines, "<br>"), brackets[x.shape][1])
	})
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

// mermaidText keeps text from being read as Mermaid's syntax, or as the
// Markdown, HTML, icons and formulas that its labels may hold.
func mermaidText(text string) string {
	if text == "" {
		return " "
	}
	var b strings.Builder
	inWord := func(at int) bool {
		return at >= 0 && at < len(text) && text[at] < utf8.RuneSelf && (unicode.IsLetter(rune(text[at])) || unicode.IsDigit(rune(text[at])))
	}
	for at, r := range text {
		switch {
		case r == ' ' && strings.HasSuffix(text[:at], "direction"): // a keyword wherever it stands
		case r >= utf8.RuneSelf && (unicode.IsLetter(r) || r == '…') && r != 'ﬂ', // with ﬂ Mermaid marks its own escapes
			inWord(at), strings.ContainsRune(" ,/{}()'?=", r), strings.HasPrefix(text[at:], ": "),
			strings.ContainsRune("_.-", r) && inWord(at-1) && inWord(at+1) && !strings.HasSuffix(text[:at], "www"):
			b.WriteRune(r)
			continue
		}
		fmt.Fprintf(&b, "#%d;", r)
	}
	return b.String()
}

func (c *chart) dot() string {
	shapes := [...]string{
		taskShape: "", flowShape: `, style="rounded,bold"`, forkShape: `, style=filled, fillcolor="#e8eefc"`,
		choiceShape: `, shape=hexagon, style=filled, fillcolor="#fdf3d8"`, joinShape: ", shape=point, width=0.1",
	}
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;", "\n", `\n`).Replace
	var b strings.Builder
	b.WriteString("digraph {\n  graph [style=rounded, color=gray];\n  node [shape=box, fontname=Helvetica];\n  edge [fontname=Helvetica, fontsize=11];\n")
	c.top.write(&b, "  ", func(first int) string { return fmt.Sprintf("subgraph cluster_%d {", first) }, "}", func(x box) string {
		return fmt.Sprintf(`n%d [label="%s"%s];`, x.id, quote(strings.Join(x.lines, "\n")), shapes[x.shape])
	})
	for _, a := range c.arrows {
		fmt.Fprintf(&b, "  n%d -> n%d", a.from, a.to)
		switch {
		case a.aside:
			fmt.Fprintf(&b, ` [label="%s", style=dashed, constraint=false]`, quote(a.text))
		case a.text != "":
			fmt.Fprintf(&b, ` [label="%s"]`, quote(a.text))
		}
		b.WriteString(";\n")
	}
	return b.String() + "}\n"
}

// write declares f's boxes, and the frames within it. A frame goes by the number of its first box.
func (f *frame) write(b *strings.Builder, indent string, opening func(first int) string, closing string, declare func(box) string) {
	for _, x := range f.boxes {
		b.WriteString(indent + declare(x) + "\n")
	}
	for _, inner := range f.frames {
		b.WriteString(indent + opening(inner.boxes[0].id) + "\n")
		inner.write(b, indent+"  ", opening, closing, declare)
		b.WriteString(indent + closing + "\n")
	}
}
