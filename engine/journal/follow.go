package journal

import (
	"errors"
	"time"
)

// Follow returns the history of a run, with none of its log read yet. A viewer
// calls [History.ReadOn] to read a long log in pieces, and to keep up with a run.
func (s *Store) Follow(id string) (*History, error) {
	run, err := s.Get(id)
	if err != nil {
		return nil, err
	}
	h := &History{Run: run, store: s}
	if _, err := h.ReadOn(0); err != nil {
		return nil, err
	}
	return h, nil
}

// errEnough ends the reading of a log early.
var errEnough = errors.New("enough of the log has been read")

// ReadOn reads what the store has gained, for about as long as limit, and reports
// whether the history has changed. If so, its [TaskRef]s are no longer valid. No
// other method may run meanwhile.
func (h *History) ReadOn(limit time.Duration) (changed bool, err error) {
	before := h.mark()
	deadline := time.Now().Add(limit)
	var run *Run
	err = h.store.read(func(t *transaction) {
		run = queryRun(t, h.ID)
		if run != nil {
			h.readOn(t, run, deadline)
		}
	})
	if err != nil {
		h.ledger = nil // It may hold half of a batch.
		return true, err
	}
	if run == nil {
		return true, h.store.notFound(h.ID)
	}
	h.Run = *run
	h.describe()
	described := h.Run
	if err := h.store.settle(&h.Run); err != nil {
		return true, err
	}
	if h.Status != Interrupted {
		h.Run = described // If it has ended since its log was read, the next call says so.
	}
	return h.mark() != before, nil
}

func (h *History) readOn(t *transaction, run *Run, deadline time.Time) {
	setup := querySetup(t, run.number)
	if t.err != nil {
		return
	}
	if h.ledger == nil || setup.graph != h.setup.graph {
		var g *graph
		g, t.err = loadGraph(setup)
		h.ledger = newLedger(g, false)
	}
	h.setup = setup
	h.ledger.answers = queryAnswers(t, run.number)
	h.batches = queryBatchCount(t, run.number)
	queryLog(t, run.number, h.ledger.batches, func(number int64, batch []byte) error {
		if time.Now().After(deadline) {
			return errEnough
		}
		return h.ledger.addBatch(number, batch)
	})
	if errors.Is(t.err, errEnough) {
		t.err = nil
	}
}

// A historyMark differs whenever a history does.
type historyMark struct {
	status  Status
	reason  string
	ledger  *ledger
	records int
	answers int
}

func (h *History) mark() historyMark {
	if h.ledger == nil {
		return historyMark{}
	}
	return historyMark{h.Status, h.Reason, h.ledger, h.ledger.count, len(h.ledger.answers)}
}

// Progress returns the share of the log that has been read, from 0 to 1. Below 1,
// the history has only the tasks that had ended by that point.
func (h *History) Progress() float64 {
	if h.ledger.batches >= h.batches {
		return 1
	}
	return float64(h.ledger.batches) / float64(h.batches)
}
