package journal

import (
	"encoding/binary"
	"math"

	"github.com/starflow-lang/starflow/engine"
)

type recordKind byte

// A record holds what its comment lists. Counts are unsigned varints, and so
// are times, in microseconds since 1970. Text is a length and that many bytes.
// A datum is an encoded value: twice its length and its bytes, or twice the
// position of a recordValue plus one. A datum of no bytes is no value.
//
// These numbers and layouts are the stored format; see [migrations].
const (
	recordStarted       recordKind = iota + 1 // time: a process took hold of the run
	recordStopped                             // time, status, output datum: it let go
	recordValue                               // 16 bytes of SHA-256, then an encoded value to the end
	recordCall                                // see [call]
	recordEnded                               // path, time, status, message datum: how a step ended
	recordHalting                             // path: its failure halted the run
	recordHalter                              // path, branch, branches begun: which halted a fork
	recordSource                              // path, whether it revises, digest text, name datum: a loop's file
	recordCleanup                             // path, whether the workflow was cut short: its cleanup began
	recordSecret                              // name
	recordForgetTask                          // path: its calls so far are void
	recordForgetCall                          // path: its last call that is no hook is void, and the hooks after it
	recordForgetHalters                       //
	recordForgetCleanup                       // path: the workflow's cleanup is due again
	recordItems                               // path, then as one text each encoded item after its length: all that a loop's file gave
	recordOutworn                             // path: the loop's file changed during the run, after its recordItems
)

type callFlags int

const (
	callFailed  callFlags = 1 << iota
	callBegun             // it is about to have an effect; a later record says how it ended
	callOnce              // its task allows no retries, and it had an effect
	callLast              // with its success, its task has completed
	callStops             // it ends the run early
	callRevises           // an earlier process had reached its step, so later calls may be out of date
	callAgain             // what it gave cannot be replayed
	callByHand
	callAnswered
)

// A call is one [engine.Call] and its outcome. Its record holds the fields in
// this order, each list after its length.
type call struct {
	path []byte
	key  callKey
	callFlags
	failure     engine.FailureKind
	began, took int64 // microseconds
	usage       engine.Usage
	reads       []read
	result      datum // the output, or with callFailed a tuple; see [failureValue]
	writes      datum // a dict of variables
	answer      datum // with callAnswered; see [answerValue]
}

// A callKey identifies a call among those at its path.
type callKey struct {
	role           engine.Role
	index, attempt int
}

// A read is a name that a call looked up, and 8 bytes that identify what it got.
type read struct {
	name        string
	fingerprint uint64
}

// A datum is an encoded value, or the position of the record that holds one.
type datum struct {
	encoded  []byte
	position int
}

func (f callFlags) has(flag callFlags) bool { return f&flag != 0 }

func (f *callFlags) set(flag callFlags, on bool) {
	if on {
		*f |= flag
	}
}

// failedAs reports whether the call ended with that kind of failure.
func (c *call) failedAs(kind engine.FailureKind) bool { return c.has(callFailed) && c.failure == kind }

// record is a record that is being written.
type record []byte

func (r record) counts(numbers ...int) record {
	for _, n := range numbers {
		r = binary.AppendUvarint(r, uint64(n))
	}
	return r
}

func (r record) time(micros int64) record { return binary.AppendUvarint(r, uint64(micros)) }
func (r record) text(s string) record     { return append(r.counts(len(s)), s...) }
func (r record) bytes(b []byte) record    { return append(r.counts(len(b)), b...) }

func (r record) truth(holds bool) record {
	if holds {
		return r.counts(1)
	}
	return r.counts(0)
}

func (r record) datum(d datum) record {
	if d.position > 0 {
		return r.counts(2*d.position + 1)
	}
	return append(r.counts(2*len(d.encoded)), d.encoded...)
}

func (r record) call(c *call) record {
	r = r.bytes(c.path).counts(int(c.key.role), c.key.index, c.key.attempt, int(c.callFlags), int(c.failure)).time(c.began).time(c.took).
		counts(c.usage.PromptTokens, c.usage.CompletionTokens, c.usage.TotalTokens, len(c.reads))
	for _, read := range c.reads {
		r = binary.LittleEndian.AppendUint64(r.text(read.name), read.fingerprint)
	}
	return r.datum(c.result).datum(c.writes).datum(c.answer)
}

// A reader reads a record. Past its end it gives zeros, and sets short.
type reader struct {
	data  []byte
	short bool
}

func (r *reader) take(size int) []byte {
	if size < 0 || size > len(r.data) {
		r.data, r.short = nil, true
		return nil
	}
	taken := r.data[:size:size]
	r.data = r.data[size:]
	return taken
}

func (r *reader) count() int { return int(r.time()) }

func (r *reader) time() int64 {
	n, size := binary.Uvarint(r.data)
	if size <= 0 {
		size = math.MaxInt
	}
	r.take(size)
	return int64(n)
}

func (r *reader) bytes() []byte { return r.take(r.count()) }
func (r *reader) truth() bool   { return r.count() != 0 }

func (r *reader) datum() datum {
	n := r.count()
	if n%2 == 1 {
		return datum{position: n / 2}
	}
	return datum{encoded: r.take(n / 2)}
}

// callHead reads what a call's record holds before its reads.
func (r *reader) callHead(c *call) {
	c.path, c.key = r.bytes(), callKey{engine.Role(r.count()), r.count(), r.count()}
	c.callFlags, c.failure, c.began, c.took = callFlags(r.count()), engine.FailureKind(r.count()), r.time(), r.time()
	c.usage = engine.Usage{PromptTokens: r.count(), CompletionTokens: r.count(), TotalTokens: r.count()}
}

// call reads a whole call, and reuses the room of c's reads.
func (r *reader) call(c *call) {
	r.callHead(c)
	c.reads = c.reads[:0]
	for n := r.count(); n > 0 && !r.short; n-- {
		if name, fingerprint := r.bytes(), r.take(8); !r.short {
			c.reads = append(c.reads, read{string(name), binary.LittleEndian.Uint64(fingerprint)})
		}
	}
	c.result, c.writes, c.answer = r.datum(), r.datum(), r.datum()
}
