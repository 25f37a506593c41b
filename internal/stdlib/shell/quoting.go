package shell

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// quoting is what surrounds a slot in a script.
type quoting uint8

const (
	unplaced quoting = iota // No reference to a variable is known to work here.
	bare
	inDoubleQuotes // This includes here-documents.
	inSingleQuotes
	inDollarQuotes
	inComment
)

const slotPrefix = "_starflow_"

func slotName(index int) string { return slotPrefix + strconv.Itoa(index) }

// quotingAt returns the quoting of the text at the end of path, which starts at the script's root.
func quotingAt(path []syntax.Node) quoting {
	text := path[len(path)-1]
	parent := path[len(path)-2]
	if _, ok := parent.(*syntax.DblQuoted); ok {
		return inDoubleQuotes
	}
	if _, ok := parent.(*syntax.Word); !ok {
		return unplaced
	}
	quotes, isQuoted := text.(*syntax.SglQuoted)
	switch {
	case isExpandedText(path[:len(path)-1]):
		// Single quotes are plain text here, so bash expands what the parser did not look at.
		if isQuoted && (quotes.Dollar || strings.ContainsAny(quotes.Value, "$`\"")) {
			return unplaced
		}
		return inDoubleQuotes
	case isQuoted && quotes.Dollar:
		return inDollarQuotes
	case isQuoted:
		return inSingleQuotes
	}
	return bare
}

// checkNesting refuses a placeholder in the places where bash reads quotes or escapes twice.
func (s *survey) checkNesting(placeholder string, path []syntax.Node) {
	inDocument := false
	for i, node := range path {
		switch node := node.(type) {
		case *syntax.Redirect:
			inDocument = node.Hdoc == path[i+1]
		case *syntax.ParamExp:
			if inDocument && node.Repl != nil {
				s.refuse("cannot stand in a here-document's ${x/…}; assign the result to a variable first", placeholder)
			}
		case *syntax.CmdSubst:
			inDocument = false
			follows := func(char string) bool { return strings.Contains(s.marked, char+placeholder) }
			if node.Backquotes && (follows(`\`) || follows("$")) {
				s.refuse("cannot follow \\ or $ within backquotes; write $(…) in their place", placeholder)
			}
		}
	}
}

// isExpandedText reports whether the word at the end of path is a here-document,
// or the default of a ${x:-…} that is within one or within double quotes.
func isExpandedText(path []syntax.Node) bool {
	last := len(path) - 1
	switch parent := path[last-1].(type) {
	case *syntax.Redirect:
		return parent.Hdoc == path[last]
	case *syntax.ParamExp:
		_, inQuotes := path[last-2].(*syntax.DblQuoted)
		return defaultOf(parent) == path[last] && (inQuotes || isExpandedText(path[:last-1]))
	}
	return false
}

// defaultOf returns the word that may stand in for p's variable, or nil.
func defaultOf(p *syntax.ParamExp) *syntax.Word {
	if p.Exp != nil && strings.ContainsAny(p.Exp.Op.String(), "-+=") {
		return p.Exp.Word
	}
	return nil
}

// reference returns the source that stands for the slot in its quoting.
func (s *slot) reference(index int) string {
	variable := "${" + slotName(index) + "}"
	switch {
	case s.quoting == inComment:
		return ""
	case s.quoting == inDoubleQuotes:
		return variable
	case s.quoting == inSingleQuotes:
		return `'"` + variable + `"'`
	case s.quoting == inDollarQuotes:
		return `'"` + variable + `"$'`
	case s.spreads:
		return `"${` + slotName(index) + `[@]}"`
	case s.numeric:
		return variable
	}
	return `"` + variable + `"`
}

// rewrite replaces each marker in a script with a reference to the slot's variable.
func rewrite(marked string, slots []slot) string {
	var source strings.Builder
	for i := range slots {
		before, after, _ := strings.Cut(marked, marker(i))
		source.WriteString(disarm(before, slots[i].quoting))
		source.WriteString(slots[i].reference(i))
		marked = after
	}
	return source.String() + marked
}

// disarm keeps a backslash or a dollar sign at the end of text from acting on the reference that follows.
func disarm(text string, q quoting) string {
	trailing := func(text, char string) int { return len(text) - len(strings.TrimRight(text, char)) }
	escapes := trailing(text, `\`)%2 == 1
	dollars := trailing(text, "$")
	switch {
	case q == inSingleQuotes || q == inComment:
		return text
	case escapes && q == bare:
		return text[:len(text)-1]
	case escapes:
		return text + `\`
	case dollars > 0 && q != inDollarQuotes && (dollars+trailing(text[:len(text)-dollars], `\`))%2 == 1:
		return text[:len(text)-1] + `\$`
	}
	return text
}

var documentEscaper = strings.NewReplacer(`\`, `\\`, "$", `\$`, "`", "\\`")

// unquoteDocuments turns the quoted here-documents, in which no variable would be
// expanded, into unquoted ones whose own text is escaped.
func (s *survey) unquoteDocuments(marked string) string {
	type edit struct {
		from, to int
		text     string
	}
	const newDelimiter = slotPrefix + "end"
	var edits []edit
	for _, document := range s.quotedDocuments {
		delimiter := unquote(document.Word)
		body := document.Hdoc.Lit()
		start := int(document.Hdoc.Pos().Offset())
		end := min(start+len(body), len(marked))
		closing := len(marked) - len(strings.TrimLeft(marked[end:], "\t"))
		found := strings.ReplaceAll(marked[start:end], "\r", "\x01")
		if len(document.Word.Parts) > 1 || found != body || !strings.HasPrefix(marked[closing:], delimiter) {
			s.refuse("cannot stand in this here-document; write its delimiter as <<'EOF', and $(…) in place of backquotes",
				allText(document.Hdoc))
			return marked
		}
		edits = append(edits,
			edit{int(document.Word.Pos().Offset()), int(document.Word.End().Offset()), newDelimiter},
			edit{start, end, documentEscaper.Replace(marked[start:end])},
			edit{closing, closing + len(delimiter), newDelimiter})
	}
	slices.SortFunc(edits, func(a, b edit) int { return cmp.Compare(b.from, a.from) })
	for _, e := range edits {
		marked = marked[:e.from] + e.text + marked[e.to:]
	}
	return marked
}
