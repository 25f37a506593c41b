package effect_test

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"path"
	"strings"
	"testing"

	"github.com/starflow-lang/starflow/stdlib/effect"
)

// contents lists every path under a folder, with the data of files.
func contents(t *testing.T, files *effect.Files, folder string) string {
	t.Helper()
	entries, err := fs.ReadDir(files, folder)
	if err != nil {
		t.Fatal(err)
	}
	var all strings.Builder
	for _, entry := range entries {
		if name := path.Join(folder, entry.Name()); entry.IsDir() {
			all.WriteString(name + "/\n" + contents(t, files, name))
		} else {
			data, err := files.ReadFile(name, 1000)
			fmt.Fprintln(&all, name, string(data), err)
		}
	}
	return all.String()
}

func TestADraftActsAsRealFilesDo(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		change := func(both ...*effect.Files) {
			name, data, kind := "", []byte(fmt.Sprint(random.IntN(100))), random.IntN(6)
			for range 1 + random.IntN(3) {
				name = path.Join(name, string(rune('a'+random.IntN(2))))
			}
			var errs [2]error
			for i, files := range both {
				switch kind {
				case 0:
					errs[i] = files.Write(name, data)
				case 1:
					errs[i] = files.Append(name, data)
				case 2:
					errs[i] = files.WriteWithin("a", name, data)
				case 3:
					errs[i] = files.Mkdir(name)
				default: // systems differ on whether a path through a file is an error here
					_ = files.Remove(name, kind == 4)
				}
			}
			if (errs[0] == nil) != (errs[1] == nil) {
				t.Fatalf("seed %d: change %d of %s: got %v", seed, kind, name, errs)
			}
		}
		under, twin := effect.DirFiles(t.TempDir(), true), effect.DirFiles(t.TempDir(), true)
		for range 8 {
			change(under, twin)
		}
		before, draft := contents(t, under, "."), under.Draft()
		for range 20 {
			change(draft, twin)
			if got, want := contents(t, draft, "."), contents(t, twin, "."); got != want {
				t.Fatalf("seed %d: got\n%swant\n%s", seed, got, want)
			}
		}
		if after := contents(t, under, "."); after != before {
			t.Fatalf("seed %d: the real files changed from\n%sto\n%s", seed, before, after)
		}
	}
}

func TestADraftGrantsNoMore(t *testing.T) {
	if effect.DirFiles(t.TempDir(), true).Draft().Write("../x", nil) == nil || effect.DirFiles(t.TempDir(), false).Draft().Write("x", nil) == nil {
		t.Error("a write was allowed")
	}
}
