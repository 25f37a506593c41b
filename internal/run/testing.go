package run

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/stdlib/assert"
	"github.com/starflow-lang/starflow/lang/diag"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

const testPrefix = "test_"

// IsTestFile reports whether name is that of a file of tests.
func IsTestFile(name string) bool { return strings.HasSuffix(name, "_test.star") }

// ListTests returns the names of a script's test functions, in source order.
func ListTests(ctx context.Context, settings Settings, source Source) (names []string, err error) {
	settings.Grants.Print = nil
	settings.Grants.Log = nil
	err = underTest(ctx, settings, source, func(in *Instance, _ *script.Thread) error {
		var faults diag.List
		names, faults = in.testNames()
		return in.tidy(in.Runtime.Annotate(faults)).Err()
	})
	return names, err
}

// Test runs a script's top level, and then one of its test functions.
func Test(ctx context.Context, settings Settings, source Source, name string) error {
	return underTest(ctx, settings, source, func(in *Instance, t *script.Thread) error {
		fn := in.globals[name]
		if fn == nil {
			return fmt.Errorf("%s no longer defines %s", source.Name, name)
		}
		if _, err := t.Call(fn, nil, nil); err != nil {
			return t.Explain(err)
		}
		return nil
	})
}

// underTest runs the top level in a world of its own, and then work. The globals stay unfrozen.
func underTest(ctx context.Context, settings Settings, source Source, work func(*Instance, *script.Thread) error) error {
	clock := engine.NewVirtualClock(time.Now())
	defer clock.Close()
	settings.mode = effect.Testing
	settings.clock = clock
	settings.Grants.Files = settings.Grants.Files.Draft()
	settings.Define("assert", assert.Module())

	in := NewInstance(&settings, source)
	defer in.Close()
	err := in.runTopLevel(ctx)
	if err == nil {
		in.Runtime.TopLevel(ctx, func(t *script.Thread) { err = work(in, t) })
	}
	return in.mask(err)
}

func (in *Instance) testNames() (names []string, faults diag.List) {
	faults = in.hiddenTests()
	lines := map[string]int32{}
	for name, global := range in.globals {
		fn, ok := global.(*starlark.Function)
		if !ok || !strings.HasPrefix(name, testPrefix) {
			continue
		}
		names = append(names, name)
		lines[name] = fn.Position().Line
		if fn.NumParams() > 0 && fn.ParamDefault(0) == nil {
			faults = append(faults, diag.Errorf(diag.At(fn.Position()), "%s is a test, so it must take no arguments", name))
		}
	}
	slices.SortFunc(names, func(a, b string) int {
		return cmp.Or(cmp.Compare(lines[a], lines[b]), strings.Compare(a, b))
	})
	return names, faults
}

// hiddenTests finds tests that would never run, as a later one has their name.
func (in *Instance) hiddenTests() (faults diag.List) {
	file, _ := in.Runtime.Instance.Sources()[0].Parse() // It has run, so it parses.
	lines := map[string]int32{}
	for _, statement := range file.Stmts {
		def, ok := statement.(*syntax.DefStmt)
		if !ok || !strings.HasPrefix(def.Name.Name, testPrefix) {
			continue
		}
		name := def.Name.Name
		if line, again := lines[name]; again {
			const message = "%s is already defined at line %d, and that test would never run"
			faults = append(faults, diag.Errorf(diag.At(def.Name.NamePos), message, name, line))
		}
		lines[name] = def.Def.Line
	}
	return faults
}
