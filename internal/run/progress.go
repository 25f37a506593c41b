package run

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/starflow-lang/starflow/engine"
)

// Progress knows which tasks of a run are running. It is safe for concurrent use.
type Progress struct {
	RunID string

	mu      sync.Mutex
	lanes   []*lane
	distant []engine.Attempt // the last that was heard of a run in another process
}

func (p *Progress) setDistant(running []engine.Attempt) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.distant = running
}

// Running returns the paths and numbers of the attempts that are under way, by
// their place in the graph and then by index.
func (p *Progress) Running() []engine.Attempt {
	p.mu.Lock()
	defer p.mu.Unlock()
	running := slices.Clone(p.distant)
	for _, l := range p.lanes {
		if l.idle.TryLock() {
			running = append(running, engine.Attempt{Path: l.path, Number: l.attempt})
			l.idle.Unlock()
		}
	}
	slices.SortFunc(running, func(a, b engine.Attempt) int {
		return cmp.Or(cmp.Compare(a.Path.Step.ID, b.Path.Step.ID), cmp.Compare(a.Path.Index, b.Path.Index))
	})
	return running
}

// A lane is a runner that can be asked what it is running. Its strand holds idle
// between calls, so whoever gets that lock may read path and attempt.
type lane struct {
	engine.Runner
	progress *Progress
	index    int // its place in progress.lanes

	idle    sync.Mutex
	path    engine.Path
	attempt int
}

func (p *Progress) newLane(inner engine.Runner) engine.Runner {
	p.mu.Lock()
	defer p.mu.Unlock()
	l := &lane{Runner: inner, progress: p, index: len(p.lanes)}
	l.idle.Lock()
	p.lanes = append(p.lanes, l)
	return l
}

func (l *lane) Run(ctx context.Context, c *engine.Call) *engine.Outcome {
	if c.Role != engine.RoleBody && c.Role != engine.RoleGuardrail {
		return l.Runner.Run(ctx, c)
	}
	l.path = c.Path
	l.attempt = c.Attempt
	l.idle.Unlock()
	outcome := l.Runner.Run(ctx, c)
	l.idle.Lock()
	return outcome
}

// Close gives the lane's place in the list to the last lane.
func (l *lane) Close() {
	l.Runner.Close()
	p := l.progress
	p.mu.Lock()
	defer p.mu.Unlock()
	last := p.lanes[len(p.lanes)-1]
	last.index = l.index
	p.lanes[l.index] = last
	p.lanes = p.lanes[:len(p.lanes)-1]
}
