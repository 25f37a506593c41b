package starflow

import (
	"cmp"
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

// IsTestFile reports whether name is that of a file of tests.
func IsTestFile(name string) bool { return strings.HasSuffix(name, "_test.star") }

// A Test is a test_* function of a script.
type Test struct {
	Name string

	file    string
	src     []byte
	options []Option
}

// Tests lists the test_* functions of a script, in source order.
//
// Under test, a script has the assert module, and its waits take no real time.
// Its changes to files stay in memory. A command, a request or a model call that
// start(mocks = …) has not replaced fails the test. Functions of the host's run as ever.
func Tests[Text string | []byte](name string, src Text, options ...Option) (tests []Test, err error) {
	test := Test{file: name, src: []byte(src), options: slices.Clip(options)}
	err = test.withGlobals([]Option{Print(nil), Log(nil)}, func(p *Program, _ *script.Thread) error {
		names, err := p.testNames()
		for _, name := range names {
			test.Name = name
			tests = append(tests, test)
		}
		return err
	})
	return tests, err
}

// Run runs the test, and returns why it failed. It runs the script's top level
// afresh, so that no test sees what another has changed. options add to those
// that were given to [Tests].
func (test Test) Run(options ...Option) error { return test.withGlobals(options, test.call) }

func (test Test) call(p *Program, t *script.Thread) error {
	fn := p.globals[test.Name]
	if fn == nil {
		return fmt.Errorf("%s no longer defines %s", test.file, test.Name)
	}
	if _, err := t.Call(fn, nil, nil); err != nil {
		return t.Explain(err)
	}
	return nil
}

// withGlobals runs the top level in a world of its own, and then work.
func (test Test) withGlobals(options []Option, work func(*Program, *script.Thread) error) (err error) {
	c := newConfig(slices.Concat(test.options, options))
	if err := c.inProcess(); err != nil {
		return err
	}
	c.addAssert()
	c.grants.Files = c.grants.Files.Draft()
	p := c.newProgram(test.file)
	defer p.Close()
	clock := engine.NewVirtualClock(time.Now())
	defer clock.Close()
	p.runtime.World.Mode, p.runtime.World.Clock = effect.Testing, clock
	p.runtime.TopLevel(c.ctx, func(t *script.Thread) {
		if p.globals, err = t.Exec(test.file, test.src); err == nil {
			err = work(p, t)
		}
	})
	return p.mask(err)
}

func (c *config) addAssert() { c.functions["assert"] = assert.Module() }

func (p *Program) testNames() ([]string, error) {
	var names []string
	faults := p.hiddenTests()
	for name, global := range p.globals {
		if fn, ok := global.(*starlark.Function); ok && strings.HasPrefix(name, "test_") {
			if names = append(names, name); fn.NumParams() > 0 && fn.ParamDefault(0) == nil {
				faults = append(faults, diag.Errorf(diag.At(fn.Position()), "%s is a test, so it must take no arguments", name))
			}
		}
	}
	line := func(name string) int32 { return p.globals[name].(*starlark.Function).Position().Line }
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(cmp.Compare(line(a), line(b)), strings.Compare(a, b)) })
	return names, p.tidy(p.runtime.Annotate(faults)).Err()
}

// hiddenTests finds tests that would never run, as a later one has their name.
func (p *Program) hiddenTests() (faults diag.List) {
	file, _ := p.runtime.Instance.Sources()[0].Parse() // it has run
	defined := map[string]int32{}
	for _, statement := range file.Stmts {
		if def, ok := statement.(*syntax.DefStmt); ok && strings.HasPrefix(def.Name.Name, "test_") {
			if line, again := defined[def.Name.Name]; again {
				faults = append(faults, diag.Errorf(diag.At(def.Name.NamePos), "%s is already defined at line %d, and that test would never run", def.Name.Name, line))
			}
			defined[def.Name.Name] = def.Def.Line
		}
	}
	return faults
}
