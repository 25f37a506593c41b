//go:build unix

package repl

import (
	"bufio"
	"bytes"
	"os"
	"reflect"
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
	afterCR bool // the last line that was handed over ended in one
	room    [4096]byte
}

// attachKeyboard makes editor read through a keyboard. liner has no setting for
// that, and neither tells of pastes nor of what it has read ahead.
func attachKeyboard(editor *liner.State) *keyboard {
	k := &keyboard{}
	(*bufio.Reader)(reflect.ValueOf(editor).Elem().FieldByName("r").UnsafePointer()).Reset(k)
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
	for k.dropLF(); len(k.pending) == 0; k.dropLF() {
		if err := k.fill(); err != nil {
			return 0, err
		}
	}
	line := k.pending[:min(len(p), len(k.pending))]
	if end := bytes.IndexAny(line, "\r\n\x03\x04"); end >= 0 { // where liner stops reading
		line = line[:end+1]
	}
	k.pending, k.afterCR = k.pending[len(line):], line[len(line)-1] == '\r'
	return copy(p, line), nil
}

// dropLF makes one line break of CRLF.
func (k *keyboard) dropLF() {
	if k.afterCR && len(k.pending) > 0 {
		k.pending, k.afterCR = bytes.TrimPrefix(k.pending, []byte("\n")), false
	}
}

// fill waits for keys, and for the whole of a paste that starts among them.
func (k *keyboard) fill() error {
	const patience = 2 * time.Second // for a terminal that never ends its paste
	var keys []byte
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
	for len(keys) > 0 {
		var typed, pasted []byte
		typed, keys, _ = bytes.Cut(keys, []byte(pasteStart))
		pasted, keys, _ = bytes.Cut(keys, []byte(pasteEnd))
		k.pending = append(append(k.pending, typed...), asText(string(pasted))...)
	}
	return nil
}

// asText returns a paste with no keys in it but Enter.
func asText(pasted string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\r' && r != '\n' {
			return -1
		}
		return r
	}, strings.ReplaceAll(pasted, "\t", tab))
}

func (k *keyboard) waiting() bool {
	const gap = 10 * time.Millisecond // between the pieces of a paste that is not marked
	if k.dropLF(); len(k.pending) == 0 && readable(gap) && k.fill() == nil {
		k.dropLF()
	}
	return len(k.pending) > 0
}

func (k *keyboard) discard() { k.pending = nil }

// readable reports whether the terminal has input within the given time.
func readable(within time.Duration) bool {
	for {
		var stdin unix.FdSet
		stdin.Set(unix.Stdin)
		ready, err := unix.Select(unix.Stdin+1, &stdin, nil, nil, new(unix.NsecToTimeval(int64(within))))
		if err != unix.EINTR { //nolint:errorlint // a bare errno
			return err == nil && ready > 0
		}
	}
}
