//go:build unix

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// walkthroughs are the pages that a reader can follow from top to bottom in an empty folder.
var walkthroughs = []string{"tutorial.md", "recipes.md", "testing.md", "cli.md"}

var (
	// fileOrSession matches a block that is introduced with "as `NAME`:", or a console block.
	fileOrSession = regexp.MustCompile("(?ms)as `([\\w.]+)`:\n\n```\\w+\n(.*?)^```\n|^```console\n(.*?)^```\n")
	// varying matches what differs from run to run: durations and the ids of runs.
	varying = regexp.MustCompile(`<1ms|\b[\d.]+m?s\b|\b[0-9a-f]{20}\b`)
	// badEnd matches the output of a command whose exit code is not 0.
	badEnd = regexp.MustCompile(`(?m)^(error|failed|waiting):`)
)

// TestDocsWalkthroughs saves the files that a page gives, and runs its console sessions.
func TestDocsWalkthroughs(t *testing.T) {
	for _, page := range walkthroughs {
		t.Run(page, func(t *testing.T) {
			t.Parallel()
			text, err := os.ReadFile(filepath.Join("../../docs", page))
			if err != nil {
				t.Fatal(err)
			}
			folder := t.TempDir()
			commands := 0
			for _, match := range fileOrSession.FindAllStringSubmatch(string(text), -1) {
				name, content, session := match[1], match[2], match[3]
				if name != "" {
					if err := os.WriteFile(filepath.Join(folder, name), []byte(content), 0o600); err != nil {
						t.Fatal(err)
					}
					continue
				}
				for _, exchange := range strings.Split("\n"+session, "\n$ ")[1:] {
					line, shown, _ := strings.Cut(exchange, "\n")
					checkExchange(t, folder, line, shown)
					commands++
				}
			}
			if commands == 0 {
				t.Error("the page has no commands")
			}
		})
	}
}

// checkExchange runs a command line. It must print the lines that the page shows,
// in order, where "…" stands for any text. Only starflow may print other lines too.
func checkExchange(t *testing.T, folder, line, shown string) {
	command := exec.Command("bash", "-c", line)
	command.Dir = folder
	command.Env = starflowIn(folder).Env
	output, err := command.CombinedOutput()
	if failed := err != nil; failed != badEnd.MatchString(shown) {
		t.Fatalf("$ %s\nended with %v, unlike the page:\n%s", line, err, output)
	}

	otherLines := ""
	if strings.HasPrefix(line, "starflow ") {
		otherLines = `(?:.*\n)*?`
	}
	pattern := `\A` + otherLines
	for shownLine := range strings.Lines(varying.ReplaceAllString(shown, "…")) {
		quoted := regexp.QuoteMeta(strings.TrimSuffix(shownLine, "\n"))
		pattern += strings.ReplaceAll(quoted, "…", ".*") + `\r?\n` + otherLines
	}
	if !regexp.MustCompile(pattern + `\z`).Match(output) {
		t.Fatalf("$ %s\nprinted:\n%s\nbut the page shows:\n%s", line, output, shown)
	}
}
