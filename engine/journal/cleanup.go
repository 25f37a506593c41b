package journal

import (
	"fmt"
	"iter"
	"math"
	"strings"
	"sync"

	"github.com/starflow-lang/starflow/engine"
)

// Once a workflow's cleanup has begun, what its earlier steps set up may be
// gone. So none of its steps runs after that unless the resume is forced, and
// then the cleanup is due again.

// A cleanup is the state of one workflow's cleanup, as earlier processes left it.
type cleanup struct {
	mu          sync.Mutex
	begun       bool
	cutShort    bool // the workflow was cancelled or timed out
	forgottenAt int  // the cleanup's calls before this position are void
}

func (l *ledger) cleanup(path []byte) *cleanup {
	if l.cleanups[string(path)] == nil {
		l.cleanups[string(path)] = new(cleanup)
	}
	return l.cleanups[string(path)]
}

func (c *cleanup) begin(cutShort bool) { c.begun, c.cutShort = true, c.cutShort || cutShort }
func (c *cleanup) forget(position int) { c.begun, c.cutShort, c.forgottenAt = false, false, position }

// enclosing yields the path of each step that encloses path, outermost first,
// with the path of its child on the way there.
func enclosing(path string) iter.Seq2[string, string] {
	return func(yield func(outer, child string) bool) {
		for outer, from := "", 0; from < len(path); from = len(outer) + 1 {
			child := path
			if end := strings.IndexByte(path[from:], '/'); end >= 0 {
				child = path[:from+end]
			}
			if !yield(outer, child) {
				return
			}
			outer = child
		}
	}
}

// cleanupsAround yields the workflows around path whose cleanup an earlier
// process began, and whether path lies in that cleanup.
func (p *replay) cleanupsAround(path string) iter.Seq2[string, bool] {
	return func(yield func(flow string, inCleanup bool) bool) {
		for outer, child := range enclosing(path) {
			if p.cleanups[outer] != nil && !yield(outer, p.cleanupPlaces[placeOf(child)]) {
				return
			}
		}
	}
}

// cleanupDueSince returns the position before which calls at path are void,
// because they are part of a cleanup that is due again.
func (p *replay) cleanupDueSince(path string) (position int) {
	for flow, inCleanup := range p.cleanupsAround(path) {
		if c := p.cleanups[flow]; inCleanup {
			c.mu.Lock()
			position = max(position, c.forgottenAt)
			c.mu.Unlock()
		}
	}
	return position
}

// reopen is called before a task's body runs on a resume. Only then may it turn
// out that a workflow which has cleaned up has more to do.
func (h *host) reopen() *engine.Failure {
	for flow, inCleanup := range h.replay.cleanupsAround(string(h.path)) {
		if c := h.replay.cleanups[flow]; !inCleanup && !h.forgetCleanup(flow, c) {
			return engine.Fail(engine.Exhausted, errCleanedUp(flow))
		}
	}
	return nil
}

func (h *host) forgetCleanup(flow string, c *cleanup) (allowed bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.begun && h.replay.forced {
		h.add(recordForgetCleanup, record(nil).text(flow))
		c.forget(math.MaxInt)
	}
	return !c.begun
}

func errCleanedUp(flow string) error {
	whose := "the run's cleanup"
	if flow != "" {
		whose = "the cleanup of " + flow
	}
	return fmt.Errorf("%s has run, so what the finished steps set up may be gone: --force goes on, and cleans up again", whose)
}

// An ending is the cleanup or the last hook of a workflow, as it runs.
type ending struct {
	cutShort bool
	marked   sync.Once
}

// markCleanup commits, before the first call of a workflow's cleanup, that it has begun.
func (h *host) markCleanup(at engine.Path) {
	h.ending.marked.Do(func() {
		for ; at.Step.Parent != nil; at = at.Parent() {
			if at.Step.Cleanup && at.Step.Parent == at.Step.Flow {
				h.add(recordCleanup, record(nil).text(at.Parent().String()).truth(h.ending.cutShort))
			}
		}
		_ = h.log.commit(h.past.written) // the log keeps its error
	})
}
