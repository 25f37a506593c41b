package run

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
	"github.com/starflow-lang/starflow/internal/stdlib/assert"
	"github.com/starflow-lang/starflow/lang/diag"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/lang/value"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// An inspection is what came of a top level that ran only to be looked at.
type inspection struct {
	faults diag.List
	// cutShort says that the top level did not reach its end. If it stopped at a
	// start() or at an effect, one of the next two fields says so.
	cutShort   bool
	started    *builtins.Started
	unfinished *diag.Error
}

// inspect is [Load] with no effects, which goes on past as many faults as it
// can. It returns an instance even with an error.
func inspect(ctx context.Context, given *Settings, source Source) (*Instance, error) {
	settings := *given
	settings.mode = effect.Inspecting
	settings.clock = &hastyClock{}
	settings.tolerance = builtins.NewTolerance()
	settings.Grants.Files = settings.Grants.Files.Draft()
	settings.Grants.Print = nil
	if IsTestFile(source.Name) {
		settings.Define("assert", assert.Module())
	}
	in := NewInstance(&settings, source)
	err := in.mask(in.runTopLevel(ctx))
	in.Runtime.Instance.Freeze()
	in.chooseMain()

	found := &in.inspection
	found.faults = in.Runtime.Annotate(settings.tolerance.Faults)
	found.cutShort = err != nil
	found.started, _ = errors.AsType[*builtins.Started](err)
	stop, _ := errors.AsType[diag.List](err)
	switch {
	case found.started != nil:
		in.main = found.started.Step
	case errors.Is(err, effect.ErrInspecting):
		found.unfinished = stop[0]
		found.unfinished.Hint = "nothing after this point was looked at: move the effect into a task"
	default:
		found.faults = append(found.faults, stop...)
	}
	return in, in.tidy(slices.Concat(found.faults, in.mainFaults())).Err()
}

// Check implements [Script].
func (in *Instance) Check(variables []value.Entry) (diag.List, error) {
	faults := startFaults(in.inspection.started)
	// A start() that was not reached may supply any variable.
	inputsKnown := !in.inspection.cutShort || !in.words()[".start"]
	for _, name := range Flows(in.globals) {
		plan, graphFaults := in.step(name).Plan()
		faults = append(faults, graphFaults...)
		if inputsKnown {
			faults = append(faults, plan.Check(variables)...)
		}
	}
	faults = append(faults, in.grantFaults()...)
	inText, _ := in.textFaults()
	return in.tidy(slices.Concat(in.inspection.faults, in.Runtime.Annotate(faults), inText)), nil
}

// startFaults returns the faults of the run that a script was about to start.
func startFaults(started *builtins.Started) diag.List {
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

// Doubts implements [Script].
func (in *Instance) Doubts(names []string) (diag.List, error) {
	words := sync.OnceValue(in.words)
	plausible := func(name string) bool { return slices.Contains(names, name) || words()[name] }
	_, doubts := in.textFaults()
	for _, name := range Flows(in.globals) {
		plan, _ := in.step(name).Plan()
		doubts = append(doubts, plan.Doubts(plausible)...)
	}
	return in.tidy(in.Runtime.Annotate(doubts)), nil
}

// words returns the names and the strings of the script's files, and each
// attribute with its dot.
func (in *Instance) words() map[string]bool {
	words := map[string]bool{}
	in.Runtime.Instance.WalkSources(func(n syntax.Node) bool {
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
func (in *Instance) tidy(faults diag.List) diag.List {
	type identity struct {
		pos     diag.Pos
		message string
	}
	seen := map[identity]bool{}
	var kept diag.List
	for _, fault := range faults {
		fault.Message = in.Runtime.World.Secrets.Mask(fault.Message)
		id := identity{fault.Pos, fault.Message}
		if !seen[id] && !script.FollowsOn(fault) {
			kept = append(kept, fault)
		}
		seen[id] = true
	}
	slices.SortStableFunc(kept, func(a, b *diag.Error) int {
		return cmp.Or(
			strings.Compare(a.Pos.File, b.Pos.File),
			cmp.Compare(a.Pos.Line, b.Pos.Line),
			cmp.Compare(a.Pos.Col, b.Pos.Col),
		)
	})
	return kept
}

// A hastyClock skips a top level's waits, until there are so many that it must
// be waiting for the world to change.
type hastyClock struct {
	engine.WallClock
	skipped int
}

func (c *hastyClock) Sleep(ctx context.Context, _ time.Duration) error {
	const maxWaits = 100
	c.skipped++
	if c.skipped > maxWaits {
		return fmt.Errorf("time.sleep waits for something to happen, and %w", effect.ErrInspecting)
	}
	return ctx.Err()
}
