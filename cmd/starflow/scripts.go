package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// findScripts returns each path that is a file, and the files with the suffix
// under each that is a folder, apart from hidden ones. No path means ".".
func findScripts(paths []string, suffix string) (files []string, err error) {
	if len(paths) == 0 {
		paths = []string{"."}
	}
	seen := map[string]bool{}
	add := func(file string) {
		if file = filepath.Clean(file); !seen[file] {
			files, seen[file] = append(files, file), true
		}
	}
	for _, path := range paths {
		if info, err := os.Stat(path); err != nil || !info.IsDir() {
			add(path) // whoever reads it says what is wrong
			continue
		}
		err := fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
			switch hidden := name != "." && strings.HasPrefix(filepath.Base(name), "."); {
			case hidden && entry.IsDir():
				return fs.SkipDir
			case err == nil && !hidden && !entry.IsDir() && strings.HasSuffix(name, suffix):
				add(filepath.Join(path, name))
			}
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("in %s: %w", path, err)
		}
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("there is no *%s file under %s", suffix, strings.Join(paths, " or "))
	}
	return files, nil
}
