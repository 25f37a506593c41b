package starflow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"go.starlark.net/syntax"

	"github.com/starflow-lang/starflow/builtins"
	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/lang/diag"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// Inspect compiles a script to be looked at, and never run. Its top level may
// read what is granted, but prints nothing, waits for nothing, and changes files
// in memory only.
//
// The top level ends at the first start(), and the workflow that was to be
// started becomes the default one. It also ends where it needs any other
// effect, which is no fault: see [Program.Unfinished].
//
// Compile goes on past as many faults as it can, and returns the program even
// with an error, for [Program.Check].
func Inspect() Option { return option(func(c *config) { c.tolerance = builtins.NewTolerance() }) }

// An inspection is what came of running a top level under [Inspect].
type inspection struct {
	faults     diag.List
	started    *builtins.Started
	unfinished *Error
	cutShort   bool // for any reason
}

func (c *config) inspect(name string, src []byte) (*Program, error) {
	if c.grants.Files = c.grants.Files.Draft(); IsTestFile(name) {
		c.addAssert()
	}
	p := c.newProgram(name)
	world := p.runtime.World
	world.Mode, world.Print, world.Clock = effect.Inspecting, nil, &hastyClock{}
	var err error
	p.runtime.TopLevel(c.ctx, func(t *script.Thread) { p.globals, err = t.Exec(p.name, src) })
	p.runtime.Instance.Freeze()

	in := &inspection{faults: p.runtime.Annotate(c.tolerance.Faults), cutShort: err != nil}
	p.inspection = in
	stop, _ := errors.AsType[diag.List](p.mask(err))
	switch in.started, _ = errors.AsType[*builtins.Started](err); {
	case in.started != nil:
		p.main = in.started.Step
	case errors.Is(err, effect.ErrInspecting):
		in.unfinished = stop[0]
		in.unfinished.Hint = "nothing after this point was looked at: move the effect into a task"
	default:
		in.faults = append(in.faults, stop...)
	}
	var graphFaults diag.List
	if p.main != nil {
		_, graphFaults = p.main.Plan()
		graphFaults = p.runtime.Annotate(graphFaults)
	} else {
		graphFaults, _ = errors.AsType[diag.List](p.planMain())
	}
	return p, p.tidy(slices.Concat(in.faults, graphFaults)).Err()
}

// Unfinished returns the place where a top level under [Inspect] needed an
// effect, such as a command, and so ended early. It is nil if there was none.
func (p *Program) Unfinished() *Error {
	if p.isolated != nil && p.isolated.Unfinished != nil {
		return p.isolated.Unfinished[0]
	}
	if p.inspection == nil {
		return nil
	}
	return p.inspection.unfinished
}

// Check returns every certain fault of every workflow of the script, in source
// order, without running a step. variables are those that a run would be given.
func (p *Program) Check(variables map[string]any) ([]*Error, error) {
	supplied, err := p.sealVariables([]map[string]any{variables})
	if err != nil {
		return nil, err
	}
	if p.isolated != nil {
		return p.isolatedFaults(queryCheck, supplied)
	}
	in := cmp.Or(p.inspection, &inspection{})
	faults := p.startFaults(in.started)
	// A start() that was not reached may supply any variable.
	inputsKnown := !in.cutShort || !p.words()[".start"]
	for _, name := range p.Flows() {
		plan, graphFaults := p.globals[name].(*builtins.Step).Plan()
		if faults = append(faults, graphFaults...); inputsKnown {
			faults = append(faults, plan.Check(supplied)...)
		}
	}
	return p.tidy(slices.Concat(in.faults, p.runtime.Annotate(faults))), nil
}

// startFaults returns the faults of the run that a script was about to start.
func (p *Program) startFaults(started *builtins.Started) diag.List {
	if started == nil || started.Uncertain {
		return nil
	}
	plan, faults := started.Step.Plan()
	faults = slices.Concat(faults, plan.Check(started.Variables))
	if err := plan.Admit(slices.Clone(started.Variables)); err != nil {
		faults = append(faults, diag.Errorf(started.Pos, "%w", err))
	}
	return faults
}

// Doubts returns what is likely a fault, but not certainly one: the use of a
// variable that only a handler could set, whose name is close to another's and
// stands nowhere else in the script.
func (p *Program) Doubts(variables map[string]any) []*Error {
	if p.isolated != nil {
		return p.isolatedDoubts(variables)
	}
	words := sync.OnceValue(p.words)
	plausible := func(name string) bool {
		_, supplied := variables[name]
		return supplied || words()[name]
	}
	var doubts diag.List
	for _, name := range p.Flows() {
		plan, _ := p.globals[name].(*builtins.Step).Plan()
		doubts = append(doubts, plan.Doubts(plausible)...)
	}
	return p.tidy(p.runtime.Annotate(doubts))
}

// words returns the names and the strings of the script's files, and each
// attribute with its dot.
func (p *Program) words() map[string]bool {
	words := map[string]bool{}
	p.runtime.Instance.WalkSources(func(n syntax.Node) bool {
		switch n := n.(type) {
		case *syntax.DotExpr:
			words["."+n.Name.Name] = true
		case *syntax.Ident:
			words[n.Name] = true
		case *syntax.Literal:
			text, _ := n.Value.(string)
			words[text] = true
		}
		return true
	})
	return words
}

// tidy masks and sorts faults, and drops repeats and those that follow from others.
func (p *Program) tidy(faults diag.List) diag.List {
	type identity struct {
		pos     diag.Pos
		message string
	}
	seen := map[identity]bool{}
	faults = slices.DeleteFunc(faults, func(fault *Error) bool {
		fault.Message = p.runtime.World.Secrets.Mask(fault.Message)
		id := identity{fault.Pos, fault.Message}
		defer func() { seen[id] = true }()
		return seen[id] || script.FollowsOn(fault)
	})
	slices.SortStableFunc(faults, func(a, b *Error) int {
		return cmp.Or(strings.Compare(a.Pos.File, b.Pos.File), cmp.Compare(a.Pos.Line, b.Pos.Line), cmp.Compare(a.Pos.Col, b.Pos.Col))
	})
	return faults
}

// hastyClock skips a top level's waits, until there are so many that it must be
// waiting for the world to change.
type hastyClock struct {
	engine.WallClock
	skipped int
}

func (c *hastyClock) Sleep(ctx context.Context, _ time.Duration) error {
	const mostWaits = 100
	if c.skipped++; c.skipped > mostWaits {
		return fmt.Errorf("time.sleep waits for something to happen, and %w", effect.ErrInspecting)
	}
	return ctx.Err()
}
