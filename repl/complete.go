package repl

import (
	"os"
	"path"
	"slices"
	"strings"
)

const indent = "    "

var keywords = []string{
	"and", "break", "continue", "def", "elif", "else", "for", "if",
	"in", "lambda", "load", "not", "or", "pass", "return", "while",
}

// complete handles Tab. It takes the line up to the cursor, and returns the part
// of it that stays, and the choices for what replaces the rest.
func (r *repl) complete(before string) (kept string, choices []string) {
	if r.entry.isEmpty() && strings.HasPrefix(before, ":") {
		name, argument, hasArgument := strings.Cut(before, " ")
		if !hasArgument {
			return "", startingWith(name, commandNames())
		}
		if name == ":load" {
			return name + " ", completePath(argument)
		}
	}
	return r.completeCode(before)
}

// completeCode completes a name, a field or a keyword argument. Where there is
// nothing to complete, Tab indents, or in a string stands for itself.
func (r *repl) completeCode(before string) (kept string, choices []string) {
	state := r.scanToCursor(before)
	dotted := dottedSuffix(before)
	dot := strings.LastIndexByte(dotted, '.')
	word := dotted[dot+1:]
	kept = strings.TrimSuffix(before, word)
	atLineStart := isBlank(before[strings.LastIndexByte(before, '\n')+1:])
	switch {
	case state.quote != "" || state.comment:
		return before, []string{"\t"}
	case dot > 0:
		return kept, startingWith(word, r.session.Names(dotted[:dot]))
	case dot == 0:
		return before, nil
	case atLineStart && r.entry.indentBy == '\t':
		return before, []string{"\t"}
	case atLineStart:
		return before, []string{indent}
	}

	call := state.innermost()
	if call.kind == '(' && startsArgument(kept, r.entry.last) {
		for _, name := range startingWith(word, r.session.Keywords(call.callee)) {
			choices = append(choices, name+" = ")
		}
	}
	if word != "" {
		names := slices.Concat(r.session.Names(""), keywords)
		return kept, append(choices, startingWith(word, names)...)
	}
	if len(choices) == 0 {
		return before, []string{" "}
	}
	return kept, choices
}

// scanToCursor returns a copy of the entry's scanner that has also read before.
func (r *repl) scanToCursor(before string) *scanner {
	state := r.entry.scanner
	state.brackets = slices.Clone(state.brackets)
	// An entry that was recalled from the history has several lines.
	for i, line := range strings.Split(before, "\n") {
		if i > 0 {
			state.endLine()
		}
		state.scan(line)
	}
	return &state
}

// startsArgument reports whether an argument starts after text. If text is
// blank, last decides, which is the last character of the lines before it.
func startsArgument(text string, last byte) bool {
	text = strings.TrimSpace(text)
	if text != "" {
		last = text[len(text)-1]
	}
	return last == '(' || last == ','
}

func startingWith(prefix string, names []string) (found []string) {
	for _, name := range names {
		if strings.HasPrefix(name, prefix) {
			found = append(found, name)
		}
	}
	return found
}

// completePath lists the folders and scripts whose paths start with prefix.
func completePath(prefix string) (found []string) {
	folder, base := path.Split(prefix)
	entries, _ := os.ReadDir(path.Clean(folder))
	for _, entry := range entries {
		name := entry.Name()
		isHidden := base == "" && name[0] == '.'
		if isHidden || !strings.HasPrefix(name, base) {
			continue
		}
		switch {
		case entry.IsDir():
			found = append(found, folder+name+"/")
		case slices.Contains([]string{".star", ".yaml", ".yml"}, path.Ext(name)):
			found = append(found, folder+name)
		}
	}
	return found
}
