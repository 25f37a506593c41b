package journal

import (
	"crypto/sha256"
	"encoding/binary"
	"sync"
	"sync/atomic"
	"time"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/lang/diag"
	"github.com/starflow-lang/starflow/lang/value"
)

// largeValue is the size from which a run stores equal values once, and encodes
// the same value once, however many steps pass it on or read it.
const largeValue = 1 << 10

// A digest is the start of the SHA-256 of an encoded value.
type digest [16]byte

func digestOf(encoded []byte) digest {
	sum := sha256.Sum256(encoded)
	return digest(sum[:])
}

// An encoder encodes the values of one run. It is safe for concurrent use. A
// value that it cannot encode ends the log.
type encoder struct {
	log     *logWriter
	secrets *value.Secrets

	secretsSeen atomic.Int64 // the revision of secrets that the log has the names of

	mu           sync.RWMutex
	stored       map[digest]int // the position of each large value
	recent       map[value.Identity]digest
	recentSize   int
	largest      int
	secretsNamed map[string]bool
}

// encode appends v to *buf, and returns those bytes.
func (e *encoder) encode(buf *[]byte, v starlark.Value) []byte {
	start := len(*buf)
	var err error
	if *buf, err = value.Encode(*buf, v, e.secrets); err != nil {
		e.log.fail(err)
	}
	return (*buf)[start:]
}

// recall returns the digest of a large value that was lately encoded, and its position if it is stored.
func (e *encoder) recall(v starlark.Value) (sum digest, position int, ok bool) {
	if id, identified := value.Identify(v, largeValue); identified {
		e.mu.RLock()
		defer e.mu.RUnlock()
		if sum, ok = e.recent[id]; ok {
			position = e.stored[sum]
		}
	}
	return sum, position, ok
}

// remember must be called with mu held. It keeps v alive, so it starts afresh now and then.
func (e *encoder) remember(v starlark.Value, sum digest, size int) {
	const leastRoom = 16 << 20
	if id, identified := value.Identify(v, largeValue); identified {
		if e.largest = max(e.largest, size); e.recentSize > max(leastRoom, 8*e.largest) {
			clear(e.recent)
			e.recentSize = 0
		}
		e.recent[id] = sum
		e.recentSize += size
	}
}

// fingerprint identifies v, which is nil for a variable that is unset. It uses
// the room at the end of *buf.
func (e *encoder) fingerprint(buf *[]byte, v starlark.Value) uint64 {
	sum, _, known := e.recall(v)
	if !known && v != nil {
		start := len(*buf)
		encoded := e.encode(buf, v)
		if sum, *buf = digestOf(encoded), (*buf)[:start]; len(encoded) >= largeValue {
			e.mu.Lock()
			defer e.mu.Unlock()
			e.remember(v, sum, len(encoded))
		}
	}
	return binary.LittleEndian.Uint64(sum[:])
}

// datum returns v, which may be nil, as a record holds it. Its bytes lie in *buf.
func (e *encoder) datum(buf *[]byte, v starlark.Value) datum {
	if v == nil {
		return datum{}
	}
	if _, position, _ := e.recall(v); position > 0 {
		return datum{position: position}
	}
	encoded := e.encode(buf, v)
	if len(encoded) < largeValue {
		return datum{encoded: encoded}
	}
	sum := digestOf(encoded)
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.remember(v, sum, len(encoded)); e.stored[sum] == 0 {
		e.stored[sum] = e.log.add(recordValue, sum[:], encoded)
	}
	return datum{position: e.stored[sum]}
}

// noteSecrets logs the name of each new secret, so that a resumed run masks it
// though the task that read it does not run again.
func (e *encoder) noteSecrets() {
	revision := int64(e.secrets.Revision())
	if e.secretsSeen.Load() == revision {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, name := range e.secrets.Names() {
		if !e.secretsNamed[name] {
			e.secretsNamed[name] = true
			e.log.add(recordSecret, record(nil).text(name))
		}
	}
	e.secretsSeen.Store(revision)
}

// revealer returns what [value.Decode] reads secrets with.
func revealer(source engine.SecretSource) func(string) (string, bool) {
	return func(name string) (string, bool) {
		text, ok := source.Known.Lookup(name)
		if !ok && source.LookupEnv != nil {
			text, ok = source.LookupEnv(name)
			source.Known.Add(name, text)
		}
		return text, ok
	}
}

// failureValue is a tuple of the message, the hint, the nanoseconds before a
// retry, and then a tuple of function, file, line and column for the failure's
// place and for each caller.
func failureValue(f *engine.Failure) starlark.Value {
	fields := starlark.Tuple{starlark.String(f.Message), starlark.String(f.Hint), starlark.MakeInt64(int64(f.RetryAfter))}
	for _, frame := range append([]diag.Frame{{Pos: f.Pos}}, f.Callers...) {
		fields = append(fields, starlark.Tuple{
			starlark.String(frame.Function), starlark.String(frame.Pos.File), starlark.MakeInt(frame.Pos.Line), starlark.MakeInt(frame.Pos.Col)})
	}
	return fields
}

func asFailure(kind engine.FailureKind, v starlark.Value) (*engine.Failure, error) {
	const before = 3 // fields before the frames
	f := &engine.Failure{Kind: kind}
	fields, _ := v.(starlark.Tuple)
	var wait int64
	if len(fields) <= before || !unpack(fields[:before], &f.Message, &f.Hint, &wait) {
		return nil, errMalformed()
	}
	frames := make([]diag.Frame, len(fields)-before)
	for i := range frames {
		if frame := &frames[i]; !unpack(fields[before+i], &frame.Function, &frame.Pos.File, &frame.Pos.Line, &frame.Pos.Col) {
			return nil, errMalformed()
		}
	}
	f.RetryAfter, f.Pos, f.Callers = time.Duration(wait), frames[0].Pos, frames[1:]
	return f, nil
}

// answerValue is a tuple of the question, whether it was approved, who, when and the comment.
func answerValue(a *engine.Answer) starlark.Value {
	return starlark.Tuple{
		starlark.String(a.Question), starlark.Bool(a.Approved), starlark.String(a.By), starlark.MakeInt64(micros(a.At)), starlark.String(a.Comment)}
}

func asAnswer(v starlark.Value) (*engine.Answer, error) {
	var a engine.Answer
	var at int64
	if !unpack(v, &a.Question, &a.Approved, &a.By, &at, &a.Comment) {
		return nil, errMalformed()
	}
	a.At = timeOf(at)
	return &a, nil
}

func unpack(v starlark.Value, targets ...any) bool {
	fields, _ := v.(starlark.Tuple)
	return starlark.UnpackPositionalArgs("", fields, nil, len(targets), targets...) == nil
}

// asEntries reads what [value.Dict] made, or nil.
func asEntries(v starlark.Value) (entries []value.Entry, err error) {
	dict, ok := v.(*starlark.Dict)
	if !ok && v != nil {
		return nil, errMalformed()
	} else if !ok {
		return nil, nil
	}
	for key, element := range dict.Entries() {
		entries = append(entries, value.Entry{Key: value.Text(key), Value: element})
	}
	return entries, nil
}

func micros(t time.Time) int64      { return t.UnixMicro() }
func timeOf(micros int64) time.Time { return time.UnixMicro(micros) }
func now() int64                    { return micros(time.Now()) }
