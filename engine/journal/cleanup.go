package journal

import (
	"math"
	"sync"

	"github.com/starflow-lang/starflow/engine"
)

// Once a workflow's cleanup has begun, what its earlier steps set up may be
// gone. So none of its steps runs after that unless the resume is forced, and
// then the cleanup is due again.

// A cleanup is the state of one workflow's cleanup, as earlier processes left it.
type cleanup struct {
	mu         sync.Mutex
	begun      bool
	cutShort   bool // the workflow was cancelled or timed out
	voidBefore int  // the cleanup's calls before this position are void
}

func (l *ledger) cleanupOf(flow visitKey) *cleanup {
	if l.cleanups[flow] == nil {
		l.cleanups[flow] = new(cleanup)
	}
	return l.cleanups[flow]
}

func (c *cleanup) begin(cutShort bool) {
	c.begun = true
	c.cutShort = c.cutShort || cutShort
}

func (c *cleanup) forget(position int) {
	c.begun = false
	c.cutShort = false
	c.voidBefore = position
}

// recordedCleanup returns the cleanup that an earlier process began at a place, or nil.
func (h *host) recordedCleanup(flow place) *cleanup {
	key, recorded := flow.key()
	if !recorded {
		return nil
	}
	return h.replay.cleanups[key]
}

// isDueAgain reports whether the call at a position is void, as part of a cleanup that is due again.
func (h *host) isDueAgain(at place, position int) bool {
	for ; at.node.inCleanup; at = at.parent() {
		c := h.recordedCleanup(at.parent())
		if c == nil || !at.node.Cleanup {
			continue
		}
		c.mu.Lock()
		isVoid := position < c.voidBefore
		c.mu.Unlock()
		if isVoid {
			return true
		}
	}
	return false
}

// reopen is called before a task's body runs on a resume. Only then may it turn
// out that a workflow which has cleaned up has more to do.
func (h *host) reopen(task place) *engine.Failure {
	if len(h.replay.cleanups) == 0 || task.node.undoOf != nil {
		return nil
	}
	for at := task; at.node.parent != nil; at = at.parent() {
		flow := at.parent()
		c := h.recordedCleanup(flow)
		if c != nil && !at.node.Cleanup && !h.forgetCleanup(flow, c) {
			return h.park(flow, askCleanedUp)
		}
	}
	return nil
}

// forgetCleanup makes a cleanup due again if the resume is forced. It reports whether the workflow may go on.
func (h *host) forgetCleanup(flow place, c *cleanup) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.begun && h.replay.how.Force {
		h.add(recordForgetCleanup, h.recordAt(flow))
		c.forget(math.MaxInt)
	}
	return !c.begun
}

// An ending is the undoing, the cleanup or the last hook of a workflow, as it runs.
type ending struct {
	cancelled bool
	timedOut  *node // a workflow whose timeout had passed, or nil
	marked    sync.Once
}

// markCleanup commits, before the first call of a workflow's cleanup, that it has begun.
func (h *host) markCleanup(at place) {
	h.ending.marked.Do(func() {
		for ; at.node.inCleanup; at = at.parent() {
			flow := at.parent()
			if at.node.Cleanup && flow.node.is(engine.KindWorkflow) {
				h.add(recordCleanup, h.recordAt(flow).truth(h.ending.cancelled || h.ending.timedOut == flow.node))
			}
		}
		_ = h.log.commit(h.past.written) // The log keeps its error.
	})
}
