package apitest_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func readInRepository(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("../..", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestGoInTheManualIsFromCodeThatRuns(t *testing.T) {
	unspaced := func(code string) string { return strings.Join(strings.Fields(code), " ") }
	tested := unspaced(readInRepository(t, "example_test.go") + readInRepository(t, "scripts/service/main.go"))
	block := regexp.MustCompile("(?ms)^```go\r?$(.*?)^```")
	for _, page := range []string{"docs/embedding.md", "docs/isolation.md", "docs/observability.md"} {
		blocks := block.FindAllStringSubmatch(readInRepository(t, page), -1)
		if blocks == nil {
			t.Errorf("%s has no example", page)
		}
		for _, match := range blocks {
			if !strings.Contains(tested, unspaced(match[1])) {
				t.Errorf("%s has code that no example runs:%s", page, match[1])
			}
		}
	}
}

func TestTheArchitectureNamesFilesThatExist(t *testing.T) {
	path := regexp.MustCompile("`((?:builtins|cmd|engine|internal|lang|repl|stdlib)/[\\w/*.]*|\\w+\\.go)`")
	named := path.FindAllStringSubmatch(readInRepository(t, "docs/architecture.md"), -1)
	if named == nil {
		t.Error("it names no file")
	}
	for _, match := range named {
		if found, _ := filepath.Glob(filepath.Join("../..", match[1])); found == nil {
			t.Errorf("there is no %s", match[1])
		}
	}
}
