package repl

import (
	"errors"
	"io"
	"os"
	"strings"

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

func toEditor(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(text, "\n", lineBreak), "\t", tab)
}

func fromEditor(line string) string {
	return strings.ReplaceAll(strings.ReplaceAll(line, lineBreak, "\n"), tab, "\t")
}

// A terminal is the process's own, with line editing.
type terminal struct {
	editor          *liner.State
	keys            *keyboard
	editing, normal liner.ModeApplier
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
	line, err := t.editor.Prompt(prompt)
	t.keys.markPastes(false)
	if errors.Is(err, liner.ErrPromptAborted) {
		err = errInterrupted
	}
	return fromEditor(t.keys.unfold(line)), err
}

// release gives the terminal back to whatever runs next, such as an approval. It
// first takes in the rest of a paste, which would be echoed, or taken for an answer.
func (t *terminal) release() {
	t.keys.settle()
	_ = t.normal.ApplyMode()
}

func (t *terminal) waiting() bool { return t.keys.waiting() }
func (t *terminal) discard()      { t.keys.discard() }

func (t *terminal) remember(entry string) { t.editor.AppendHistory(toEditor(entry)) }

func (t *terminal) close() {
	t.keys.markPastes(false)
	t.editor.Close()
}
