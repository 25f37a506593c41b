// Package starflow embeds the Starflow workflow language in a Go program.
//
// Compile a script once, and run it as often as you like, from any goroutine:
//
//	prog, err := starflow.Compile("flow.star", src, starflow.Func("lookup", lookup))
//	res, err := prog.Run(ctx, starflow.Input("hello"))
//
// A script gets no files, commands, network, environment or models unless an
// [Option] grants them.
package starflow

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/starflow-lang/starflow/builtins"
	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/internal/isolate"
	"github.com/starflow-lang/starflow/internal/stdlib/agent"
	"github.com/starflow-lang/starflow/internal/stdlib/env"
	"github.com/starflow-lang/starflow/internal/tracing"
	"github.com/starflow-lang/starflow/lang/diag"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/stdlib"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// A Program is a script whose top level has run, and whose globals are frozen.
// It is safe for concurrent use.
type Program struct {
	name     string
	runtime  *builtins.Runtime
	defaults runConfig
	tracer   *tracing.Tracer // nil unless spans are wanted
	globals  starlark.StringDict
	main     *builtins.Step // nil if no workflow is the obvious one

	cluster    *pinned       // nil unless runs take place elsewhere
	inspection *inspection   // nil unless the program is only for looking at
	isolated   *isolate.Pool // nil unless child processes have the script, and this one has none of it
}

// Error is a fault in a script. Its text shows the source line, with a caret.
// Compile's error holds one for each fault; find the first with [errors.As].
type Error = diag.Error

// Compile runs the top level of a script, whose file name is name. A name that
// ends in .yaml or .yml is a YAML workflow.
func Compile[Text string | []byte](name string, src Text, options ...Option) (*Program, error) {
	c := newConfig(options)
	if c.err != nil {
		return nil, c.err
	}
	if c.isolation != nil && c.remote.cluster != nil {
		return nil, errIsolatedCluster
	}
	if c.isolation != nil {
		return c.isolate(name, []byte(src))
	}
	if c.tolerance != nil {
		return c.inspect(name, []byte(src))
	}
	p := c.newProgram(name)
	var err error
	if c.remote.cluster != nil {
		err = p.pin(c, []byte(src))
	} else {
		err = p.exec(c.ctx, []byte(src))
	}
	if err == nil {
		p.runtime.Instance.Freeze()
		err = p.planMain()
	}
	if err != nil {
		p.Close()
		return nil, p.mask(err)
	}
	return p, nil
}

// exec runs the script's top level.
func (p *Program) exec(ctx context.Context, src []byte) (err error) {
	p.runtime.TopLevel(ctx, func(t *script.Thread) { p.globals, err = t.Exec(p.name, src) })
	return err
}

// Load compiles the named script of fsys. The script may load other files of
// fsys, but gets no other access to it.
func Load(fsys fs.FS, name string, options ...Option) (*Program, error) {
	modules := effect.FSFiles(fsys)
	options = append(slices.Clip(options), option(func(c *config) { c.readModule = modules.ReadFile }))
	src, err := modules.ReadFile(name, newConfig(options).limits.OrDefaults().SourceSize)
	if err != nil {
		return nil, err
	}
	return Compile(name, src, options...)
}

// newProgram returns a program in which nothing has run yet.
func (c *config) newProgram(name string) *Program {
	readModule := c.readModule
	if readModule == nil {
		readModule = c.grants.Files.ReadFile
	}
	p := &Program{name: name, defaults: c.run}
	p.runtime = &builtins.Runtime{
		Instance: script.NewInstance(script.Config{
			Limits: c.limits, Predeclared: c.predeclared(), Bundled: stdlib.Bundled(), ReadFile: readModule, Tolerance: c.tolerance,
			Preview: func(file *syntax.File) { env.HideSecrets(file, p.runtime.World) },
		}),
		World:  &effect.World{Grants: c.grants, Clock: engine.WallClock{}},
		Start:  p.startedByScript,
		Budget: agent.NewBudget(c.run.maxTokens),
	}
	p.tracer = c.newTracer(p.runtime.World)
	if c.connect(p.runtime.World); c.furnish != nil {
		c.furnish(p.runtime)
	}
	return p
}

// predeclared returns every name that a script has without load.
func (c *config) predeclared() starlark.StringDict {
	names := builtins.Globals()
	if len(c.functions) > 0 {
		names = maps.Clone(names)
		maps.Copy(names, c.functions)
	}
	return names
}

// Close releases what the program's runs have opened and kept, such as
// connections. Call it once no run is in progress.
func (p *Program) Close() {
	if p.isolated != nil {
		p.isolated.Close()
	}
	p.runtime.World.CloseResources()
}

// mask hides secrets in the faults of a script.
func (p *Program) mask(err error) error {
	if faults, ok := errors.AsType[diag.List](err); ok {
		for _, fault := range faults {
			fault.Message = p.runtime.World.Secrets.Mask(fault.Message)
		}
	}
	return err
}

// planMain picks the workflow that runs by default, and reports the faults of its graph.
func (p *Program) planMain() error {
	if p.main, _ = p.globals["main"].(*builtins.Step); p.main == nil {
		if names := p.Flows(); len(names) == 1 {
			p.main = p.globals[names[0]].(*builtins.Step)
		} else {
			return nil
		}
	}
	_, faults := p.main.Plan()
	return p.runtime.Annotate(faults).Err()
}

// Flows lists the names of the script's workflows, each workflow once. If it has
// none, its teams count.
func (p *Program) Flows() []string {
	if p.isolated != nil {
		return slices.Clone(p.isolated.Flows)
	}
	for _, kind := range []engine.Kind{engine.KindWorkflow, engine.KindTeam} {
		var names []string
		seen := map[*builtins.Step]bool{}
		for name, global := range p.globals {
			if step, ok := global.(*builtins.Step); ok && (step.Node().Kind == kind || name == "main") {
				names = append(names, name)
			}
		}
		slices.Sort(names)
		names = slices.DeleteFunc(names, func(name string) bool {
			step := p.globals[name].(*builtins.Step)
			defer func() { seen[step] = true }()
			return seen[step]
		})
		if len(names) > 0 {
			return names
		}
	}
	return nil
}

// flow returns the named workflow, or for "" the default one.
func (p *Program) flow(name string) (*builtins.Step, error) {
	if name == "" && p.main != nil {
		return p.main, nil
	}
	if step, ok := p.globals[name].(*builtins.Step); ok {
		return step, nil
	}
	names := p.Flows()
	for _, global := range names {
		if step := p.globals[global].(*builtins.Step); name != "" && step.Node().Name == name {
			return step, nil
		}
	}
	switch {
	case p.Unfinished() != nil:
		return nil, p.Unfinished()
	case len(names) == 0:
		return nil, fmt.Errorf("%s defines no workflow: write main = workflow([...])", p.name)
	case name == "":
		return nil, fmt.Errorf("%s defines several workflows (%s): name one of them main, or choose one", p.name, strings.Join(names, ", "))
	}
	return nil, fmt.Errorf("%s has no workflow %q%s: it has %s", p.name, name, diag.DidYouMean(name, names), strings.Join(names, ", "))
}

// HadEffects reports whether the script's top level wrote a file, ran a command,
// made a request or called a function of the host's.
func (p *Program) HadEffects() bool {
	return p.runtime.World.TopLevelEffect.Load() != nil || p.isolated != nil && p.isolated.HadEffects
}
