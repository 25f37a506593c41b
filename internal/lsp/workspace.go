package lsp

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/starflow-lang/starflow"
	"github.com/starflow-lang/starflow/stdlib"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// A workspace is the files that one script may read, with the editor's unsaved
// text in place of what is on the disk. It serves one check, as an [fs.FS] that is
// safe for concurrent use, or else one query.
type workspace struct {
	root   string               // "" if the script is not in a folder
	script string               // the script's name within root
	open   map[string]*document // by path

	mu   sync.Mutex
	read map[string]bool
}

// workspaceOf returns the editor's folder that holds doc, or else doc's own folder.
func (s *server) workspaceOf(doc *document) *workspace {
	w := &workspace{script: path.Base(doc.uri), open: map[string]*document{}, read: map[string]bool{}}
	for _, file := range s.open {
		w.open[file.path] = file.document
	}
	if doc.path == "" {
		return w
	}
	w.root = filepath.Dir(doc.path)
	w.script = filepath.Base(doc.path)
	for _, folder := range s.folders {
		if name, err := filepath.Rel(folder, doc.path); err == nil && filepath.IsLocal(name) {
			w.root = folder
			w.script = filepath.ToSlash(name)
			break
		}
	}
	return w
}

// Open implements [fs.FS]. A run may start in the root or in the script's own
// folder, so what is missing in the first is looked for in the second.
func (w *workspace) Open(name string) (fs.File, error) {
	if w.root == "" {
		return nil, effect.Denied("reading "+name, "files")
	}
	file, err := w.openExactly(name)
	if errors.Is(err, fs.ErrNotExist) {
		return w.openExactly(path.Join(path.Dir(w.script), name))
	}
	return file, err
}

func (w *workspace) openExactly(name string) (fs.File, error) {
	full := filepath.Join(w.root, name)
	w.mu.Lock()
	w.read[full] = true
	w.mu.Unlock()
	if doc := w.open[full]; doc != nil {
		return unsaved{strings.NewReader(doc.text), path.Base(name)}, nil
	}
	root, err := os.OpenRoot(w.root)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	info, err := root.Stat(name)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() && !info.Mode().IsRegular() {
		// To read a pipe would take its data, and may never end.
		return nil, effect.Denied("reading "+name, "pipes and devices")
	}
	return root.FS().Open(name)
}

func (w *workspace) pathsRead() map[string]bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return maps.Clone(w.read)
}

// loaded returns the file that a load statement of from names, or nil. A bundled module has no path.
func (w *workspace) loaded(from *document, module string) *document {
	full := filepath.Join(filepath.Dir(from.path), module)
	if text, bundled := stdlib.Bundled()[module]; bundled {
		return newDocument(module, text)
	}
	if w.open[full] == nil {
		w.open[full] = w.fromDisk(full) // One answer may need the same file for many names.
	}
	return w.open[full]
}

// fromDisk returns a file of the workspace, or nil if it cannot be read.
func (w *workspace) fromDisk(full string) *document {
	name, err := filepath.Rel(w.root, full)
	if err != nil {
		return nil
	}
	limit := starflow.Limits{}.OrDefaults().SourceSize
	text, err := effect.FSFiles(w).ReadFile(name, limit)
	if err != nil {
		return nil
	}
	return newDocument(uriOf(full), string(text))
}

// unsaved is the text of an open file, as both an [fs.File] and its [fs.FileInfo].
type unsaved struct {
	*strings.Reader
	name string
}

func (u unsaved) Stat() (fs.FileInfo, error) { return u, nil }
func (u unsaved) Close() error               { return nil }
func (u unsaved) Name() string               { return u.name }
func (u unsaved) Mode() fs.FileMode          { return 0o400 }
func (u unsaved) ModTime() time.Time         { return time.Time{} }
func (u unsaved) IsDir() bool                { return false }
func (u unsaved) Sys() any                   { return nil }
