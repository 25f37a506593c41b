package shell

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"

	"github.com/starflow-lang/starflow/lang/expr"
	"github.com/starflow-lang/starflow/lang/value"
)

const (
	maxScript = 1 << 20 // bytes; the parser recurses
	// maxOpeners bounds what can nest or chain, and so the depth of the tree.
	maxOpeners = 20_000
)

// A program is a script in which each placeholder has become a variable.
type program struct {
	source string
	// plan parses source again on first use: a tree takes kilobytes, and many
	// commands are only checked, or never reached.
	plan func() (*plan, error)
	// evaluatesData says that values may reach arithmetic indirectly.
	evaluatesData bool
}

// A plan is how a program runs: in bash, or else by interpreting its tree.
type plan struct {
	needsBash string // what the built-in interpreter cannot run
	tree      *syntax.File
	middles   map[syntax.Pos]bool // the starts of the stages between two pipes
}

func newPlan(source string, slots []slot) (*plan, error) {
	tree, err := parse(source)
	if err != nil {
		return nil, err
	}
	need := needsBash(tree, source)
	if need == "" {
		return &plan{tree: tree, middles: middleStages(tree)}, nil
	}
	for i := range slices.Backward(slots) {
		need = strings.ReplaceAll(need, slots[i].reference(i), slots[i].String())
	}
	return &plan{needsBash: need}, nil
}

// mark returns a template's text with markers for its placeholders, which it adds to slots.
func mark(parts []expr.Part, slots *[]slot) (string, error) {
	var marked strings.Builder
	for _, part := range parts {
		if part.Placeholder != nil {
			marked.WriteString(marker(len(*slots)))
			*slots = append(*slots, slot{Placeholder: part.Placeholder})
		} else if at := strings.IndexAny(part.Text, "\x00"+markerStart+markerEnd); at >= 0 {
			return "", fmt.Errorf("a command cannot hold the character %+q", []rune(part.Text[at:])[0])
		}
		marked.WriteString(part.Text)
	}
	return marked.String(), nil
}

// compile parses a marked script, and decides where its slots stand.
func compile(marked string, slots []slot) (p *program, readsInput func() bool, err error) {
	if isTooLarge(marked) {
		return nil, nil, fmt.Errorf("command size %w: a command may have %d bytes, and %d brackets and operators; put it in a file", value.ErrLimit, maxScript, maxOpeners)
	}
	tree, err := parse(marked)
	if err == nil {
		if ended := endTests(tree, marked); ended != marked {
			marked = ended
			tree, err = parse(marked)
		}
	}
	if err != nil {
		return nil, nil, syntaxError(err, marked, slots)
	}
	if len(tree.Stmts) == 0 {
		return nil, nil, errors.New("the command is empty")
	}
	s := survey{slots: slots}
	if s.examine(tree); s.err != nil {
		return nil, nil, s.err
	}
	readsInput = func() bool { return readsCode(tree, asWritten) || readsCode(tree, s.atWorst) }
	p = &program{source: marked, evaluatesData: s.evaluatesData(tree)}
	if len(slots) > 0 {
		if p.source, err = s.rewrite(marked); err != nil {
			return nil, nil, err
		}
		if s.verify(parse(p.source)); s.err != nil {
			return nil, nil, s.err
		}
	}
	p.plan = sync.OnceValues(func() (*plan, error) { return newPlan(p.source, slots) })
	return p, readsInput, nil
}

func isTooLarge(source string) bool {
	return len(source) > maxScript || countAny(source, "({[`|&!") > maxOpeners
}

func countAny(text, chars string) (n int) {
	for _, c := range chars {
		n += strings.Count(text, string(c))
	}
	return n
}

// parsers are kept, as a new one costs more than parsing a short command.
var parsers sync.Pool

func parse(source string) (*syntax.File, error) {
	// The parser drops the CR of a CRLF, where bash keeps it as part of a word.
	source = strings.ReplaceAll(source, "\r", "\x01")
	parser, ok := parsers.Get().(*syntax.Parser)
	if !ok {
		parser = syntax.NewParser(syntax.Variant(syntax.LangBash), syntax.KeepComments(true))
	}
	defer parsers.Put(parser)
	tree, err := parser.Parse(strings.NewReader(source), "")
	if err == nil {
		if ended := quoteDelimiters(tree, endComments(tree, source)); ended != source {
			return parser.Parse(strings.NewReader(ended), "")
		}
	}
	return tree, err
}

// endComments blanks each backslash that ends a comment. The parser carries the
// command on into the next line there, and bash does not.
func endComments(tree *syntax.File, source string) string {
	if !strings.Contains(source, "\\\n") {
		return source
	}
	text := []byte(source)
	for node := range syntax.Preorder(tree) {
		if comment, ok := node.(*syntax.Comment); ok && strings.HasSuffix(comment.Text, "\\\n") {
			start := min(int(comment.Hash.Offset()), len(source))
			if at := strings.Index(source[start:], "\\\n"); at >= 0 {
				text[start+at] = ' '
			}
		}
	}
	return string(text)
}

// quoteDelimiters puts each partly quoted delimiter, such as 'EOF' before a CR, all
// in quotes, and moves no other text. The parser heeds only the last part's quotes.
func quoteDelimiters(tree *syntax.File, source string) string {
	if !strings.Contains(source, "<<") {
		return source
	}
	text := []byte(source)
	for node := range syntax.Preorder(tree) {
		if r, ok := node.(*syntax.Redirect); ok && r.Hdoc != nil && len(r.Word.Parts) > 1 {
			from, to := int(r.Word.Pos().Offset()), int(r.Word.End().Offset())
			if delimiter, known := literal(r.Word); known && to <= len(text) && len(delimiter)+2 <= to-from {
				copy(text[from:to], "'"+delimiter+"'"+strings.Repeat(" ", to-from))
			}
		}
	}
	return string(text)
}

// endTests puts a semicolon after each [[ … ]] that ends a line on which a
// here-document opens. The parser would take the document's first line for a command.
func endTests(tree *syntax.File, source string) string {
	if !strings.Contains(source, "<<") {
		return source
	}
	var out strings.Builder
	done, opened := 0, uint(0)
	for node := range syntax.Preorder(tree) {
		switch node := node.(type) {
		case *syntax.Redirect:
			if node.Op == syntax.Hdoc || node.Op == syntax.DashHdoc {
				opened = node.OpPos.Line()
			}
		case *syntax.TestClause:
			end := min(int(node.End().Offset()), len(source))
			if rest := strings.TrimLeft(source[end:], " \t"); node.End().Line() == opened && end > done && strings.IndexAny(rest, "#\n") == 0 {
				out.WriteString(source[done:end] + ";")
				done = end
			}
		}
	}
	return out.String() + source[done:]
}

// syntaxError quotes the line of a fault, with its placeholders as they were written.
func syntaxError(err error, marked string, slots []slot) error {
	at, message := syntax.Pos{}, err.Error()
	if fault, ok := errors.AsType[syntax.ParseError](err); ok {
		at = fault.Pos
	} else if fault, ok := errors.AsType[syntax.LangError](err); ok {
		at = fault.Pos
	}
	message = strings.TrimPrefix(message, at.String()+": ")
	if lines := strings.Split(marked, "\n"); at.Line() > 0 && int(at.Line()) <= len(lines) {
		message += fmt.Sprintf(", in line %d", at.Line())
		if line := strings.TrimSpace(lines[at.Line()-1]); len(line) <= 200 { // a cut could halve a secret
			message += ": " + line
		}
	}
	return errors.New("bad shell syntax: " + fill(message, func(i int) string { return slots[i].String() }))
}

// reference returns the source that stands for the slot, in its quoting.
func (s *slot) reference(index int) string {
	variable := "${" + slotName(index) + "}"
	switch {
	case s.quoting == inComment:
		return ""
	case s.quoting == inSingleQuotes:
		return `'"` + variable + `"'`
	case s.quoting == inDollarQuotes:
		return `'"` + variable + `"$'`
	case s.quoting == inDoubleQuotes, s.quoting == inDefault, s.demand == wholeNumber:
		return variable
	case s.demand == arguments:
		return `"${` + slotName(index) + `[@]}"`
	}
	return `"` + variable + `"`
}

// rewrite replaces the markers of a surveyed script with references.
func (s *survey) rewrite(marked string) (string, error) {
	if marked = s.unquoteDocuments(marked); s.err != nil {
		return "", s.err
	}
	var out []byte
	for i := range s.slots {
		before, rest, _ := strings.Cut(marked, marker(i))
		out, marked = append(out, before...), rest
		// A backslash or a dollar sign before the placeholder must not act on its reference.
		quoting := s.slots[i].quoting
		switch dollars := trailing(before, '$'); {
		case quoting == inSingleQuotes || quoting == inComment:
		case trailing(before, '\\')%2 == 1 && quoting == bare:
			out = out[:len(out)-1]
		case trailing(before, '\\')%2 == 1:
			out = append(out, '\\')
		case dollars > 0 && quoting != inDollarQuotes && (dollars+trailing(before[:len(before)-dollars], '\\'))%2 == 1:
			out = append(out[:len(out)-1], `\$`...)
		}
		out = append(out, s.slots[i].reference(i)...)
	}
	return string(out) + marked, nil
}

func trailing(text string, c byte) int { return len(text) - len(strings.TrimRight(text, string(c))) }

// unquoteDocuments turns quoted here-documents, in which no variable is
// expanded, into unquoted ones whose own text is escaped.
func (s *survey) unquoteDocuments(marked string) string {
	type edit struct {
		from, to int
		text     string
	}
	var edits []edit
	parsed := strings.ReplaceAll(marked, "\r", "\x01")
	for _, r := range s.documents {
		delimiter, _ := literal(r.Word)
		start, body := int(r.Hdoc.Pos().Offset()), r.Hdoc.Lit()
		end := min(start+len(body), len(marked))
		closing := end + len(marked[end:]) - len(strings.TrimLeft(marked[end:], "\t"))
		if parsed[start:end] != body || !strings.HasPrefix(parsed[closing:], delimiter) {
			s.refuse("cannot stand in this quoted here-document; write $(…) in place of backquotes, or leave the delimiter unquoted", body)
			return marked
		}
		fresh, wordEnd := slotPrefix+"end", int(r.Word.End().Offset())
		wordEnd += max(0, strings.IndexAny(marked[wordEnd:], " \t\n;&|<>)")) // past what quoteDelimiters blanked
		edits = append(edits,
			edit{int(r.Word.Pos().Offset()), wordEnd, fresh},
			edit{start, end, strings.NewReplacer(`\`, `\\`, "$", `\$`, "`", "\\`").Replace(marked[start:end])},
			edit{closing, closing + len(delimiter), fresh})
	}
	slices.SortStableFunc(edits, func(a, b edit) int { return cmp.Compare(a.from, b.from) })
	var out strings.Builder
	done := 0
	for _, e := range edits {
		out.WriteString(marked[done:e.from] + e.text)
		done = e.to
	}
	return out.String() + marked[done:]
}

// verify refuses any slot whose reference did not come out as an expansion, or
// came out where the shell would split it.
func (s *survey) verify(tree *syntax.File, parseErr error) {
	sound := make([]bool, len(s.slots))
	note := func(parts []syntax.WordPart, quoted bool) {
		for _, part := range parts {
			if p, ok := part.(*syntax.ParamExp); ok && p.Param != nil {
				if i, ok := slotIndex(p.Param.Value); ok && i < len(sound) {
					sound[i] = sound[i] || quoted || s.slots[i].demand == wholeNumber
				}
			}
		}
	}
	if parseErr == nil {
		for node := range syntax.Preorder(tree) {
			switch node := node.(type) {
			case *syntax.Word:
				note(node.Parts, false)
			case *syntax.DblQuoted:
				note(node.Parts, true)
			case *syntax.Redirect:
				if node.Hdoc != nil {
					note(node.Hdoc.Parts, true)
				}
			}
		}
	}
	for i, ok := range sound {
		if !ok && s.slots[i].quoting != inComment && s.slots[i].quoting != inDefault {
			s.refuse("cannot be quoted safely where it stands; assign it to a variable first", marker(i))
		}
	}
}
