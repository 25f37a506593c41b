package textfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/stdlib/effect"
)

func TestStreamGivesOneVersion(t *testing.T) {
	files := effect.AllFiles()
	changes := map[string]func(path string, other []byte) error{
		"overwritten": func(path string, other []byte) error { return os.WriteFile(path, other, 0o666) },
		"truncated":   func(path string, other []byte) error { return os.Truncate(path, int64(len(other)/2)) },
		"appended to": files.Append,
		"replaced":    files.Write,
	}
	for how, change := range changes {
		for _, size := range []int{10_000, 600_000} {
			path := filepath.Join(t.TempDir(), "in.txt")
			err := errors.Join(
				files.Write(path, []byte(strings.Repeat("old\n", size))),
				os.Chtimes(path, time.Time{}, time.Now().Add(-time.Minute)))
			if err != nil {
				t.Fatal(err)
			}
			count, err := countOldLines(t, path, func() error { return change(path, []byte(strings.Repeat("new\n", size))) })
			if how == "replaced" || size*len("old\n") < largestChunk {
				if count != size || !errors.Is(err, io.EOF) {
					t.Errorf("%d lines, %s: got %d and %v, want them all", size, how, count, err)
				}
			} else if !errors.Is(err, errChanged) {
				t.Errorf("%d lines, %s: got %v, want %v", size, how, err, errChanged)
			}
		}
	}
}

// countOldLines streams a file up to its first error, and calls change after the first line.
func countOldLines(t *testing.T, path string, change func() error) (int, error) {
	stream := Stream{Files: effect.AllFiles(), Path: path, Parse: func(r io.Reader) (Items, error) {
		lines := NewLines(r, nil, path, "fs.lines")
		return func() (starlark.Value, error) {
			line, err := lines.Next()
			return starlark.String(line), err
		}, nil
	}}
	cursor, err := stream.Open(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer cursor.Close()
	for count := 0; ; count++ {
		line, err := cursor.Next()
		if err != nil {
			return count, err
		}
		if line != starlark.String("old") {
			t.Fatalf("line %d is %v", count+1, line)
		}
		if count == 0 {
			if err := change(); err != nil {
				t.Fatal(err)
			}
		}
	}
}
