package fs

import (
	"context"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/lang/value"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

func glob(t *script.Thread, args *script.Args) (starlark.Value, error) {
	pattern := filepath.ToSlash(args.String("pattern"))
	if pattern == "" || !doublestar.ValidatePattern(pattern) {
		args.Reject("pattern", fmt.Errorf("%q is not a valid pattern", pattern))
	}
	if err := args.Err(); err != nil {
		return nil, err
	}
	var paths []string
	var err error
	t.Blocking(func() {
		paths, err = matchPaths(t.Context(), effect.Of(t).Files, pattern, t.Instance().Limits().ValueSize)
	})
	if err != nil {
		return nil, err
	}
	var matches []starlark.Value
	for _, name := range paths {
		matches = append(matches, starlark.String(name))
	}
	return starlark.NewList(matches), nil
}

// matchPaths returns the sorted paths that match pattern. They may take limit bytes in all.
func matchPaths(ctx context.Context, files *effect.Files, pattern string, limit int) ([]string, error) {
	trimmed, foldersOnly := strings.CutSuffix(pattern, "/")
	base, rest := doublestar.SplitPattern(trimmed)
	if foldersOnly {
		rest += "/"
	}
	var paths []string
	size := 0
	add := func(name string, _ fs.DirEntry) error {
		paths = append(paths, path.Join(base, name))
		size += len(base) + len(name)
		return value.CheckSize(size, limit)
	}
	err := doublestar.GlobWalk(subtree{ctx, files, base}, rest, add,
		doublestar.WithFailOnIOErrors(), doublestar.WithNoFollow(), doublestar.WithNoHidden())
	slices.Sort(paths)
	return slices.Compact(paths), err
}

// subtree is the granted files under base, for as long as ctx lasts.
type subtree struct {
	ctx   context.Context
	files *effect.Files
	base  string
}

func (s subtree) Open(name string) (fs.File, error) {
	if err := s.ctx.Err(); err != nil {
		return nil, err
	}
	file, err := s.files.Open(path.Join(s.base, name))
	return file, plainIfMissing(err)
}

// ReadDir takes anything but a folder as empty. It does not open it, because that could
// wait on a pipe.
func (s subtree) ReadDir(name string) ([]fs.DirEntry, error) {
	if info, err := s.Stat(name); err != nil || !info.IsDir() {
		return nil, err
	}
	return fs.ReadDir(struct{ fs.FS }{s}, name)
}

func (s subtree) Stat(name string) (fs.FileInfo, error) {
	info, err := s.files.Stat(path.Join(s.base, name))
	return info, plainIfMissing(err)
}

// plainIfMissing turns the error for a missing file into fs.ErrNotExist, which a glob
// passes over.
func plainIfMissing(err error) error {
	if isMissing(err) {
		return fs.ErrNotExist
	}
	return err
}
