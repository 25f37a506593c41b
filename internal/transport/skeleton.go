package transport

import (
	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/lang/diag"
)

// A PackedSkeleton is as much of a plan as paths, events and results refer to.
// Unlike a whole plan, it unpacks with no parsing, at a fixed cost for each step.
type PackedSkeleton struct {
	Steps []packedStep
}

type packedStep struct {
	Parent     int
	Kind       engine.Kind
	Name       string
	Segment    string
	Pos        diag.Pos
	MaxRetries int
}

// PackSkeleton returns a plan's skeleton.
func PackSkeleton(plan *engine.Plan) PackedSkeleton {
	return PackedSkeleton{Steps: convert(plan.Steps, packStep)}
}

func packStep(step *engine.Step) packedStep {
	p := packedStep{Kind: step.Kind, Name: step.Name, Segment: step.Segment, Pos: step.Pos}
	if step.Parent != nil {
		p.Parent = step.Parent.ID
	}
	if step.Task != nil {
		p.MaxRetries = step.Task.MaxRetries
	}
	return p
}

// Unpack returns a plan for unpacking events and results, which cannot be run.
func (s PackedSkeleton) Unpack() *engine.Plan {
	steps := make([]*engine.Step, len(s.Steps))
	for i, p := range s.Steps {
		node := &engine.Node{Kind: p.Kind, Pos: p.Pos}
		if p.Kind == engine.KindTask {
			node.Task = &engine.Task{MaxRetries: p.MaxRetries}
		}
		// The root is its own parent in the skeleton, and so gets nil here.
		steps[i] = &engine.Step{Node: node, ID: i, Name: p.Name, Segment: p.Segment, Parent: steps[p.Parent]}
	}
	return &engine.Plan{Root: steps[0], Steps: steps}
}
