package web

import (
	"sync"
	"time"

	"github.com/starflow-lang/starflow/engine/journal"
)

// A cache keeps the runs that are being looked at, so that each log is read once.
// It is safe for concurrent use.
type cache struct {
	store *journal.Store

	mu   sync.Mutex
	runs map[string]*openRun
}

const (
	mostOpenRuns = 32
	// keepOpen is how long a run stays in memory after it was last asked for.
	keepOpen = 2 * time.Minute
	// firstRead is how long the log is read before anything is shown.
	firstRead = 150 * time.Millisecond
)

// An openRun is a run's history and its index.
type openRun struct {
	// The cache's lock guards these.
	used   time.Time
	expiry *time.Timer

	mu        sync.Mutex
	history   *journal.History
	index     *index // nil until the run has been read, and after an error
	version   int    // grows with each index
	spent     time.Duration
	restUntil time.Time
}

func (c *cache) open(id string) *openRun {
	c.mu.Lock()
	defer c.mu.Unlock()
	run := c.runs[id]
	if run == nil {
		c.makeRoom()
		run = &openRun{expiry: time.AfterFunc(keepOpen, func() { c.forget(id) })}
		c.runs[id] = run
	}
	run.used = time.Now()
	run.expiry.Reset(keepOpen)
	return run
}

// makeRoom must be called with mu held.
func (c *cache) makeRoom() {
	if len(c.runs) < mostOpenRuns {
		return
	}
	oldest := ""
	for id, run := range c.runs {
		if oldest == "" || run.used.Before(c.runs[oldest].used) {
			oldest = id
		}
	}
	c.runs[oldest].expiry.Stop()
	delete(c.runs, oldest)
}

func (c *cache) forget(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.runs, id)
}

// A freshness says how much of a run's log a caller is willing to wait for.
type freshness int

const (
	asLastRead  freshness = iota
	keptUp                // what is new, once the log has been read to its end
	readFurther           // also the next piece of a long log
)

// use calls f with a run, which no other caller has meanwhile.
func (c *cache) use(id string, wanted freshness, f func(*openRun) error) error {
	known, err := c.store.Get(id)
	if err != nil {
		return err
	}
	run := c.open(known.ID)
	run.mu.Lock()
	defer run.mu.Unlock()
	if run.history == nil {
		run.history, err = c.store.Follow(known.ID)
		if err != nil {
			return err
		}
	}
	if run.index == nil {
		if err := run.readOn(); err != nil {
			return err
		}
		return f(run)
	}
	isDue := time.Now().After(run.restUntil) || known.Status != journal.Running
	isWanted := wanted == readFurther || wanted == keptUp && run.history.Progress() == 1
	if isWanted && isDue {
		if err := run.readOn(); err != nil {
			return err
		}
	}
	return f(run)
}

// readOn takes in a piece of the log. Each piece makes a new index of the whole
// run, so the pieces grow, and a large run that goes on is left alone in between.
func (r *openRun) readOn() error {
	began := time.Now()
	changed, err := r.history.ReadOn(max(firstRead, 4*r.spent))
	if err != nil {
		r.index = nil
		return err
	}
	if !changed && r.index != nil {
		return nil
	}
	r.index = nil // Its memory can go while the next is made.
	r.index = newIndex(r.history)
	r.version++
	r.spent = time.Since(began)
	if r.history.Progress() == 1 {
		r.restUntil = time.Now().Add(4 * r.spent)
	}
	return nil
}
