package server

import (
	"cmp"
	"maps"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/starflow-lang/starflow"
)

// A catalog holds a workflow for each script of the folder.
type catalog struct {
	server *Server
	folder string

	mu        sync.Mutex
	workflows map[string]*workflow // by name
}

func newCatalog(s *Server, folder string) *catalog {
	return &catalog{server: s, folder: folder, workflows: map[string]*workflow{}}
}

// stem returns the name of the workflow in a script.
func stem(script string) string {
	file := path.Base(filepath.ToSlash(script))
	return strings.TrimSuffix(file, path.Ext(file))
}

func isServed(entry os.DirEntry) bool {
	name := entry.Name()
	isScript := slices.Contains([]string{".star", ".yaml", ".yml"}, filepath.Ext(name))
	isHidden := strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_")
	return isScript && !isHidden && !entry.IsDir() && !starflow.IsTestFile(name)
}

// scan lists the folder, and returns its workflows by name. It loads none of them.
func (c *catalog) scan() []*workflow {
	c.mu.Lock()
	defer c.mu.Unlock()
	entries, _ := os.ReadDir(c.folder) // A folder that is being replaced has no workflows for a moment.
	files := map[string][]string{}
	for _, entry := range entries {
		if isServed(entry) {
			name := stem(entry.Name())
			files[name] = append(files[name], entry.Name())
		}
	}
	for name, w := range c.workflows {
		if !slices.Equal(w.files, files[name]) {
			delete(c.workflows, name)
			w.retire()
			c.server.changes.send()
		}
	}
	for name, found := range files {
		if c.workflows[name] == nil {
			c.workflows[name] = newWorkflow(c.server, c.folder, found)
		}
	}
	return c.sorted()
}

// sorted must be called with mu held.
func (c *catalog) sorted() []*workflow {
	return slices.SortedFunc(maps.Values(c.workflows), func(a, b *workflow) int { return cmp.Compare(a.name, b.name) })
}

// known returns the workflows of the latest scan.
func (c *catalog) known() []*workflow {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.sorted()
}

func (c *catalog) lookup(name string) *workflow {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.workflows[name]
}

// find returns a workflow as its file is now. The name never becomes part of a path.
func (c *catalog) find(name string) (*workflow, *version, error) {
	if w := c.lookup(name); w != nil {
		if v := w.refresh(); !v.isGone && !v.isLibrary {
			return w, v, nil
		}
	}
	c.scan()
	if w := c.lookup(name); w != nil {
		if v := w.refresh(); !v.isLibrary {
			return w, v, nil
		}
	}
	return nil, nil, refuse(http.StatusNotFound, "there is no workflow %.100q", name)
}

// close waits for the loads that are under way, which the server's end has cancelled.
func (c *catalog) close() {
	for _, w := range c.known() {
		w.inspecting.Lock()
		w.retire()
		w.inspecting.Unlock()
	}
}
