package journal

import (
	"errors"
	"sync"
	"time"

	"github.com/starflow-lang/starflow/engine"
)

// arrivals holds which of a run's waits have been answered from outside. All the
// branches that stand by share one look at the store. It is safe for concurrent use.
type arrivals struct {
	mu       sync.Mutex
	read     time.Time
	answered map[int]bool // by position
}

func (r *recording) hasAnswer(position int) bool {
	a := &r.arrivals
	a.mu.Lock()
	defer a.mu.Unlock()
	if time.Since(a.read) >= 2*tick {
		a.answered, _ = r.log.store.selectAnswered(r.log.run) // What is missed here makes the run due at its end.
		a.read = time.Now()
	}
	return a.answered[position]
}

// StandBy implements [engine.Recorder].
func (h *host) StandBy(path engine.Path, wait *engine.Wait) *engine.Answer {
	stander, canStandBy := h.Host.(engine.Stander)
	if !canStandBy || h.branch == nil || h.branch.replayed || h.cutShort != nil {
		return nil
	}
	at := h.placeOf(path)
	open, isOpen := h.waits.get(at.address())
	isSleep := wait.Kind == engine.WaitSleep
	announce := sync.OnceFunc(func() { h.announce(at, wait) }) // Most are dismissed before their first check.
	isOver := func() bool {
		announce()
		return now() >= open.deadline || !isSleep && h.hasAnswer(open.position)
	}
	if !isOpen || !stander.StandByUntil(isOver) {
		return nil
	}
	if isSleep {
		return &engine.Answer{Question: wait.Message, At: h.Now(), TimedOut: true}
	}
	// After an error the wait stays open, and the resume that meets the error reports it.
	stored, err := h.log.store.openWait(h.log.run, h.indexEntry(at.path(), wait, open.position))
	if err != nil || stored == nil {
		return nil
	}
	var settled engine.Call
	_ = h.giveAnswer(&settled, stored, wait.Message)
	return settled.Answer
}

// announce shows a wait that stands by as waiting, which the walker does only once it gives up on it.
func (h *host) announce(at place, wait *engine.Wait) {
	h.noteEnd(at, Waiting, engine.Fail(engine.Pending, errors.New(wait.Message)))
	if wait.Kind != engine.WaitSleep {
		h.say(h.values.secrets.Mask(at.path() + " is waiting: " + wait.Message))
	}
}
