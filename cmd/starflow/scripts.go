package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// findScripts returns the files that paths stand for, each once. A file stands for
// itself, and a folder for the files with the suffix under it. No path means ".".
func findScripts(paths []string, suffix string) ([]string, error) {
	if len(paths) == 0 {
		paths = []string{"."}
	}
	var files []string
	seen := map[string]bool{}
	add := func(file string) {
		file = filepath.Clean(file)
		if !seen[file] {
			seen[file] = true
			files = append(files, file)
		}
	}
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil || !info.IsDir() {
			add(path) // If it is missing, the attempt to read it says so.
			continue
		}
		if err := walkScripts(path, suffix, add); err != nil {
			return nil, fmt.Errorf("in %s: %w", path, err)
		}
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("there is no *%s file under %s", suffix, strings.Join(paths, " or "))
	}
	return files, nil
}

// walkScripts calls visit for each file with the suffix under folder. It leaves out hidden files and folders.
func walkScripts(folder, suffix string, visit func(file string)) error {
	return fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		hidden := name != "." && strings.HasPrefix(entry.Name(), ".")
		if hidden && entry.IsDir() {
			return fs.SkipDir
		}
		if !hidden && !entry.IsDir() && strings.HasSuffix(name, suffix) {
			visit(filepath.Join(folder, name))
		}
		return nil
	})
}
