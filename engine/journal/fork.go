package journal

import (
	"sync/atomic"

	"github.com/starflow-lang/starflow/engine"
)

// A fork is one visit to a loop, a parallel or a team. Apart from its atomic
// fields, it changes only while a branch is taken.
type fork struct {
	parent *host
	place  place
	before past // the parent's, at the fork
	joined past // of the branches that have ended

	itemsSeen itemCounter
	format1   *format1Names
	members   map[int]effect // the last effect of each member of a team that has ended

	busy []*busyCall // of its workers; see [busyCalls.take]

	begun  atomic.Int64
	halted atomic.Bool
}

func (h *host) newFork(at engine.Path) *fork {
	f := &fork{parent: h, place: h.placeOf(at)}
	f.before = h.past
	f.joined = h.past
	f.joined.notBefore = 0
	return f
}

// A branch is a worker of a fork, with the host that it runs on.
type branch struct {
	worker    engine.BranchWorker
	fork      *fork
	host      *host
	index     int       // of the branch that it holds, or -1
	iteration iteration // in a loop, that of the branch; the next one reuses it

	// unrepeatable says that a pattern in the branch has failed by itself.
	unrepeatable atomic.Bool
	// These say how a fork that was halted is replayed.
	replayed, halts bool
	// yielded says that the branch has given its worker back at a sleep.
	yielded bool
}

func (f *fork) newBranch(w engine.Worker, on *host) *branch {
	return &branch{worker: w.(engine.BranchWorker), fork: f, host: on, index: -1}
}

// InTurn implements [engine.Recorder].
func (h *host) InTurn(at engine.Path, w engine.Worker) {
	f := h.newFork(at)
	b := f.newBranch(w, h)
	for index, _ := b.Take(); index >= 0; index, _ = b.Take() {
		b.run()
	}
	h.past = f.joined
	h.iteration = f.place.iteration
}

func (h *host) Fork(at engine.Path, limit int, newWorker func() engine.Worker) {
	f := h.newFork(at)
	h.log.forks.Add(1)
	defer h.log.forks.Add(-1)
	defer func() { h.strands.giveBack(f.busy) }()
	newBranch := func() *branch {
		b := f.newBranch(newWorker(), h.below(nil))
		b.host.branch = b
		b.host.busy = h.strands.take(&f.busy)
		return b
	}
	if recorded, halted := h.recordedHalter(f.place); halted {
		f.replayHalted(recorded, newBranch)
		if !f.halted.Load() && !h.Cancelled() {
			h.log.add(recordForgetHalters, nil) // The next resume then runs the other branches.
		}
	} else {
		h.Host.Fork(at, limit, func() engine.Worker { return newBranch() })
	}
	h.replayed = h.replay != nil && f.joined.written == h.past.written
	h.past = f.joined
}

// Take hands in the branch that has run, and claims the next.
func (b *branch) Take() (index int, more bool) {
	f := b.fork
	kind := f.place.node.step.Kind
	if b.index >= 0 {
		f.joined.join(&b.host.past)
		if kind == engine.KindTeam {
			f.noteMember(b.index, b.host.past.effect)
		}
	}
	b.index, more = b.worker.Take()
	if b.index < 0 {
		return -1, more
	}
	f.begun.Add(1)
	b.host.past = f.before
	if kind == engine.KindTeam || !f.place.node.Concurrent {
		b.host.past.written = f.joined.written // The branch may see what earlier ones gave.
	}
	switch kind {
	case engine.KindLoop:
		f.nameIteration(b)
	case engine.KindTeam:
		f.inheritEffects(&b.host.past, f.place.node.step.Branches[b.index])
	}
	return b.index, more
}

// nameIteration fills in the iteration that b has claimed, which is known by its item.
func (f *fork) nameIteration(b *branch) {
	h := b.host
	item, key := b.worker.Item()
	it := &b.iteration
	*it = iteration{parent: f.place.iteration, loop: f.place.node, index: b.index, value: item}
	known := &it.naming
	known.keyChanges = it.loop.KeyChanges
	known.value.digest = h.values.digest(&h.encoded, item)
	known.value.before = f.itemsSeen.add(known.value.digest)
	known.name = known.value
	if key != nil {
		known.name = itemKey{digest: h.values.digest(&h.encoded, key)}
	}
	it.item = known.name
	if known.keyChanges > 0 {
		it.item = h.replay.itemAfterKeyChange(f.place, *known)
	}
	if older, known := f.format1Item(it); known {
		it.item = older
	}
}

func (f *fork) noteMember(index int, last effect) {
	if f.members == nil {
		f.members = map[int]effect{}
	}
	f.members[index] = last
}

// inheritEffects adds to p the effects of the team's members that some steps depend on.
func (f *fork) inheritEffects(p *past, steps []*engine.Step) {
	for _, step := range steps {
		for _, needed := range step.Dependencies() {
			member := f.parent.graph.nodes[needed.ID]
			for member != nil && member.parent != f.place.node {
				member = member.parent
			}
			if member != nil {
				p.note(f.members[member.Branch])
			}
		}
		for _, children := range step.Branches {
			f.inheritEffects(p, children)
		}
	}
}

// Run runs the claimed branch of a concurrent fork.
func (b *branch) Run(inner engine.Host) {
	b.host.Host = inner
	if b.yielded {
		b.yielded = false
		b.worker.Run(b.host)
		return
	}
	b.host.replayed = false
	b.unrepeatable.Store(false)
	b.run()
}

func (b *branch) run() {
	b.host.timedOut = nil
	b.host.iteration = b.fork.place.iteration
	if b.iteration.loop != nil {
		b.host.enter(&b.iteration)
	}
	b.worker.Run(b.host)
}
