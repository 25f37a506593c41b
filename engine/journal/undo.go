package journal

import (
	"sync"

	"github.com/starflow-lang/starflow/engine"
)

// An undoState says how far the undo of a task has come. The values are stored.
type undoState uint8

const (
	notUndone undoState = iota
	undoBegun
	undone
)

// Undo implements [engine.Recorder]. It commits that the undo has begun before it
// can have an effect, since the task's result no longer stands from then on.
func (h *host) Undo(task engine.Path, run func(engine.Host) (completed bool)) {
	stored, _ := h.undoable.Load(task)
	at := stored.(place)
	below := h.below(h.Host)
	below.iteration = at.iteration
	below.add(recordUndo, below.recordAt(at).count(int(undoBegun)))
	if run(below) {
		below.add(recordUndo, below.recordAt(at).count(int(undone)))
		_ = h.log.commit(below.past.written) // The log keeps its error.
	}
	h.past.written = below.past.written
	h.replayed = below.replayed
}

// A placeBook remembers the places of paths that their strands have left. It is safe for concurrent use.
type placeBook struct {
	mu     sync.Mutex
	places map[string]place
}

func (b *placeBook) put(path engine.Path, at place) {
	at.iteration = at.iteration.clone()
	text := path.String()
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.places == nil {
		b.places = map[string]place{}
	}
	b.places[text] = at
}

func (b *placeBook) get(path engine.Path) place {
	text := path.String()
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.places[text]
}
