package journal

import (
	"sync/atomic"

	"github.com/starflow-lang/starflow/engine"
)

// A fork is one visit to a concurrent pattern.
type fork struct {
	parent *host
	at     engine.Path
	joined past // of the branches that have ended; it changes only in Take
	begun  atomic.Int64
	halted atomic.Bool
}

// A branch is a worker of a fork, with the host that it runs on.
type branch struct {
	engine.Worker
	fork  *fork
	host  *host
	index int

	replayed, halts bool // how a halted fork is replayed
}

func (h *host) Fork(at engine.Path, limit int, newWorker func() engine.Worker) {
	f := &fork{parent: h, at: at, joined: h.past}
	h.log.forks.Add(1)
	defer h.log.forks.Add(-1)
	newBranch := func() *branch {
		b := &branch{Worker: newWorker(), fork: f, host: h.below(nil)}
		b.host.branch = b
		return b
	}
	var recorded halter
	halted := false
	if h.replay != nil && len(h.replay.halters) > 0 {
		recorded, halted = h.replay.halters[at.String()]
	}
	if halted {
		if f.replayHalted(recorded, newBranch); !f.halted.Load() && !h.Cancelled() {
			h.log.add(recordForgetHalters, nil) // so that the next resume runs the other branches
		}
	} else {
		h.Host.Fork(at, limit, func() engine.Worker { return newBranch() })
	}
	h.replayed = h.replay != nil && f.joined.written == h.past.written
	h.past, h.timedOut = f.joined, false
}

func (b *branch) Take() (index int, more bool) {
	f := b.fork
	f.joined.join(b.host.past)
	if b.host.past = f.parent.past; f.at.Step.Kind == engine.KindTeam {
		b.host.past = f.joined // a member sees what earlier ones gave
	}
	if b.index, more = b.Worker.Take(); b.index >= 0 {
		f.begun.Add(1)
	}
	return b.index, more
}

func (b *branch) Run(inner engine.Host) {
	b.host.Host, b.host.replayed, b.host.timedOut = inner, false, false
	b.Worker.Run(b.host)
}

// HaltOthers records which branch was first, before any other can learn of it.
func (h *host) HaltOthers() (first bool) {
	b, f := h.branch, h.branch.fork
	if b.replayed && !b.halts || !f.halted.CompareAndSwap(false, true) {
		return false
	}
	if !b.replayed {
		h.log.add(recordHalter, record(nil).text(f.at.String()).counts(b.index, int(f.begun.Load())))
		h.Host.HaltOthers()
	}
	return true
}

// cutShort marks a branch that another had halted. It replays what it did, and
// is cancelled where its record ends.
type cutShort struct {
	troubled atomic.Bool // something failed, or was cancelled
}

// replayHalted repeats the race that one branch won. The others that had begun
// go first, one at a time, as far as they got. Those that could close the fork
// are handed in only after the halter has run.
func (f *fork) replayHalted(recorded halter, newBranch func() *branch) {
	run := func(b *branch) (troubled bool) {
		b.replayed, b.halts, b.host.cutShort = true, b.index == recorded.branch, f.parent.cutShort
		if b.halts {
			b.Run(f.parent.Host)
			return true
		}
		b.host.cutShort = new(cutShort)
		b.Run(f.parent.Host)
		if troubled = b.host.cutShort.troubled.Load(); troubled && f.parent.cutShort != nil {
			f.parent.cutShort.troubled.Store(true)
		}
		return troubled
	}
	var held []*branch
	var first *branch
	b := newBranch()
	for first == nil || int(f.begun.Load()) < recorded.begun {
		if index, _ := b.Take(); index < 0 {
			break
		} else if index == recorded.branch {
			first, b = b, newBranch()
		} else if run(b) {
			held, b = append(held, b), newBranch()
		}
	}
	if first != nil {
		run(first)
		held = append(held, first)
	}
	for _, b := range append(held, b) {
		for index, _ := b.Take(); index >= 0; index, _ = b.Take() {
			run(b)
		}
	}
}
