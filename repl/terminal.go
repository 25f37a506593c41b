package repl

import (
	"errors"
	"io"
	"os"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"github.com/peterh/liner"
	"golang.org/x/term"
)

// liner edits a single line, in which every character takes one column. So a line
// break and a tab are each shown as other text, which ends in invisible characters
// to set it apart from what was typed.
const (
	invisible = "\u200b\u200c"
	lineBreak = " ↵" + invisible
	tab       = indent + invisible
)

// filler takes no column, and Unicode deprecates it, so real text has none.
const filler = "\u206f"

// searchable pads a line of the history until it has as many runes as it had bytes.
// On Ctrl-R, liner uses a byte offset as a rune offset, and panics if that is past the end.
func searchable(line string) string {
	return line + strings.Repeat(filler, len(line)-utf8.RuneCountInString(line))
}

func toEditor(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(text, "\n", lineBreak), "\t", tab)
}

func fromEditor(line string) string {
	line = strings.ReplaceAll(line, filler, "")
	return strings.ReplaceAll(strings.ReplaceAll(line, lineBreak, "\n"), tab, "\t")
}

// A terminal is the process's own, with line editing.
type terminal struct {
	editor  *liner.State
	keys    *keyboard
	editing liner.ModeApplier // The mode in which a line is read.
	normal  liner.ModeApplier // The mode that the terminal had before.
	closed  atomic.Bool
}

// isTerminal reports whether a reader or a writer is a terminal.
func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// columns returns the width of out, or zero if it is no terminal.
func columns(out io.Writer) int {
	if !isTerminal(out) {
		return 0
	}
	if width, _, err := term.GetSize(int(out.(*os.File).Fd())); err == nil {
		return width
	}
	return 0
}

// A completer handles Tab, as repl.complete does.
type completer func(before string) (kept string, choices []string)

// canEdit reports whether liner can edit lines on in and out.
func canEdit(in io.Reader, out io.Writer) bool {
	const minColumns = 20
	if in != os.Stdin || out != os.Stdout {
		return false
	}
	return isTerminal(in) && columns(out) >= minColumns && liner.TerminalSupported() && linerHasKnownFields()
}

// openTerminal returns nil unless lines can be edited on in and out.
func openTerminal(in io.Reader, out io.Writer, complete completer) *terminal {
	if !canEdit(in, out) {
		return nil
	}
	normal, err := liner.TerminalMode()
	if err != nil {
		return nil
	}
	t := &terminal{editor: liner.NewLiner(), normal: normal}
	t.editing, err = liner.TerminalMode()
	if err != nil {
		t.editor.Close()
		return nil
	}
	t.keys = attachKeyboard(t.editor)
	t.editor.SetCtrlCAborts(true)
	t.editor.SetMultiLineMode(true)
	t.editor.SetTabCompletionStyle(liner.TabPrints)
	t.editor.SetWordCompleter(func(line string, cursor int) (string, []string, string) {
		runes := []rune(line)
		kept, choices := complete(fromEditor(string(runes[:cursor])))
		for i, choice := range choices {
			choices[i] = toEditor(choice)
		}
		return toEditor(kept), choices, string(runes[cursor:])
	})
	return t
}

func (t *terminal) read(prompt string) (string, error) {
	_ = t.editing.ApplyMode()
	t.keys.markPastes(true)
	t.keepEditing(prompt)
	line, err := t.editor.Prompt(prompt)
	t.keys.markPastes(false)
	// If the prompt was closed during this read, liner has just put the editing mode back.
	if t.closed.Load() {
		_ = t.normal.ApplyMode()
	}
	if errors.Is(err, liner.ErrPromptAborted) {
		err = errInterrupted
	}
	return fromEditor(t.keys.unfold(line)), err
}

// keepEditing keeps liner from giving up on a terminal that was once too narrow.
// liner tests the width that it last measured. If that is too small, it stops
// editing and never measures again. So it is told a width that passes the test,
// after which it measures the real one before it draws.
func (t *terminal) keepEditing(prompt string) {
	const room = 10 // liner wants this many columns beside the prompt.
	width := columns(os.Stdout)
	if width > 0 {
		width = max(width, len(prompt)+room)
	}
	setEditorWidth(t.editor, width)
}

// release gives the terminal back to whatever runs next, such as an approval. It
// first takes in the rest of a paste, which would be echoed, or taken for an answer.
func (t *terminal) release() {
	t.keys.settle()
	_ = t.normal.ApplyMode()
}

func (t *terminal) waiting() bool { return t.keys.waiting() }
func (t *terminal) discard()      { t.keys.discard() }

func (t *terminal) remember(entry string) { t.editor.AppendHistory(searchable(toEditor(entry))) }

func (t *terminal) close() {
	t.closed.Store(true)
	t.keys.markPastes(false)
	t.editor.Close()
}
