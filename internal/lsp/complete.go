package lsp

import (
	"maps"
	"slices"
	"strings"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/lang/expr"
)

// offers gathers what may replace the word before the cursor. The editor narrows them down as one types.
type offers struct {
	replaced textRange
	items    []completionItem
}

// add offers a name. m may be nil.
func (c *offers) add(name string, kind itemKind, m *meaning) {
	item := completionItem{
		Label:    name,
		Kind:     kind,
		SortText: "1" + name,
		TextEdit: textEdit{Range: c.replaced, NewText: name},
	}
	if m != nil {
		item.Detail = m.Heading
		item.Documentation = markdown(m.Doc)
	}
	if kind == itemProperty {
		item.SortText = "0" + name
		item.TextEdit.NewText += " = "
	}
	c.items = append(c.items, item)
}

func (c *offers) addAll(meanings map[string]*meaning) {
	for _, name := range slices.Sorted(maps.Keys(meanings)) {
		c.add(name, meanings[name].kind, meanings[name])
	}
}

func (c *offers) addNames(names []string, kind itemKind) {
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		c.add(name, kind, nil)
	}
}

func (q query) complete() []completionItem {
	word := span{nameStart(q.doc.text, q.offset), q.offset}
	c := &offers{replaced: q.doc.rangeOf(word), items: []completionItem{}}
	o := q.doc.outline()
	at := o.before(q.offset)
	last := o.token(at)
	inComment := func(comment span) bool { return comment.start < q.offset && q.offset <= comment.end }
	switch {
	case q.doc.isYAML():
		line := q.doc.line(q.doc.position(q.offset).Line)
		q.completeTemplate(c, span{line.start, word.start})
	case slices.ContainsFunc(o.comments, inComment):
	case last.kind == stringToken && (q.offset < last.end || q.offset == last.end && last.unclosed):
		q.completeString(c, at, word)
	default:
		q.completeCode(c, o.before(word.start))
	}
	return c.items
}

// completeCode offers what may follow the token previous.
func (q query) completeCode(c *offers, previous int) {
	o := q.doc.outline()
	if o.is(previous, ".") {
		if holder := q.meaningAt(previous - 1); holder != nil && holder.members != nil {
			c.addAll(holder.members())
		}
		return
	}
	if o.is(previous, "def") {
		return
	}
	if o.is(previous, "(") || o.is(previous, ",") {
		q.completeKeywords(c, o.bracketAfter(previous))
	}
	names := map[string]*meaning{}
	for name, v := range q.predeclared() {
		names[name] = meaningOfValue(v)
	}
	atTopLevel := q.doc.position(q.offset).Character == 0
	for name, b := range o.visible(q.offset) {
		if !b.at.holds(q.offset) && (b.global || !atTopLevel) {
			names[name] = q.meaningOfBinding(q.doc, b)
		}
	}
	c.addAll(names)
	c.addNames(keywords, itemKeyword)
}

// completeKeywords offers the parameters that the call at a bracket has not named yet.
func (q query) completeKeywords(c *offers, bracket int) {
	o := q.doc.outline()
	callee := q.calleeOf(bracket)
	for _, p := range callee.parameters() {
		names := func(item int) bool { return o.is(item, p.name) && o.is(item+1, "=") }
		if !strings.HasPrefix(p.name, "*") && !slices.ContainsFunc(o.items(bracket), names) {
			m := &meaning{}
			m.Heading = callee.Heading[p.start:p.end]
			m.Doc = p.help
			c.add(p.name, itemProperty, m)
		}
	}
}

// completeString offers what may stand in place of a word in the string that is the token at.
func (q query) completeString(c *offers, at int, word span) {
	o := q.doc.outline()
	bracket := o.token(at).parent
	isKey := o.is(at-1, "[") && o.is(at-2, "variables")
	isKeyToGet := o.is(at-1, "(") && o.is(at-2, "get") && o.is(at-4, "variables")
	switch {
	case isKey || isKeyToGet:
		c.addNames(append(o.variables(), engine.SetVariables()...), itemVariable)
	case o.is(bracket-1, "load") && at > bracket+1:
		loaded := q.files.loaded(q.doc, o.content(bracket+1))
		if loaded == nil {
			return
		}
		for _, b := range loaded.outline().globals() {
			if b.module == "" && !strings.HasPrefix(b.name, "_") {
				m := q.meaningOfBinding(loaded, b)
				c.add(b.name, m.kind, m)
			}
		}
	default:
		q.completeTemplate(c, span{o.token(at).start, max(word.start, o.token(at).start)})
	}
}

// completeTemplate offers variables or filters, if the text before the word leaves a placeholder open.
func (q query) completeTemplate(c *offers, before span) {
	text := q.doc.text[before.start:before.end]
	open := strings.LastIndex(text, "{{")
	if open < 0 || strings.Contains(text[open:], "}}") {
		return
	}
	switch typed := strings.TrimSpace(text[open+len("{{"):]); {
	case strings.HasSuffix(typed, "|"):
		c.addNames(expr.Filters(), itemFunction)
	case typed == "":
		o := q.doc.outline()
		if q.doc.isYAML() {
			o = q.translated(before.start + open)
		}
		c.addNames(slices.Concat(o.variables(), engine.SetVariables(), engine.TemplateNames()), itemVariable)
	}
}

// translated returns the outline of a YAML file's Starlark, without the half-typed placeholder that starts at open.
func (q query) translated(open int) *outline {
	rest := strings.TrimPrefix(strings.TrimLeft(q.doc.text[nameEnd(q.doc.text, q.offset):], " "), "}}")
	text := q.doc.text[:open] + "x " + rest
	// If it has another fault, only the engine's variables are offered.
	starlark, _ := starflow.ConvertYAML(q.files.script, text, starflow.AllowReadFS(q.files))
	return newOutline(starlark)
}

// variables lists the variables that the file's workflows seem to declare or set.
func (o *outline) variables() (names []string) {
	for i, t := range o.tokens {
		if o.is(i, "def") && o.is(i+3, "ctx") && o.isName(i+1) {
			names = append(names, o.token(i+1).text+"_output")
		}
		if !o.is(i+1, "=") || t.parent < 0 {
			continue
		}
		given := o.content(i + 2)
		isTask := slices.Contains([]string{"task", "agent", "Task", "Agent"}, o.token(t.parent-1).text)
		switch {
		case t.text == "variables" && o.is(i+2, "{"):
			for _, item := range o.items(i + 2) {
				names = append(names, o.content(item))
			}
		case t.text == "output_variable" || t.text == "var_name":
			names = append(names, given)
		case t.text == "name" && isTask && given != "":
			names = append(names, given+"_output")
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}
