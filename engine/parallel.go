package engine

func (s *strand) parallel(step *Step) End {
	f := s.newFork(step, &branchSource{branches: step.Branches}, len(step.Branches))
	e := f.run()
	f.setOutputs(e, varParallelOutputs, "\n---\n")
	return e
}

// A branchSource hands out the branches of a parallel.
type branchSource struct {
	branches [][]*Step
	index    int
}

func (p *branchSource) next(b *branch) (ok, more bool, failure *Failure) {
	if p.index == len(p.branches) {
		return false, false, nil
	}
	b.index = p.index
	b.rank = p.index
	b.steps = p.branches[p.index]
	p.index++
	return true, p.index < len(p.branches), nil
}

func (*branchSource) ended(*worker) {}
