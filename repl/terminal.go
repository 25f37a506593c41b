package repl

import (
	"errors"
	"io"
	"os"
	"reflect"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"github.com/peterh/liner"
	"golang.org/x/term"
)

// liner edits one line, in which every character takes a column, so a line break
// and a tab each have a stand-in. Their invisible ends set them apart from real text.
const (
	invisible = "\u200b\u200c"
	lineBreak = " ↵" + invisible
	tab       = indent + invisible
)

// filler takes no column, and Unicode deprecates it, so real text has none.
const filler = "\u206f"

// searchable fills a line of the history until it has as many runes as it had
// bytes. Ctrl-R takes a match's byte offset for the cursor, and panics past the end.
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
	editor          *liner.State
	keys            *keyboard
	editing, normal liner.ModeApplier
	closed          atomic.Bool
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

// openTerminal returns nil unless lines can be edited on in and out.
func openTerminal(in io.Reader, out io.Writer, complete func(before string) (kept string, choices []string)) *terminal {
	const narrowest = 20
	if in != os.Stdin || out != os.Stdout || !isTerminal(in) || columns(out) < narrowest || !liner.TerminalSupported() {
		return nil
	}
	normal, err := liner.TerminalMode()
	if err != nil {
		return nil
	}
	t := &terminal{editor: liner.NewLiner(), normal: normal}
	if t.editing, err = liner.TerminalMode(); err != nil {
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
	if t.closed.Load() { // liner has just put back the mode for editing
		_ = t.normal.ApplyMode()
	}
	if errors.Is(err, liner.ErrPromptAborted) {
		err = errInterrupted
	}
	return fromEditor(t.keys.unfold(line)), err
}

// keepEditing gets a prompt past liner's test of the width that it last saw. Once
// that fails, liner neither edits, nor takes Ctrl-C as a key, nor measures again.
// Once it passes, liner measures before it draws.
func (t *terminal) keepEditing(prompt string) {
	const room = 10 // what liner wants beside the prompt
	width := columns(os.Stdout)
	if width > 0 {
		width = max(width, len(prompt)+room)
	}
	*privateField[int](t.editor, "columns") = width
}

// privateField reaches what liner has no setting for. T must be the field's type.
func privateField[T any](editor *liner.State, name string) *T {
	return (*T)(reflect.ValueOf(editor).Elem().FieldByName(name).Addr().UnsafePointer())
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
