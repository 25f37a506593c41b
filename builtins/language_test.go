package builtins_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/starflow-lang/starflow"
)

// TestLanguage runs the tests that are written in Starlark.
func TestLanguage(t *testing.T) {
	files, _ := filepath.Glob("testdata/language/*_test.star")
	if len(files) == 0 {
		t.Fatal("found no tests")
	}
	for _, file := range files {
		src, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		tests, err := starflow.Tests(filepath.ToSlash(file), src, starflow.AllowReadFiles("."))
		if err != nil {
			t.Fatal(err)
		}
		for _, test := range tests {
			t.Run(test.Name, func(t *testing.T) {
				if err := test.Run(); err != nil {
					t.Error(err)
				}
			})
		}
	}
}

func TestFaultsNameTheirPlaceAndCause(t *testing.T) {
	text, err := os.ReadFile("testdata/faults.star")
	if err != nil {
		t.Fatal(err)
	}
	offset := 0
	for chunk := range strings.SplitSeq(string(text), "---\n") {
		lines := strings.Split(chunk, "\n")
		at := slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, "  ### ") })
		code, want, _ := strings.Cut(lines[at], "  ### ")
		lines[at] = code
		t.Run(fmt.Sprint("line_", offset+at+1), func(t *testing.T) {
			prog, err := starflow.Compile("flow.star", strings.Join(lines, "\n"))
			if err == nil {
				defer prog.Close()
				_, err = prog.Run(t.Context())
			}
			fault, ok := errors.AsType[*starflow.Error](err)
			if !ok {
				t.Fatalf("got %v, want a fault", err)
			}
			if shown := err.Error(); fault.Pos.Line != at+1 || !strings.Contains(shown, code+"\n") || !strings.Contains(shown, "^") || !regexp.MustCompile(want).MatchString(shown) {
				t.Errorf("got:\n%s\nwant line %d with a caret, and %s", shown, at+1, want)
			}
		})
		offset += len(lines)
	}
}
