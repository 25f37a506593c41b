package journal

import (
	"math"
	"slices"
	"time"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/lang/value"
)

// A host records what one strand does on the host that it wraps, and on a
// resume replays what was recorded.
type host struct {
	engine.Host
	*recording
	past past

	branch   *branch   // nil unless the host is a worker's
	cutShort *cutShort // set in a branch that its fork had cancelled
	ending   *ending   // set in a workflow's cleanup
	timedOut bool      // the last Within did, and nothing has run since
	replayed bool      // the last call was

	// The rest is the current call's, and is reused by the next.
	current  *engine.Call
	call     call
	path     []byte
	readOnce map[string]bool // the names in call.reads, once there are many
	effected bool
	encoded  []byte
	record   record
	onRead   func(string)
}

// A past is what a strand's next step may depend on, as positions in the log.
type past struct {
	written int // the last record, which must be committed before any effect
	revised int // calls recorded before this may have read what is now different
}

func (p *past) join(other past) {
	p.written, p.revised = max(p.written, other.written), max(p.revised, other.revised)
}

// below returns a host for a strand that goes on from h.
func (h *host) below(inner engine.Host) *host {
	return &host{Host: inner, recording: h.recording, past: h.past, cutShort: h.cutShort, ending: h.ending}
}

func (h *host) add(kind recordKind, r record) { h.past.written = h.log.add(kind, r) }

// unrecorded halts a run whose log has ended. Like a crash, it leaves the run
// as the store last saw it, so not even cleanup may run.
func unrecorded(err error) *engine.Failure { return engine.Fail(engine.Exhausted, err) }

func (h *host) Call(c *engine.Call) *engine.Outcome {
	h.path, h.timedOut = c.AppendTo(h.path[:0]), false
	var earlier *entry
	if h.replay != nil {
		var outcome engine.Outcome
		if outcome, earlier, h.replayed = h.recall(c); h.replayed {
			return new(outcome)
		}
	}
	if h.ending != nil {
		h.markCleanup(c.Path)
	}
	if err := h.log.err(); err != nil {
		return &engine.Outcome{Failure: unrecorded(err)}
	}
	outcome := h.run(c)
	if earlier == nil || !h.repeats(earlier, outcome) {
		h.finish(c, outcome)
		if h.replay != nil {
			h.replay.supersede(&h.call)
		}
	}
	if err := h.log.err(); err != nil {
		return &engine.Outcome{Failure: unrecorded(err), Usage: outcome.Usage}
	}
	return outcome
}

// run makes the call, and notes what it reads and whether it has an effect.
func (h *host) run(c *engine.Call) *engine.Outcome {
	if h.onRead == nil {
		h.onRead = h.noteRead
	}
	h.call = call{path: h.path, key: callKey{c.Role, c.Index, c.Attempt}, began: now(), reads: h.call.reads[:0]}
	if h.current, h.effected, h.readOnce = c, false, nil; c.Subject != nil {
		h.noteRead(readSubject)
	}
	c.OnRead, c.Witness = h.onRead, h
	outcome := h.Host.Call(c)
	c.OnRead, c.Witness = nil, nil
	return outcome
}

// readSubject stands, among the names that a call read, for its subject.
const readSubject = ""

func (h *host) noteRead(name string) {
	const few = 16
	reads := h.call.reads
	if h.readOnce == nil && len(reads) == few {
		h.readOnce = map[string]bool{}
		for _, read := range reads {
			h.readOnce[read.name] = true
		}
	}
	if h.readOnce == nil && slices.ContainsFunc(reads, func(r read) bool { return r.name == name }) || h.readOnce[name] {
		return
	}
	if h.call.reads = append(reads, read{name: name}); h.readOnce != nil {
		h.readOnce[name] = true
	}
}

// lookUp returns what the call finds under name.
func lookUp(c *engine.Call, name string) starlark.Value {
	if name == readSubject {
		return c.Subject
	}
	v, _ := c.Lookup(name) // what is too large to build is as good as unset
	return v
}

// asStarted is the fingerprint of a variable that has the value which its
// workflow began with. An edit of that default is an edit of the script, and
// does not by itself make a finished task run again.
const asStarted = 1

func (h *host) fingerprint(c *engine.Call, name string, v starlark.Value) uint64 {
	fingerprint := h.values.fingerprint(&h.encoded, v)
	if initial, ok := h.initial[flowVariable{c.Step.Flow, name}]; ok && initial == fingerprint {
		return asStarted
	}
	return fingerprint
}

func (h *host) ReadFile()      {}
func (h *host) Mark() string   { return "" }
func (h *host) Started(string) {}

func (h *host) IdempotencyKey() string {
	return (&engine.Call{Path: h.current.Path, RunID: h.id}).IdempotencyKey()
}

// BeginEffect commits all that led to the call. If its task allows no retries,
// that includes a mark by which a resume knows that it may have taken effect.
func (h *host) BeginEffect(engine.Effect) error {
	if c := h.current; !h.effected {
		h.effected = true
		h.call.set(callOnce, c.Role == engine.RoleBody && c.Step.Task.MaxRetries == 0)
		begun := call{path: h.path, key: h.call.key, callFlags: h.call.callFlags | callFailed | callBegun, failure: engine.Interrupted, began: h.call.began}
		h.record = h.record[:0].call(&begun)
		if position := h.log.add(recordCall, h.record); begun.has(callOnce) {
			h.past.written = position
		}
	}
	if err := h.log.commit(h.past.written); err != nil {
		return unrecorded(err)
	}
	return nil
}

// finish records the outcome of the call that has run, and commits it if it had an effect.
func (h *host) finish(c *engine.Call, outcome *engine.Outcome) {
	made, result := &h.call, outcome.Value
	made.took, made.usage, h.encoded = max(now()-made.began, 0), outcome.Usage, h.encoded[:0]
	if h.replay != nil && made.usage != (engine.Usage{}) {
		h.spend(made.usage)
	}
	h.values.noteSecrets()
	for i := range made.reads {
		made.reads[i].fingerprint = h.fingerprint(c, made.reads[i].name, lookUp(c, made.reads[i].name))
	}
	switch {
	case outcome.Failure != nil:
		made.callFlags |= callFailed
		made.failure, result = outcome.Failure.Kind, failureValue(outcome.Failure)
	case c.Role == engine.RoleItems && !isList(result):
		made.callFlags |= callAgain
		result = nil
	}
	made.result = h.values.datum(&h.encoded, result)
	if len(outcome.Writes) > 0 {
		made.writes = h.values.datum(&h.encoded, value.Dict(outcome.Writes...))
	}
	if c.Answer != nil {
		made.callFlags |= callAnswered
		made.answer = h.values.datum(&h.encoded, answerValue(c.Answer))
	}
	made.set(callStops, outcome.Stop)
	made.set(callLast, c.Role == engine.RoleBody && !hasChecks(c.Step))
	if h.replay != nil && h.replay.reached[c.Step] && !made.has(callAgain) {
		made.callFlags |= callRevises
		h.past.revised = math.MaxInt
	}
	if h.log.err() != nil {
		return
	}
	h.record = h.record[:0].call(made)
	if h.add(recordCall, h.record); h.effected || made.has(callAnswered) || made.failedAs(engine.Pending) {
		_ = h.log.commit(h.past.written) // the log keeps its error
	}
	if cap(h.encoded) > h.log.store.batchSize {
		h.encoded = nil
	}
}

// isList tells a loop's items from a stream, and from what the loop will refuse.
func isList(items starlark.Value) bool {
	_, err := engine.AsItems(items)
	return err == nil
}

func hasChecks(task *engine.Step) bool {
	return len(task.Task.Guardrails) > 0 || task.Task.OutputFile != nil
}

// Sleep does not wait again after what is only replayed.
func (h *host) Sleep(at engine.Path, d time.Duration) {
	if !h.replayed && h.log.err() == nil {
		h.Host.Sleep(at, d)
	}
}

func (h *host) Within(limit time.Duration, detached bool, body func(engine.Host)) bool {
	h.timedOut = h.Host.Within(limit, detached, func(inner engine.Host) {
		below := h.below(inner)
		if detached {
			below.cutShort, below.ending = nil, &ending{cutShort: h.timedOut || h.Cancelled()}
		}
		body(below)
		h.past, h.replayed = below.past, below.replayed
	})
	return h.timedOut
}

// Emit records how a task ended, where its last call does not say so.
func (h *host) Emit(e *engine.Event) {
	switch {
	case h.replayed && (e.Kind == engine.TaskRetrying || e.Kind == engine.HookFailed):
		return // it was reported when it happened
	case e.Kind == engine.TaskEnded && (e.Status != engine.Completed || h.replayed || hasChecks(e.Path.Step)):
		h.ended(e.Path, Status(e.Status.String()), e.Failure)
	}
	e.Replayed = h.replayed && e.Kind == engine.TaskEnded && e.Status == engine.Completed
	h.Host.Emit(e)
}

func (h *host) ended(at engine.Path, status Status, failure *engine.Failure) {
	h.path = at.AppendTo(h.path[:0])
	if h.replay != nil && h.replay.hasEnded(h.path, status) {
		return
	}
	var message datum
	if h.encoded = h.encoded[:0]; failure != nil {
		message = h.values.datum(&h.encoded, failure.Text())
	}
	h.record = h.record[:0].bytes(h.path).time(now()).text(string(status)).datum(message)
	h.log.add(recordEnded, h.record)
}
