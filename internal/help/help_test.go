package help

import (
	"flag"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/builtins"
	"github.com/starflow-lang/starflow/internal/lang/layout"
	"github.com/starflow-lang/starflow/internal/stdlib/assert"
)

var update = flag.Bool("update", false, "rewrite docs/reference.md")

// documented adds the globals that only tests, and only the REPL, have.
func documented() starlark.StringDict {
	globals := maps.Clone(builtins.Globals())
	globals["assert"], globals["help"] = assert.Module(), Func(nil)
	return globals
}

func TestReferenceIsCurrent(t *testing.T) {
	const path = "../../docs/reference.md"
	want := Reference(documented())
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(path); err != nil || strings.ReplaceAll(string(got), "\r\n", "\n") != want {
		t.Errorf("docs/reference.md is stale: run go generate ./internal/help (%v)", err)
	}
}

// TestReferenceIsWhole finds a method whose type is missing from builtins.Types.
func TestReferenceIsWhole(t *testing.T) {
	reference, definition := Reference(documented()), regexp.MustCompile(`script\.Func\("(\w+\.\w+)",`)
	found := 0
	for _, folder := range []string{"..", "../../builtins", "../../stdlib"} {
		err := filepath.WalkDir(folder, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") {
				return err
			}
			source, err := os.ReadFile(path)
			for _, match := range definition.FindAllStringSubmatch(string(source), -1) {
				if found++; !strings.Contains(reference, "# "+match[1]+"\n") {
					t.Errorf("%s, of %s, is not in the reference", match[1], path)
				}
			}
			return err
		})
		if err != nil || found == 0 {
			t.Fatalf("found %d builtins: %v", found, err)
		}
	}
	for name, v := range starlark.Universe {
		if _, callable := v.(starlark.Callable); callable && !builtins.Globals().Has(name) && !strings.Contains(reference, "| `"+name+"(") {
			t.Errorf("Starlark's %s is not in the reference", name)
		}
	}
}

func TestHelpFitsTheTerminal(t *testing.T) {
	pages := []page{index(documented())}
	for _, v := range documented() {
		pages = append(pages, pageOf(v))
	}
	for _, each := range builtins.Types() {
		pages = append(pages, typePage(each))
	}
	for _, width := range []int{40, 80} {
		for _, p := range pages {
			for line := range strings.SplitSeq(p.text(width), "\n") {
				if layout.Width(line) > width {
					t.Errorf("wider than %d: %s", width, line)
				}
			}
		}
	}
}
