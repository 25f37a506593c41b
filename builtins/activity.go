package builtins

import (
	"context"
	"sync"

	"github.com/starflow-lang/starflow/engine"
)

// An Activity is an attempt at a task that is under way.
type Activity struct {
	Path    engine.Path
	Attempt int
}

// Activities knows what the strands of a launch are running.
type Activities struct {
	mu      sync.Mutex
	lanes   []*lane
	distant []engine.Attempt // the last that was heard of a run elsewhere
}

// Track must be called before the launch runs.
func (l *Launch) Track() *Activities {
	l.activities = &Activities{}
	l.Wrappers = append(l.Wrappers, l.activities.newLane)
	return l.activities
}

func (a *Activities) hear(running []engine.Attempt) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.distant = running
}

// Sample returns the attempts that are under way, in no order.
func (a *Activities) Sample() (running []Activity) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, attempt := range a.distant {
		running = append(running, Activity{attempt.Path, attempt.Number})
	}
	for _, l := range a.lanes {
		if l.idle.TryLock() {
			running = append(running, l.current)
			l.idle.Unlock()
		}
	}
	return running
}

// A lane is a runner that can be asked what it runs. Its strand holds idle
// between calls and not during them, so that a call costs one Unlock and one Lock.
type lane struct {
	engine.Runner
	all     *Activities
	at      int // its place in all.lanes
	idle    sync.Mutex
	current Activity
}

func (a *Activities) newLane(inner engine.Runner) engine.Runner {
	a.mu.Lock()
	defer a.mu.Unlock()
	l := &lane{Runner: inner, all: a, at: len(a.lanes)}
	l.idle.Lock()
	a.lanes = append(a.lanes, l)
	return l
}

func (l *lane) Run(ctx context.Context, c *engine.Call) (outcome *engine.Outcome) {
	if c.Role != engine.RoleBody && c.Role != engine.RoleGuardrail {
		return l.Runner.Run(ctx, c)
	}
	l.current = Activity{c.Path, c.Attempt}
	l.idle.Unlock()
	outcome = l.Runner.Run(ctx, c)
	l.idle.Lock()
	return outcome
}

func (l *lane) Close() {
	l.Runner.Close()
	a := l.all
	a.mu.Lock()
	defer a.mu.Unlock()
	last := a.lanes[len(a.lanes)-1]
	a.lanes[l.at], last.at = last, l.at
	a.lanes = a.lanes[:len(a.lanes)-1]
}
