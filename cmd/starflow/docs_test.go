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

// manual returns the text of each page, by its path.
func manual(t *testing.T) map[string]string {
	inDocs, _ := filepath.Glob("../../docs/*.md")
	atTop, _ := filepath.Glob("../../*.md")
	pages := map[string]string{}
	for _, page := range append(inDocs, atTop...) {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		pages[page] = string(text)
	}
	return pages
}

// TestDocs runs each example of the manual in a copy of scripts/.
func TestDocs(t *testing.T) {
	found := 0
	for page, text := range manual(t) {
		for i, match := range example.FindAllStringSubmatch(text, -1) {
			file, source, want := "flow.star", match[2], match[3]
			if match[1] == "yaml" {
				file = "flow.yaml"
				if !strings.Contains(source, "steps:") && !strings.Contains(source, "roles:") {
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

var (
	fencedCode = regexp.MustCompile("(?ms)^```.*?^```$")
	inlineCode = regexp.MustCompile("`[^`\n]*`")
	link       = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading    = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInSlug  = regexp.MustCompile(`[^\pL\pN_ -]`)
)

// anchors returns those that GitHub gives a page's headings.
func anchors(page string) map[string]bool {
	found := map[string]bool{}
	for _, match := range heading.FindAllStringSubmatch(fencedCode.ReplaceAllString(page, ""), -1) {
		slug := strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
		unique := slug
		for n := 1; found[unique]; n++ {
			unique = fmt.Sprint(slug, "-", n)
		}
		found[unique] = true
	}
	return found
}

// TestLinks follows each relative link of the manual to its file and its heading.
func TestLinks(t *testing.T) {
	pages := manual(t)
	followed := 0
	for page, text := range pages {
		prose := inlineCode.ReplaceAllString(fencedCode.ReplaceAllString(text, ""), "")
		for _, match := range link.FindAllStringSubmatch(prose, -1) {
			if strings.Contains(match[1], "://") {
				continue
			}
			followed++
			file, anchor, _ := strings.Cut(match[1], "#")
			target := page
			if file != "" {
				target = filepath.Join(filepath.Dir(page), file)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor != "" && !anchors(pages[target])[anchor] {
				t.Errorf("%s: %s names no heading", page, match[1])
			}
		}
	}
	if followed == 0 {
		t.Error("the manual has no links")
	}
}
