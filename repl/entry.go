package repl

import (
	"slices"
	"strings"
)

// An entry gathers the lines of one statement, or of one block.
type entry struct {
	scanner
	lines []string
	size  int
	first int  // the number of its first line
	block bool // it has a body, which more lines may follow
	// indented is what its first indented statement starts with, or zero.
	indented byte
}

func isBlank(line string) bool { return strings.TrimSpace(line) == "" }

// follows reports whether line, which comes after a finished statement of a
// block, still belongs to the block.
func follows(line string) bool {
	return isBlank(line) || strings.ContainsRune(" \t#", rune(line[0])) ||
		slices.Contains([]string{"else", "elif", "except", "finally"}, firstWord(line)) // the last two, for one error and not several
}

// endsBefore reports whether line starts the next entry.
func (e *entry) endsBefore(line string) bool { return e.block && !e.unfinished() && !follows(line) }

func (e *entry) add(line string, number int) {
	if len(e.lines) == 0 {
		e.first = number
	}
	if e.indented == 0 && !e.unfinished() && !isBlank(line) && (line[0] == ' ' || line[0] == '\t') {
		e.indented = line[0]
	}
	e.lines, e.size = append(e.lines, line), e.size+len(line)+1
	e.scan(line)
	e.endLine()
	e.block = e.block || !e.unfinished() && (e.last == ':' || firstWord(e.lines[0]) == "if")
}

func (e *entry) text() string {
	lines := e.lines
	for len(lines) > 1 && isBlank(lines[len(lines)-1]) {
		lines = lines[:len(lines)-1]
	}
	return strings.Join(lines, "\n")
}
