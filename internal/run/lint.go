package run

import (
	"context"
	"slices"
	"sync"

	"github.com/starflow-lang/starflow/internal/lint"
	"github.com/starflow-lang/starflow/internal/stdlib/outbound"
	"github.com/starflow-lang/starflow/lang/diag"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// textFaults returns the faults that the script's text shows, and apart from
// them the doubts. It leaves out what the top level has met already.
func (in *Instance) textFaults() (faults, doubts diag.List) {
	in.linted.once.Do(func() { in.linted.faults, in.linted.doubts = in.lint() })
	return in.Runtime.Annotate(in.linted.faults), in.Runtime.Annotate(in.linted.doubts)
}

// linted keeps the result of [Instance.textFaults].
type linted struct {
	once   sync.Once
	faults diag.List
	doubts diag.List
}

func (in *Instance) lint() (faults, doubts diag.List) {
	// Builtins look at their arguments in an instance that can reach nothing.
	// The network counts as granted, or a request would be refused before that.
	scratch := NewInstance(&Settings{mode: effect.Inspecting, Grants: effect.Grants{HTTP: noNetwork{}}}, Source{})
	defer scratch.Close()
	ended, cancel := context.WithCancel(context.Background())
	cancel() // No builtin can wait, either.
	scratch.Runtime.TopLevel(ended, func(t *script.Thread) {
		faults, doubts = lint.Check(lint.Script{
			Instance: in.Runtime.Instance,
			Handlers: in.Runtime.Handlers(),
			Grants:   in.grantsToCheck(),
			Scratch:  t,
		})
	})
	if IsTestFile(in.source.Name) {
		doubts = nil
	}
	met := map[diag.Pos]bool{}
	for _, fault := range in.inspection.faults {
		met[fault.Pos] = true
	}
	isMet := func(fault *diag.Error) bool { return met[fault.Pos] }
	return slices.DeleteFunc(in.Runtime.Annotate(faults), isMet), doubts
}

// noNetwork refuses every request.
type noNetwork struct{}

func (noNetwork) Do(context.Context, outbound.Request) (*outbound.Response, error) {
	return nil, effect.ErrInspecting
}

// grantsToCheck returns what the script's tasks will be granted. It is nil if
// that is for a cluster's workers to say, or if a test may mock the tasks.
func (in *Instance) grantsToCheck() *effect.Grants {
	if in.settings.Cluster != nil || IsTestFile(in.source.Name) {
		return nil
	}
	return &in.Runtime.World.Grants
}

// grantFaults returns a fault for each grant that a task of the script's workflows lacks.
func (in *Instance) grantFaults() (faults diag.List) {
	grants := in.grantsToCheck()
	started := in.inspection.started
	if grants == nil || started != nil && started.Uncertain {
		return nil
	}
	for _, name := range Flows(in.globals) {
		plan, _ := in.step(name).Plan()
		faults = append(faults, lint.MissingGrants(grants, plan)...)
	}
	if started != nil {
		plan, _ := started.Step.Plan()
		faults = append(faults, lint.MissingGrants(grants, plan)...)
	}
	return faults
}
