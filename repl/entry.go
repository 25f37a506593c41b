package repl

import (
	"slices"
	"strings"
)

// An entry gathers the lines of one statement, or of one block.
type entry struct {
	scanner
	lines     []string
	size      int  // The bytes in lines, with their line breaks.
	firstLine int  // The number of its first line.
	isBlock   bool // It has a body, which more lines may follow.
	indentBy  byte // The first character of its first indented statement, or zero.
}

func isBlank(line string) bool { return strings.TrimSpace(line) == "" }

// continuesBlock reports whether line, which comes after a finished statement of
// a block, still belongs to the block.
func continuesBlock(line string) bool {
	if isBlank(line) || strings.ContainsRune(" \t#", rune(line[0])) {
		return true
	}
	// Starlark has no except or finally. Keeping them in the block gives one error, and not several.
	return slices.Contains([]string{"else", "elif", "except", "finally"}, firstWord(line))
}

func (e *entry) isEmpty() bool { return len(e.lines) == 0 }

// endsBefore reports whether line starts the next entry.
func (e *entry) endsBefore(line string) bool {
	return e.isBlock && !e.unfinished() && !continuesBlock(line)
}

// add appends the line that has the given number in the input.
func (e *entry) add(line string, number int) {
	if e.isEmpty() {
		e.firstLine = number
	}
	isIndented := !isBlank(line) && (line[0] == ' ' || line[0] == '\t')
	if e.indentBy == 0 && isIndented && !e.unfinished() {
		e.indentBy = line[0]
	}
	e.lines = append(e.lines, line)
	e.size += len(line) + 1
	e.scan(line)
	e.endLine()
	// An if with its body on the same line is a block too, since an else may follow.
	if !e.unfinished() && (e.last == ':' || firstWord(e.lines[0]) == "if") {
		e.isBlock = true
	}
}

// text returns the entry without the blank lines at its end.
func (e *entry) text() string {
	lines := e.lines
	for len(lines) > 1 && isBlank(lines[len(lines)-1]) {
		lines = lines[:len(lines)-1]
	}
	return strings.Join(lines, "\n")
}
