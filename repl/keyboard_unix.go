//go:build unix

package repl

import (
	"bufio"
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

// A keyboard stands between the terminal and liner. It hands over no more than
// a line at a time, and so knows whether more is waiting; and it keeps what is
// pasted from being taken for keys.
type keyboard struct {
	pending []byte
	settled bool     // nothing has been read since settle
	folded  []string // the long lines that have been pasted
	room    [4096]byte
}

// attachKeyboard makes editor read through a keyboard. liner has no setting for
// that, and neither tells of pastes nor of what it has read ahead.
func attachKeyboard(editor *liner.State) *keyboard {
	k := &keyboard{}
	(*privateField[*bufio.Reader](editor, "r")).Reset(k)
	return k
}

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
	if end := bytes.IndexAny(line, "\n\x03\x04"); end >= 0 { // where liner stops reading
		line = line[:end+1]
	}
	k.pending = k.pending[len(line):]
	return copy(p, line), nil
}

// fill waits for keys, and for the whole of a paste that starts among them.
func (k *keyboard) fill() error {
	const patience = 2 * time.Second // for a terminal that never ends its paste
	var keys []byte
	k.settled = false
	for pasting := false; ; {
		n, err := os.Stdin.Read(k.room[:])
		if err != nil {
			return err
		}
		recent := max(len(keys)-len(pasteStart), 0)
		keys = append(keys, k.room[:n]...)
		if start, end := bytes.LastIndex(keys[recent:], []byte(pasteStart)), bytes.LastIndex(keys[recent:], []byte(pasteEnd)); start != end {
			pasting = start > end
		}
		if !readable(0) && (!pasting || !readable(patience)) {
			break
		}
	}
	for rest := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(keys)); rest != ""; {
		var typed, pasted string
		typed, rest, _ = strings.Cut(rest, pasteStart)
		pasted, rest, _ = strings.Cut(rest, pasteEnd)
		k.pending = append(k.pending, asKeys(typed)+k.fold(asText(pasted))...)
	}
	return nil
}

// asKeys takes several lines that came at once for a paste that was not marked,
// in which a tab must not complete. One that indents does so as a key too.
func asKeys(typed string) string {
	if !strings.Contains(strings.Trim(typed, "\n"), "\n") {
		return typed
	}
	var b strings.Builder
	for line := range strings.Lines(typed) {
		code := strings.TrimLeft(line, " \t")
		b.WriteString(line[:len(line)-len(code)] + strings.ReplaceAll(code, "\t", tab))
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

// fold puts a short stand-in for each very long line of a paste. liner draws the
// whole line again and again as it grows.
func (k *keyboard) fold(pasted string) string {
	const longest = 2000
	lines := strings.Split(pasted, "\n")
	for i, line := range lines {
		if len(line) > longest {
			lines[i], k.folded = k.standIn(len(k.folded), line), append(k.folded, line)
		}
	}
	return strings.Join(lines, "\n")
}

const foldStart = "‹" + invisible

func (*keyboard) standIn(index int, line string) string {
	return fmt.Sprintf("%spaste %d: %d bytes›", foldStart, index+1, len(line))
}

// unfold undoes fold, for the stand-ins that have been left whole.
func (k *keyboard) unfold(line string) string {
	pieces := strings.Split(line, foldStart)
	for i, piece := range pieces[1:] {
		var number int
		pieces[i+1] = foldStart + piece
		if _, err := fmt.Sscanf(piece, "paste %d:", &number); err == nil && number >= 1 && number <= len(k.folded) {
			pieces[i+1] = strings.Replace(pieces[i+1], k.standIn(number-1, k.folded[number-1]), k.folded[number-1], 1)
		}
	}
	return strings.Join(pieces, "")
}

// settle reads on until the terminal has been quiet for a moment.
func (k *keyboard) settle() {
	const gap = 10 * time.Millisecond // between the pieces of a paste that is not marked
	for !k.settled {
		k.settled = !readable(gap) || k.fill() != nil // the next Read meets an error again
	}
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
		ready, err := unix.Select(unix.Stdin+1, &stdin, nil, nil, new(unix.NsecToTimeval(int64(within))))
		if err != unix.EINTR {
			return err == nil && ready > 0
		}
	}
}
