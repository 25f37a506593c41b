package starflow_test

import (
	"os"
	"path/filepath"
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
