package journal

import (
	"errors"
	"math"
	"sync"
	"time"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/engine"
)

// A wait is the record of a call that failed as Pending, and is known by that
// record's position. While the call's identity holds, no other record replaces it,
// so its deadline stands. Whatever settles it is one row of the table answers, at
// that position: an approval, a value, a signal or its timeout. A signal becomes
// that row in the transaction that takes it from the early ones, so it can be
// neither lost nor taken twice.
//
// The table waits is only an index of the open ones, for those who do not read the log.

// never is when a run is due that waits with no deadline.
const never = math.MaxInt64

// An openWait is one that this process has reached, and that is not settled.
type openWait struct {
	position int
	deadline int64  // a time, or never
	place    *place // nil unless the run has been resumed
}

// openWaits holds a run's. It is safe for concurrent use.
type openWaits struct {
	mu  sync.Mutex
	all map[address]openWait
	// settled holds the positions of the waits for signals that this process has ended.
	settled map[int]bool
}

func (o *openWaits) put(at address, wait openWait) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.all == nil {
		o.all = map[address]openWait{}
	}
	o.all[at] = wait
}

func (o *openWaits) get(at address) (wait openWait, isOpen bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	wait, isOpen = o.all[at]
	return wait, isOpen
}

// settle removes the wait at a place. earlier began it, or is nil.
func (o *openWaits) settle(at place, earlier *entry) {
	o.mu.Lock()
	defer o.mu.Unlock()
	position := o.all[at.address()].position
	delete(o.all, at.address())
	if at.node.waitKind() != engine.WaitSignal {
		return
	}
	if o.settled == nil {
		o.settled = map[int]bool{}
	}
	if earlier != nil {
		position = earlier.position
	}
	o.settled[position] = true
}

// A parking is what the store must know of a run that has ended as waiting.
type parking struct {
	open map[int]bool // the positions of its waits
	// due is when it can go on, unless an answer comes sooner. It is 0 if only a person may resume it.
	due     int64
	forLock bool
	lapsed  []lapsedWait
}

// parkingOf returns nil unless the run is waiting. No strand may be running.
func (r *recording) parkingOf(result *engine.Result) *parking {
	if result.Status != engine.Waiting {
		return nil
	}
	p := &parking{open: map[int]bool{}, due: never, forLock: r.lacksLock}
	for _, wait := range r.waits.all {
		p.open[wait.position] = true
		p.due = min(p.due, wait.deadline)
	}
	switch {
	case r.byScript:
		p.open = nil
		p.due = 0
	case r.lacksLock:
	case result.Parked == nil:
		p.lapsed = r.lapsedWaits()
	case errors.Is(result.Parked, engine.ErrSuspended):
		p.due = now()
	default:
		p.due = 0
	}
	return p
}

// mayHaveWaited reports whether the index of waits or a lock's queue may know the run.
func (r *recording) mayHaveWaited() bool {
	return r.replay != nil || r.lock != "" || r.waits.all != nil
}

func (n *node) waitKind() engine.WaitKind { return engine.CodeKind(n.Code).WaitKind() }

// recallWait gives a call the deadline and the answer of the wait that e began.
func (h *host) recallWait(c *engine.Call, e *entry, message string) *engine.Failure {
	var recorded call
	e.read(&recorded)
	c.Deadline = new(asWait(h.replay.masked(recorded.answer).decode()).Deadline)
	if stored, answered := h.replay.answers[e.position]; answered {
		return h.giveAnswer(c, stored, message)
	}
	return nil
}

func (h *host) giveAnswer(c *engine.Call, stored *storedAnswer, message string) *engine.Failure {
	answer, err := stored.whole(h.secrets)
	if err != nil { // The answer stays in the store, for a resume that has the secret.
		return engine.Fail(engine.Parked, err)
	}
	answer.Question = message
	c.Answer = answer
	return nil
}

// await opens the wait that the record at a position began. It reports whether
// something has settled the wait already, which c then has as its answer.
func (h *host) await(c *engine.Call, at place, wait *engine.Wait, position int) (settled bool, _ *engine.Failure) {
	open := openWait{position: position, deadline: never}
	if !wait.Deadline.IsZero() {
		open.deadline = wait.Deadline.UnixMicro()
	}
	if h.replay != nil {
		open.place = &place{at.node, at.iteration.clone()}
	}
	h.waits.put(at.address(), open)
	if wait.Kind == engine.WaitSleep || h.byScript {
		return false, nil
	}
	path := at.path()
	if h.replay != nil && h.replay.indexed[position] == path && now() < open.deadline {
		return false, nil // An answer that has come since the run began makes it due at its end.
	}
	stored, err := h.log.store.openWait(h.log.run, h.indexEntry(path, wait, position))
	if err != nil {
		h.log.fail(err)
		return false, unrecorded(err)
	}
	if stored == nil {
		return false, nil
	}
	failure := h.giveAnswer(c, stored, wait.Message)
	return failure == nil, failure
}

func (h *host) indexEntry(path string, wait *engine.Wait, position int) *Wait {
	masked := wait.MapText(h.values.secrets.Mask)
	return &Wait{
		Path:     path,
		Kind:     wait.Kind,
		Message:  masked.Message,
		Names:    masked.Names,
		Schema:   masked.Schema,
		Began:    timeOf(now()),
		Deadline: wait.Deadline,
		position: position,
	}
}

// closeWait follows the record of a call that has settled a wait. earlier began the wait, or is nil.
func (h *host) closeWait(at place, earlier *entry) {
	h.waits.settle(at, earlier)
	if earlier == nil || h.replay.indexed[earlier.position] == "" || h.replay.answers[earlier.position] != nil {
		return
	}
	// It was answered in this process, so the index still has it as open.
	_ = h.log.store.deleteWait(h.log.run, earlier.position) // The run's end does that too.
}

// Await implements [engine.Host]. A branch of a fork that is replayed as halted has no worker to give back.
func (h *host) Await(until time.Time, mayYield bool) (yielded bool) {
	if h.log.err() != nil {
		return false // The next call fails.
	}
	yielded = h.Host.Await(until, mayYield && !h.branch.replayed)
	if yielded {
		h.branch.yielded = true
	}
	return yielded
}

// waitValue is a tuple of the deadline or 0, the schema or "", and then the names of the signals.
func waitValue(w *engine.Wait) starlark.Value {
	fields := starlark.Tuple{starlark.MakeInt(0), starlark.String(w.Schema)}
	if !w.Deadline.IsZero() {
		fields[0] = starlark.MakeInt64(w.Deadline.UnixMicro())
	}
	for _, name := range w.Names {
		fields = append(fields, starlark.String(name))
	}
	return fields
}

// asWait reads what [waitValue] made. Format 1 has no such value, and its approvals need none.
func asWait(v starlark.Value) (w engine.Wait) {
	const beforeNames = 2
	fields, _ := v.(starlark.Tuple)
	var deadline int64
	var schema string
	if len(fields) < beforeNames || !unpack(fields[:beforeNames], &deadline, &schema) {
		return w
	}
	if deadline != 0 {
		w.Deadline = timeOf(deadline)
	}
	if schema != "" {
		w.Schema = []byte(schema)
	}
	for _, name := range fields[beforeNames:] {
		text, _ := starlark.AsString(name)
		w.Names = append(w.Names, text)
	}
	return w
}

// leavesNoRecord reports whether a call at n was stopped with nothing done. Its
// record would only replace that of an earlier attempt, or of an open wait.
func (n *node) leavesNoRecord(c *engine.Call, failure *engine.Failure) bool {
	isWait := c.Role == engine.RoleBody && n.waitKind() != ""
	return errors.Is(failure, engine.ErrSuspended) || isWait && failure.Kind == engine.Interrupted
}
