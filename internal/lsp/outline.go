package lsp

import (
	"slices"
	"strings"
)

var keywords = []string{
	"and", "break", "continue", "def", "elif", "else", "for", "if",
	"in", "lambda", "load", "not", "or", "pass", "return", "while",
}

// An outline is the tokens of a file, and the names that it binds.
type outline struct {
	*tokenized
	bindings []binding
}

// A binding is a place that gives a name a value.
type binding struct {
	name   string
	at     span // the name
	scope  span // where the name is seen
	global bool
	// whole is the def or the assignment. It is empty for a parameter, a loop's variable and a load.
	whole span

	// signature and doc are those of a def.
	signature string
	doc       string
	// madeBy is the dotted name of the function whose result is assigned, or "".
	madeBy string
	// module and original say what a load statement binds the name to.
	module   string
	original string
}

// An openDef is a def whose body has not ended yet.
type openDef struct {
	indent int
	scope  span
}

func newOutline(text string) *outline {
	o := &outline{tokenized: tokenize(text)}
	var defs []openDef
	for first := 0; first < len(o.tokens); {
		end := first + 1
		for o.token(end).indent < 0 {
			end++
		}
		indent := o.token(first).indent
		for len(defs) > 0 && defs[len(defs)-1].indent >= indent {
			defs = defs[:len(defs)-1]
		}
		outer := binding{scope: span{0, len(text)}, global: true}
		if len(defs) > 0 {
			outer = binding{scope: defs[len(defs)-1].scope}
		}
		switch {
		case o.is(first, "def") && first+1 < end && o.isName(first+1):
			defs = append(defs, openDef{indent, o.bindDef(first, end, outer)})
		case o.is(first, "load") && o.is(first+1, "("):
			o.bindLoad(first+1, outer)
		default:
			o.bindAssignment(first, end, outer)
		}
		o.bindLoopsAndLambdas(first, end, outer)
		first = end
	}
	return o
}

func (o *outline) isName(i int) bool {
	t := o.token(i)
	return t.kind == nameToken && t.text[0] > '9' && !slices.Contains(keywords, t.text)
}

// bind adds b, for the name that is the token i.
func (o *outline) bind(i int, b binding) {
	if o.isName(i) {
		b.name = o.token(i).text
		b.at = o.token(i).span
		o.bindings = append(o.bindings, b)
	}
}

// bindDef binds the def whose first line has the tokens from first up to end, and returns the scope of its body.
func (o *outline) bindDef(first, end int, b binding) span {
	after := end
	for o.token(after).indent < 0 || o.token(after).indent > o.token(first).indent {
		after++
	}
	body := span{o.token(first+1).end + 1, o.token(after).start}
	if after < len(o.tokens) {
		body.end--
	}
	b.whole = span{o.token(first).start, o.token(after - 1).end}
	b.signature = o.token(first+1).text + "()"
	if bracket := first + 2; o.is(bracket, "(") {
		closing := min(o.token(bracket).next, end-1)
		b.signature = strings.Join(strings.Fields(o.text[o.token(first+1).start:o.token(closing).end]), " ")
		for _, item := range o.items(bracket) {
			if o.token(item).kind == markToken {
				item++ // past a star
			}
			o.bind(item, binding{scope: body})
		}
	}
	if end < after {
		b.doc = unindent(o.content(end))
	}
	o.bind(first+1, b)
	return body
}

func unindent(text string) string {
	var lines []string
	for line := range strings.Lines(strings.TrimSpace(text)) {
		lines = append(lines, strings.TrimSpace(line))
	}
	return strings.Join(lines, "\n")
}

func (o *outline) bindLoad(bracket int, b binding) {
	b.module = o.content(bracket + 1)
	for _, item := range o.items(bracket) {
		switch {
		case o.is(item+1, "="):
			b.original = o.content(item + 2)
			o.bind(item, b)
		case item > bracket+1 && o.content(item) != "":
			b.original = o.content(item)
			b.name = b.original
			b.at = o.token(item).span
			o.bindings = append(o.bindings, b)
		}
	}
}

func (o *outline) bindAssignment(first, end int, b binding) {
	equals := first
	for equals < end && (!o.is(equals, "=") || o.token(equals).parent >= 0) {
		equals++
	}
	if equals == end {
		return
	}
	b.whole = span{o.token(first).start, o.token(end - 1).end}
	last := equals + 1
	for o.is(last+1, ".") {
		last += 2
	}
	if equals == first+1 && o.is(last+1, "(") && o.token(last+1).next >= end-1 {
		b.madeBy = o.text[o.token(equals+1).start:o.token(last).end]
	}
	for i := first; i < equals; i++ {
		// The name is a whole target, and not a part of one such as a.b or a[b].
		parent := o.token(i).parent
		endsTarget := slices.Contains([]string{"=", ",", ")", "]"}, o.token(i+1).text)
		if endsTarget && !o.is(i-1, ".") && (parent < 0 || parent == first) {
			o.bind(i, b)
		}
	}
}

func (o *outline) bindLoopsAndLambdas(first, end int, outer binding) {
	for i := first; i < end; i++ {
		switch parent := o.token(i).parent; {
		case o.is(i, "for"):
			b := outer
			if parent >= 0 {
				b = binding{scope: span{o.token(parent).start, o.callEnd(i)}}
			}
			for name := i + 1; name < end && !o.is(name, "in") && !o.is(name, "for"); name++ {
				o.bind(name, b)
			}
		case o.is(i, "lambda"):
			o.bindLambda(i, end)
		}
	}
}

// bindLambda binds the parameters of a lambda, in a statement that stops before the token end.
func (o *outline) bindLambda(lambda, end int) {
	parent := o.token(lambda).parent
	if parent >= 0 {
		end = o.token(parent).next
	}
	find := func(from int, mark string) int {
		for from < end && (!o.is(from, mark) || o.token(from).parent != parent) {
			from++
		}
		return from
	}
	colon := find(lambda, ":")
	b := binding{scope: span{o.token(lambda).start, o.token(find(colon, ",")).start}}
	for i := lambda + 1; i < colon; i++ {
		if o.token(i).parent == parent && slices.Contains([]string{"lambda", ",", "*", "**"}, o.token(i-1).text) {
			o.bind(i, b)
		}
	}
}

// visible returns, for each name that code at an offset can use, its first binding in the innermost scope.
func (o *outline) visible(offset int) map[string]binding {
	found := map[string]binding{}
	for _, b := range o.bindings {
		other, seen := found[b.name]
		isInner := b.scope.end-b.scope.start < other.scope.end-other.scope.start
		if b.scope.holds(offset) && (!seen || isInner) {
			found[b.name] = b
		}
	}
	return found
}

// globals returns the first binding of each global, in the order of the text.
func (o *outline) globals() (globals []binding) {
	seen := map[string]bool{}
	for _, b := range o.bindings {
		if b.global && !seen[b.name] {
			seen[b.name] = true
			globals = append(globals, b)
		}
	}
	return globals
}
