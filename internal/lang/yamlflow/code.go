package yamlflow

import (
	"math"
	"strings"
	"unicode/utf8"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/starflow-lang/starflow/internal/lang/yamlvalue"
	"github.com/starflow-lang/starflow/lang/value"
)

type (
	node = yamlvalue.Node
	pair = yamlvalue.Pair
)

type codeKind int

const (
	atomCode codeKind = iota // text is all of it
	callCode                 // text is the function
	listCode
	dictCode
)

// code is a Starlark expression.
type code struct {
	kind  codeKind
	text  string
	items []item
	at    *node // where it comes from
	// name, if set, is the global that holds the value. Its uses print as the name.
	name string
	// comment is the lines to print above the code, where it is a statement or an element.
	comment []string
}

// commentOn returns the lines of the comment above n, or above its first key.
func commentOn(n *node) (lines []string) {
	comment := n.Comment
	if len(n.Pairs) > 0 && n.Pairs[0].Key.Comment != "" {
		comment += "\n" + n.Pairs[0].Key.Comment
	}
	for line := range strings.Lines(comment) {
		line = strings.TrimSpace(line)
		if strings.HasPrefix(line, "#") {
			lines = append(lines, line)
		}
	}
	return lines
}

// An item is an argument, an element or an entry.
type item struct {
	keyword    string
	positional bool // the keyword is not printed
	key, value *code
	source     *node // the YAML value of an argument
}

func atom(at *node, text string) *code { return &code{text: text, at: at} }

func call(at *node, function string, arguments ...item) *code {
	return &code{kind: callCode, text: function, items: arguments, at: at}
}

func list(at *node, elements []*code) *code {
	c := &code{kind: listCode, at: at, items: make([]item, len(elements))}
	for i, element := range elements {
		c.items[i].value = element
	}
	return c
}

// quoted returns a string literal, over several lines if the text has them.
func quoted(at *node, text string) *code {
	if !strings.Contains(strings.TrimSuffix(text, "\n"), "\n") {
		if strings.Contains(text, `"`) && !strings.Contains(text, "'") {
			return atom(at, "'"+escaped(text, false)+"'")
		}
		return atom(at, syntax.Quote(text, false))
	}
	lines := strings.Split(text, "\n")
	mayClose := strings.Contains(text, `"""`) || strings.HasSuffix(text, `"`)
	for i, line := range lines {
		lines[i] = escaped(line, mayClose)
	}
	return atom(at, `"""`+strings.Join(lines, "\n")+`"""`)
}

// escaped returns the inside of a string literal. quotes says whether " is escaped.
func escaped(text string, quotes bool) string {
	literal := syntax.Quote(text, false)
	literal = literal[1 : len(literal)-1]
	if quotes {
		return literal
	}
	return strings.ReplaceAll(literal, `\"`, `"`) // Each " in a literal follows its own backslash.
}

// data returns the code for n as a value.
func data(n *node) *code { return dataWith(n, data) }

// dataWith is data with another translation of the values that n holds.
func dataWith(n *node, part func(*node) *code) *code {
	switch n.Kind {
	case yamlvalue.List:
		c := &code{kind: listCode, at: n}
		for _, element := range n.Items {
			c.items = append(c.items, item{value: part(element)})
		}
		return c
	case yamlvalue.Map:
		c := &code{kind: dictCode, at: n}
		for _, p := range n.Pairs {
			c.items = append(c.items, item{key: data(p.Key), value: part(p.Value)})
		}
		return c
	}
	switch v := n.Scalar.(type) {
	case starlark.String:
		return quoted(n, string(v))
	case starlark.Float:
		if math.IsInf(float64(v), 0) || math.IsNaN(float64(v)) {
			return atom(n, `float("`+v.String()+`")`)
		}
	}
	return atom(n, n.Scalar.String())
}

// text is data with scalars as they were written: 1.10 and true are text.
func text(n *node) *code {
	if n.Kind == yamlvalue.Scalar && !isNull(n) {
		return quoted(n, n.Text)
	}
	return dataWith(n, text)
}

// dataAsWritten is data, except that a number becomes text if it would not print as it was
// written, such as the version 3.10.
func dataAsWritten(n *node) *code {
	switch n.Scalar.(type) {
	case starlark.Int, starlark.Float:
		if value.Text(n.Scalar) != n.Text {
			return text(n)
		}
	}
	return dataWith(n, dataAsWritten)
}

const (
	lineWidth = 100
	maxIndent = 40 // keeps the text of deep data linear in its size
)

// A printer lays out code as Starlark, and notes where each piece of it starts.
type printer struct {
	text      strings.Builder
	line, col int // from 0
	marks     []mark
}

// newPrinter returns a printer with room for what YAML of that size usually gives.
func newPrinter(size int) *printer {
	p := &printer{marks: make([]mark, 0, size/8)}
	p.text.Grow(size * 3 / 2)
	return p
}

func (p *printer) write(text string) {
	p.text.WriteString(text)
	if last := strings.LastIndexByte(text, '\n'); last >= 0 {
		p.line += strings.Count(text, "\n")
		p.col = 0
		text = text[last+1:]
	}
	p.col += utf8.RuneCountInString(text)
}

func (p *printer) mark(c *code) {
	p.marks = append(p.marks, mark{int32(p.line + 1), int32(p.col + 1), c})
}

// file prints each statement, with an empty line wherever the kind changes.
func (p *printer) file(heading []string, statements []*code) {
	if heading != nil {
		p.write(strings.Join(heading, "\n") + "\n\n")
	}
	previous := ""
	wasLong := false
	for i, c := range statements {
		isLong := c.room(lineWidth-len(c.name)-len(" = ")) < 0
		if i > 0 && (c.text != previous || isLong || wasLong) {
			p.write("\n")
		}
		if c.text == "agent" {
			p.comment(c, 0)
		}
		previous = c.text
		wasLong = isLong
		if c.name != "" {
			p.mark(&code{at: c.at})
			p.write(c.name + " = ")
		}
		p.definition(c, 0)
		p.write("\n")
	}
}

// expression prints a use of c, which is its name if it has one.
func (p *printer) expression(c *code, depth int) {
	if c.name != "" {
		c = atom(c.at, c.name)
	}
	p.definition(c, depth)
}

// definition prints c itself: on one line if it fits, and otherwise one item to a line.
func (p *printer) definition(c *code, depth int) {
	p.mark(c)
	brackets := [...]string{callCode: "()", listCode: "[]", dictCode: "{}"}[c.kind]
	fits := len(c.items) == 0 || c.room(lineWidth-p.col-len(",")) >= 0
	p.write(c.text)
	if c.kind == atomCode {
		return
	}
	// A lone list or dict shares the brackets' lines with its call.
	hugs := c.kind == callCode && len(c.items) == 1 && c.items[0].isBareCollection()
	p.write(brackets[:1])
	for i, it := range c.items {
		switch {
		case hugs:
			p.item(it, depth)
		case fits:
			if i > 0 {
				p.write(", ")
			}
			p.item(it, depth)
		default:
			p.newLine(depth + 1)
			if c.kind == listCode {
				p.comment(it.value, depth+1)
			}
			p.item(it, depth+1)
			p.write(",")
		}
	}
	if !fits && !hugs {
		p.newLine(depth)
	}
	p.write(brackets[1:])
}

func (p *printer) comment(c *code, depth int) {
	for _, line := range c.comment {
		p.write(line)
		p.newLine(depth)
	}
}

func (p *printer) newLine(depth int) {
	p.write("\n")
	p.write(strings.Repeat(" ", 4*min(depth, maxIndent)))
}

func (p *printer) item(it item, depth int) {
	if it.hasLabel() {
		p.write(it.keyword)
		p.write(" = ")
	}
	if it.key != nil {
		p.expression(it.key, depth)
		p.write(": ")
	}
	p.expression(it.value, depth)
}

// hasLabel reports whether "keyword = " is printed before the item.
func (it item) hasLabel() bool { return it.keyword != "" && !it.positional }

// room returns how much of width is left after c is printed on one line. It is negative if
// c does not fit.
func (c *code) room(width int) int {
	width -= len(c.text)
	if width < 0 || strings.Contains(c.text, "\n") {
		return -1
	}
	if c.kind != atomCode && len(c.items) == 0 {
		return width - len("[]")
	}
	for _, it := range c.items {
		width -= len(", ")
		if it.hasLabel() {
			width -= len(it.keyword) + len(" = ")
		}
		if it.key != nil {
			width = it.key.room(width) - len(": ")
		}
		if it.value.name != "" {
			width -= len(it.value.name)
		} else {
			width = it.value.room(width)
		}
		if width < 0 || c.kind == listCode && it.value.comment != nil {
			return -1
		}
	}
	return width
}

// isBareCollection reports whether the item is a list or a dict with no keyword.
func (it item) isBareCollection() bool {
	return !it.hasLabel() && (it.value.kind == listCode || it.value.kind == dictCode)
}
