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
	path    string // "" to keep nothing
	entries []string
}

// longestKept is the most bytes of an entry that is kept.
const longestKept = 64 << 10

func (h *history) load() error {
	if h.path == "" {
		return nil
	}
	data, err := os.ReadFile(h.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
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
	return err
}

// shorten replaces the file, in one step, with the entries that are remembered.
func (h *history) shorten() error {
	file, err := os.CreateTemp(filepath.Dir(h.path), filepath.Base(h.path))
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := write(file, h.entries...); err != nil {
		return err
	}
	return os.Rename(file.Name(), h.path)
}

// remember reports whether entry is new.
func (h *history) remember(entry string) bool {
	if len(entry) > longestKept || len(h.entries) > 0 && h.entries[len(h.entries)-1] == entry {
		return false
	}
	h.entries = append(h.entries[len(h.entries)/liner.HistoryLimit:], entry)
	return true
}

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
	return write(file, entry)
}

// write also closes file.
func write(file *os.File, entries ...string) error {
	var text []byte
	for _, entry := range entries {
		text = append(strconv.AppendQuote(text, entry), '\n')
	}
	_, err := file.Write(text)
	return errors.Join(err, file.Close())
}
