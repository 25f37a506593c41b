package engine

import "github.com/starflow-lang/starflow/lang/diag"

// A PackedSkeleton is as much of a plan as paths, events and results refer to.
// Unlike a whole plan, it unpacks with no parsing, at a fixed cost for each step.
type PackedSkeleton struct {
	Steps     []packedBone
	Variables []string // the outermost workflow's known names
}

type packedBone struct {
	Parent        int
	Kind          Kind
	Name, Segment string
	Pos           diag.Pos
	MaxRetries    int
}

// PackSkeleton returns p's skeleton.
func (p *Plan) PackSkeleton() PackedSkeleton {
	bones := make([]packedBone, len(p.Steps))
	for i, step := range p.Steps {
		bones[i] = packedBone{Kind: step.Kind, Name: step.Name, Segment: step.segment, Pos: step.Pos}
		if step.Parent != nil {
			bones[i].Parent = step.Parent.ID
		}
		if step.Task != nil {
			bones[i].MaxRetries = step.Task.MaxRetries
		}
	}
	return PackedSkeleton{bones, p.Root.variables.names}
}

// Unpack returns a plan for unpacking events and results, which cannot be run.
func (s PackedSkeleton) Unpack() *Plan {
	p := &Plan{Steps: make([]*Step, len(s.Steps))}
	for i, bone := range s.Steps {
		step := &Step{Node: &Node{Kind: bone.Kind, Pos: bone.Pos}, ID: i, Name: bone.Name, Parent: p.Steps[bone.Parent], segment: bone.Segment}
		if p.Steps[i] = step; bone.Kind == KindTask {
			step.Task = &Task{MaxRetries: bone.MaxRetries}
		}
	}
	p.Root = p.Steps[0]
	p.Root.variables = new(sharedNames)
	for _, name := range s.Variables {
		p.Root.variables.add(name)
	}
	return p
}
