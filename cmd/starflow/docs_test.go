package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// example matches a runnable block of Markdown, and the output that may follow it.
var example = regexp.MustCompile("(?ms)^```(python|yaml)\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?")

// TestDocs runs each example of the manual in a copy of scripts/.
func TestDocs(t *testing.T) {
	pages, err := filepath.Glob("../../docs/*.md")
	if err != nil {
		t.Fatal(err)
	}
	found := 0
	for _, page := range append(pages, "../../README.md") {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for i, match := range example.FindAllStringSubmatch(string(text), -1) {
			file, source, want := "flow.star", match[2], match[3]
			if match[1] == "yaml" {
				if file = "flow.yaml"; !strings.Contains(source, "steps:") {
					continue
				}
			}
			found++
			t.Run(fmt.Sprint(filepath.Base(page), "/", i+1), func(t *testing.T) {
				t.Parallel()
				runExample(t, file, source, want)
			})
		}
	}
	if found == 0 {
		t.Error("the manual has no examples")
	}
}

// runExample lets an example fail only if its output is stated.
func runExample(t *testing.T, file, source, want string) {
	folder := t.TempDir()
	if err := os.CopyFS(folder, os.DirFS("../../scripts")); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(folder, file), []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
	var stderr strings.Builder
	command := starflowIn(folder, "run", "--mock-llm", file)
	command.Stderr = &stderr
	got, err := command.Output()
	if want == "" && err != nil || want != "" && string(got) != want {
		t.Errorf("%s\nprinted:\n%s\nwant:\n%s\nerror: %v\n%s", source, got, want, err, &stderr)
	}
}
