package repl

import (
	"os"
	"path"
	"slices"
	"strings"
)

const indent = "    "

var keywords = [...]string{"and", "break", "continue", "def", "elif", "else", "for", "if", "in", "lambda", "load", "not", "or", "pass", "return", "while"}

// complete returns what may replace the end of before, which is the line up to
// the cursor, and the part of before that stays. Where there is nothing to
// complete, Tab indents, or in a string is itself.
func (r *repl) complete(before string) (kept string, choices []string) {
	if name, rest, hasArgument := strings.Cut(before, " "); len(r.entry.lines) == 0 && strings.HasPrefix(name, ":") {
		switch {
		case !hasArgument:
			return "", startingWith(name, commandNames())
		case name == ":load":
			return name + " ", files(rest)
		}
	}
	s := r.entry.scanner
	s.open = slices.Clone(s.open)
	for i, line := range strings.Split(before, "\n") { // an entry from the history has several
		if i > 0 {
			s.endLine()
		}
		s.scan(line)
	}
	dotted := dottedSuffix(before)
	dot := strings.LastIndexByte(dotted, '.')
	word := dotted[dot+1:]
	kept = before[:len(before)-len(word)]
	switch {
	case s.quote != "" || s.comment:
		return before, []string{"\t"}
	case dot > 0:
		return kept, startingWith(word, r.session.Names(dotted[:dot]))
	case dot == 0:
		return before, nil
	case word == "" && isBlank(before[strings.LastIndexByte(before, '\n')+1:]):
		if r.entry.indented == '\t' {
			return before, []string{"\t"}
		}
		return before, []string{indent}
	}
	if call := len(s.open) - 1; call >= 0 && s.open[call].kind == '(' && startsArgument(kept, r.entry.last) {
		for _, name := range startingWith(word, r.session.Keywords(s.open[call].callee)) {
			choices = append(choices, name+" = ")
		}
	}
	if word == "" && choices == nil {
		return before, []string{" "}
	}
	if word != "" {
		choices = append(choices, startingWith(word, append(r.session.Names(""), keywords[:]...))...)
	}
	return kept, choices
}

// startsArgument reports whether an argument starts after text, which follows
// lines whose last character was last.
func startsArgument(text string, last byte) bool {
	if text = strings.TrimSpace(text); text != "" {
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

// files lists the folders and scripts whose paths start with prefix.
func files(prefix string) (found []string) {
	folder, base := path.Split(prefix)
	entries, _ := os.ReadDir(path.Clean(folder))
	for _, entry := range entries {
		switch name := entry.Name(); {
		case !strings.HasPrefix(name, base) || base == "" && name[0] == '.':
		case entry.IsDir():
			found = append(found, folder+name+"/")
		case slices.Contains([]string{".star", ".yaml", ".yml"}, path.Ext(name)):
			found = append(found, folder+name)
		}
	}
	return found
}
