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

func glob(t *script.Thread, args *script.Args) (_ starlark.Value, err error) {
	pattern := filepath.ToSlash(args.String("pattern"))
	if pattern == "" || !doublestar.ValidatePattern(pattern) {
		args.Reject("pattern", fmt.Errorf("%q is not a valid pattern", pattern))
	}
	if err := args.Err(); err != nil {
		return nil, err
	}
	options := []doublestar.GlobOption{doublestar.WithFailOnIOErrors(), doublestar.WithNoFollow(),
		doublestar.WithNoHidden()}
	trimmed, foldersOnly := strings.CutSuffix(pattern, "/")
	base, rest := doublestar.SplitPattern(trimmed)
	if foldersOnly {
		rest += "/"
	}
	var paths []string
	size := 0
	limit := t.Instance().Limits().ValueSize
	t.Blocking(func() {
		err = doublestar.GlobWalk(subtree{t.Context(), effect.Of(t).Files, base}, rest,
			func(name string, _ fs.DirEntry) error {
				paths = append(paths, path.Join(base, name))
				size = size + len(base) + len(name)
				return value.CheckSize(size, limit)
			}, options...)
	})
	if err != nil {
		return nil, err
	}
	slices.Sort(paths)
	var matches []starlark.Value
	for _, name := range slices.Compact(paths) {
		matches = append(matches, starlark.String(name))
	}
	return starlark.NewList(matches), nil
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

// ReadDir takes what is no folder as empty, without opening it: that could wait on a pipe.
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

func plainIfMissing(err error) error {
	if isMissing(err) {
		return fs.ErrNotExist
	}
	return err
}
