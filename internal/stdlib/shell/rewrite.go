package shell

import (
	"cmp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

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
	parsed := hideReturns(marked)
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
