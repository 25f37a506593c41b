//go:build unix

package repl

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"time"
	"unicode"

	"github.com/peterh/liner"
	"golang.org/x/sys/unix"
)

// What a terminal puts around a paste, once it has been asked to.
const (
	pasteStart = "\x1b[200~"
	pasteEnd   = "\x1b[201~"
)

// A keyboard stands between the terminal and liner. It hands over at most a line
// at a time, so it knows whether more is waiting. It also keeps pasted text from
// being taken for keys.
type keyboard struct {
	pending []byte   // What has been read, but not yet handed over.
	settled bool     // Nothing has been read since the last call of settle.
	folded  []string // The long lines that have been pasted. See fold.
	buffer  [4096]byte
}

// attachKeyboard makes editor read through a keyboard. That is needed because
// liner tells neither of pastes, nor of what it has read ahead.
func attachKeyboard(editor *liner.State) *keyboard {
	k := &keyboard{}
	editorReader(editor).Reset(k)
	return k
}

// markPastes turns the terminal's bracketed paste mode on or off.
func (*keyboard) markPastes(on bool) {
	if on {
		_, _ = os.Stdout.WriteString("\x1b[?2004h")
	} else {
		_, _ = os.Stdout.WriteString("\x1b[?2004l")
	}
}

func (k *keyboard) Read(p []byte) (int, error) {
	for len(k.pending) == 0 {
		if err := k.fill(); err != nil {
			return 0, err
		}
	}
	line := k.pending[:min(len(p), len(k.pending))]
	// liner stops reading at Enter, Ctrl-C and Ctrl-D.
	if end := bytes.IndexAny(line, "\n\x03\x04"); end >= 0 {
		line = line[:end+1]
	}
	k.pending = k.pending[len(line):]
	return copy(p, line), nil
}

// fill waits for input, and adds it to what is pending.
func (k *keyboard) fill() error {
	k.settled = false
	input, err := k.readBurst()
	if err != nil {
		return err
	}
	rest := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(input)
	for rest != "" {
		var typed, pasted string
		typed, rest, _ = strings.Cut(rest, pasteStart)
		pasted, rest, _ = strings.Cut(rest, pasteEnd)
		k.pending = append(k.pending, asKeys(typed)...)
		k.pending = append(k.pending, k.fold(asText(pasted))...)
	}
	return nil
}

// readBurst waits for keys, and for the whole of a paste that starts among them.
func (k *keyboard) readBurst() (string, error) {
	const pasteTimeout = 2 * time.Second // A terminal may never end its paste.
	var input []byte
	pasting := false
	for {
		n, err := os.Stdin.Read(k.buffer[:])
		if err != nil {
			return "", err
		}
		// A mark may be split between two reads, so the search starts a little earlier.
		searchFrom := max(len(input)-len(pasteStart), 0)
		input = append(input, k.buffer[:n]...)
		start := bytes.LastIndex(input[searchFrom:], []byte(pasteStart))
		end := bytes.LastIndex(input[searchFrom:], []byte(pasteEnd))
		if start >= 0 || end >= 0 {
			pasting = start > end
		}
		var timeout time.Duration
		if pasting {
			timeout = pasteTimeout
		}
		if !readable(timeout) {
			return string(input), nil
		}
	}
}

// asKeys returns the keys for input that was not marked as a paste. If several
// lines came at once, it was pasted all the same, and a tab in it must not
// complete. A tab at the start of a line stays a key, since that one indents.
func asKeys(typed string) string {
	if !strings.Contains(strings.Trim(typed, "\n"), "\n") {
		return typed
	}
	var b strings.Builder
	for line := range strings.Lines(typed) {
		code := strings.TrimLeft(line, " \t")
		b.WriteString(strings.TrimSuffix(line, code))
		b.WriteString(strings.ReplaceAll(code, "\t", tab))
	}
	return b.String()
}

// asText returns a paste with no keys in it but Enter.
func asText(pasted string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' {
			return -1
		}
		return r
	}, strings.ReplaceAll(pasted, "\t", tab))
}

// fold replaces each very long line of a paste with a short placeholder, because
// liner redraws the whole line for every character that is added to it.
func (k *keyboard) fold(pasted string) string {
	const maxLength = 2000
	lines := strings.Split(pasted, "\n")
	for i, line := range lines {
		if len(line) > maxLength {
			k.folded = append(k.folded, line)
			lines[i] = placeholder(len(k.folded), line)
		}
	}
	return strings.Join(lines, "\n")
}

const placeholderStart = "‹" + invisible

// placeholder returns what is shown for a folded line. They are numbered from 1.
func placeholder(number int, line string) string {
	return fmt.Sprintf("%spaste %d: %d bytes›", placeholderStart, number, len(line))
}

// unfold undoes fold, for the placeholders that have not been edited.
func (k *keyboard) unfold(line string) string {
	if !strings.Contains(line, placeholderStart) {
		return line
	}
	var pairs []string
	for i, folded := range k.folded {
		pairs = append(pairs, placeholder(i+1, folded), folded)
	}
	return strings.NewReplacer(pairs...).Replace(line)
}

// settle reads on until the terminal has been quiet for a moment.
func (k *keyboard) settle() {
	const gap = 10 * time.Millisecond // The pieces of an unmarked paste come closer together than this.
	if k.settled {
		return
	}
	for readable(gap) {
		if err := k.fill(); err != nil {
			break // The next Read meets the error again.
		}
	}
	k.settled = true
}

func (k *keyboard) waiting() bool {
	k.settle()
	return len(k.pending) > 0
}

func (k *keyboard) discard() { k.pending = nil }

// readable reports whether the terminal has input within the given time.
func readable(within time.Duration) bool {
	for {
		var stdin unix.FdSet
		stdin.Set(unix.Stdin)
		timeout := unix.NsecToTimeval(int64(within))
		ready, err := unix.Select(unix.Stdin+1, &stdin, nil, nil, &timeout)
		if err != unix.EINTR {
			return err == nil && ready > 0
		}
	}
}
