package repl

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/peterh/liner"
)

// A history holds the latest entries. Its file has one to a line, quoted, and is
// only added to, so that many prompts can share it.
type history struct {
	path    string // If it is "", nothing is saved.
	entries []string
}

// maxRememberedSize is the size in bytes above which an entry is left out of the history.
const maxRememberedSize = 64 << 10

func (h *history) load() error {
	if h.path == "" {
		return nil
	}
	data, err := os.ReadFile(h.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	lines := 0
	for line := range strings.Lines(string(data)) {
		if entry, err := strconv.Unquote(strings.TrimSpace(line)); err == nil {
			h.remember(entry)
		}
		lines++
	}
	if lines > 2*liner.HistoryLimit {
		return h.shorten()
	}
	return nil
}

// shorten replaces the file, in one step, with the entries that are remembered.
func (h *history) shorten() error {
	file, err := os.CreateTemp(filepath.Dir(h.path), filepath.Base(h.path))
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := writeAndClose(file, h.entries...); err != nil {
		return err
	}
	return os.Rename(file.Name(), h.path)
}

// remember adds an entry in memory, unless it is too large or repeats the last
// one. It reports whether it did.
func (h *history) remember(entry string) bool {
	isRepeat := len(h.entries) > 0 && h.entries[len(h.entries)-1] == entry
	if isRepeat || len(entry) > maxRememberedSize {
		return false
	}
	if len(h.entries) == liner.HistoryLimit {
		h.entries = h.entries[1:]
	}
	h.entries = append(h.entries, entry)
	return true
}

// save appends an entry to the file.
func (h *history) save(entry string) error {
	if h.path == "" {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(h.path), 0o700); err != nil {
		return err
	}
	// The file may have been made by hand, or restored, with wider permissions.
	if info, err := os.Stat(h.path); err == nil && info.Mode().IsRegular() {
		if err := os.Chmod(h.path, 0o600); err != nil {
			return err
		}
	}
	file, err := os.OpenFile(h.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return writeAndClose(file, entry)
}

func writeAndClose(file *os.File, entries ...string) error {
	var text []byte
	for _, entry := range entries {
		text = strconv.AppendQuote(text, entry)
		text = append(text, '\n')
	}
	_, err := file.Write(text)
	return errors.Join(err, file.Close())
}
