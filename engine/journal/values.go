package journal

import (
	"crypto/sha256"
	"encoding/binary"
	"strings"
	"sync"
	"sync/atomic"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/lang/value"
)

// largeValue is the size from which a run stores equal values once, and encodes
// the same value once, however many steps pass it on or read it.
const largeValue = 1 << 10

// A valueDigest is the start of the SHA-256 of an encoded value.
type valueDigest [16]byte

// shortDigest is how a read and an item are known.
func shortDigest(encoded []byte) uint64 {
	sum := sha256.Sum256(encoded)
	return binary.LittleEndian.Uint64(sum[:])
}

// digestValue returns the short digest of v, encoded without the text of the
// secrets, which may be nil. It returns 0 for nil, which is a variable that is unset.
func digestValue(v starlark.Value, secrets *value.Secrets) uint64 {
	if v == nil {
		return 0
	}
	encoded, _ := value.Encode(nil, v, secrets) // The walker has only sealed values.
	return shortDigest(encoded)
}

// An encoder encodes the values of one run. It is safe for concurrent use. A
// value that it cannot encode ends the log.
type encoder struct {
	log     *logWriter
	runID   string
	secrets *value.Secrets

	secretsSeen atomic.Int64 // the revision of secrets that the log knows

	mu           sync.RWMutex
	stored       map[valueDigest]int // the position of each large value
	recent       map[value.Identity]largeNote
	recentSize   int
	largest      int
	secretsNoted map[string]bool
}

// A largeNote is what is known of a large value that was lately encoded. What is not known is 0.
type largeNote struct {
	digest   uint64
	position int
}

func newEncoder(log *logWriter, runID string, secrets *value.Secrets, stored map[valueDigest]int) *encoder {
	return &encoder{
		log:          log,
		runID:        runID,
		secrets:      secrets,
		stored:       stored,
		recent:       map[value.Identity]largeNote{},
		secretsNoted: map[string]bool{},
	}
}

// encode appends v to *buf without the text of any secret, and returns those bytes.
func (e *encoder) encode(buf *[]byte, v starlark.Value) []byte {
	encoded := e.encodeWithout(e.secrets, buf, v)
	e.noteSecrets()
	return encoded
}

func (e *encoder) encodeWithout(secrets *value.Secrets, buf *[]byte, v starlark.Value) []byte {
	start := len(*buf)
	var err error
	*buf, err = value.Encode(*buf, v, secrets)
	if err != nil {
		e.log.fail(err)
	}
	return (*buf)[start:]
}

func (e *encoder) recall(v starlark.Value) largeNote {
	id, identified := value.Identify(v, largeValue)
	if !identified {
		return largeNote{}
	}
	e.mu.RLock()
	defer e.mu.RUnlock()
	return e.recent[id]
}

// remember must be called with mu held. It keeps v alive, so it starts afresh now and then.
func (e *encoder) remember(v starlark.Value, size int, note largeNote) {
	const leastRoom = 16 << 20
	id, identified := value.Identify(v, largeValue)
	if !identified {
		return
	}
	e.largest = max(e.largest, size)
	if e.recentSize > max(leastRoom, 8*e.largest) {
		clear(e.recent)
		e.recentSize = 0
	}
	e.recent[id] = note
	e.recentSize += size
}

// digest is [digestValue] of the whole of v, whichever secrets are known by now.
// It uses the room at the end of *buf.
func (e *encoder) digest(buf *[]byte, v starlark.Value) uint64 {
	note := e.recall(v)
	if v == nil || note.digest != 0 {
		return note.digest
	}
	start := len(*buf)
	encoded := e.encodeWithout(nil, buf, v)
	note.digest = shortDigest(encoded)
	*buf = (*buf)[:start]
	if len(encoded) >= largeValue {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.remember(v, len(encoded), note)
	}
	return note.digest
}

// datum returns v, which may be nil, as a record holds it. Its bytes lie in *buf.
func (e *encoder) datum(buf *[]byte, v starlark.Value) datum { return e.sharedFrom(largeValue, buf, v) }

// sharedFrom is datum for a value that is stored once if it takes at least so many bytes.
func (e *encoder) sharedFrom(least int, buf *[]byte, v starlark.Value) datum {
	if v == nil {
		e.noteSecrets()
		return datum{}
	}
	note := e.recall(v)
	if note.position > 0 {
		return datum{position: note.position}
	}
	encoded := e.encode(buf, v)
	if len(encoded) < least {
		return datum{encoded: encoded}
	}
	whole := sha256.Sum256(encoded)
	sum := valueDigest(whole[:])
	if e.secrets.Revision() == 0 {
		note.digest = binary.LittleEndian.Uint64(sum[:])
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.stored[sum] == 0 {
		e.stored[sum] = e.log.add(recordValue, sum[:], encoded)
	}
	note.position = e.stored[sum]
	e.remember(v, len(encoded), note)
	return datum{position: note.position}
}

// noteSecrets logs each secret that is new. A resume can then mask it though the
// task that read it does not run again, and can tell whether it has changed.
func (e *encoder) noteSecrets() {
	revision := int64(e.secrets.Revision())
	if e.secretsSeen.Load() == revision {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, name := range e.secrets.Names() {
		if !e.secretsNoted[name] {
			e.secretsNoted[name] = true
			text, _ := e.secrets.Lookup(name)
			e.log.add(recordSecret, record(nil).text(name).digest(digestSecret(e.runID, text)))
		}
	}
	e.secretsSeen.Store(revision)
}

// encodedName starts the name of a read that is stored as an encoded value, because it shows a secret.
const encodedName = "\x01"

// storedName returns the name of a read as the log holds it.
func (e *encoder) storedName(name string) string {
	if e.secrets.Mask(name) == name {
		return name
	}
	return encodedName + string(e.encode(new([]byte), starlark.String(name)))
}

// readName returns the name that [encoder.storedName] was given.
func (p *replay) readName(stored string, position int) string {
	if encoded, isEncoded := strings.CutPrefix(stored, encodedName); isEncoded {
		return p.text(datum{encoded: []byte(encoded)}, position)
	}
	return stored
}
