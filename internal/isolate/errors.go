package isolate

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io/fs"
	"sync"
	"time"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/lang/diag"
	"github.com/starflow-lang/starflow/lang/value"
	"github.com/starflow-lang/starflow/stdlib/effect"
)

// An errorCodec carries errors between the processes, so that [errors.Is] and
// [errors.As] see through them. An error of the host's stays in the parent, and
// travels as a number, which the child hands back as the cause of a failure.
type errorCodec struct {
	ctx     context.Context    // the job's; nil in the child
	keeping *lease             // nil in the child
	store   engine.SharedStore // the job's, or nil

	mu   sync.Mutex
	kept []error
}

type packedError struct {
	Text   string
	Cause  []byte
	Class  failureClass
	Faults []packedFault // if it is a diag.List
}

// A failureClass is what matters of the [engine.Failure] that an error wraps, if it wraps one.
type failureClass struct {
	Wrapped    bool
	Kind       engine.FailureKind
	RetryAfter time.Duration
	Hint       string
}

type packedFault struct {
	Pos                         diag.Pos
	Message, Hint, Source, Step string
	Callers                     []diag.Frame
	Cause                       []byte
}

// A distantError is one that was made in the other process.
type distantError struct {
	text   string
	causes []error
}

func (e *distantError) Error() string   { return e.text }
func (e *distantError) Unwrap() []error { return e.causes }

// A keptError is the child's name for an error of the host's.
type keptError uint64

func (keptError) Error() string { return "an error of the host's" }

// sentinels are the errors that keep their identity when they cross. A store adds its own.
func sentinels() []error {
	return []error{
		value.ErrLimit, engine.ErrTimedOut, context.Canceled, context.DeadlineExceeded,
		fs.ErrNotExist, fs.ErrExist, fs.ErrPermission, effect.ErrNotGranted,
	}
}

// packCause returns all that [errors.Is] and [errors.As] should find in err on
// the other side: a bit for each sentinel, the number of the host's error, and
// what is the store's own. Every error crosses through it, whether it refuses a
// run or is the cause of a failure.
func (c *errorCodec) packCause(err error) []byte {
	var wrapped uint64
	for i, sentinel := range sentinels() {
		if errors.Is(err, sentinel) {
			wrapped |= 1 << i
		}
	}
	number, _ := errors.AsType[keptError](err)
	var ofStore []byte
	if c.inParent() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.kept = append(c.kept, err)
		number = keptError(len(c.kept))
	} else if c.store != nil && err != nil {
		ofStore = c.store.PackError(err)
	}
	packed := binary.AppendUvarint(nil, wrapped)
	packed = binary.AppendUvarint(packed, uint64(number))
	return append(packed, ofStore...)
}

func (c *errorCodec) unpackCause(packed []byte) error {
	if len(packed) == 0 {
		return nil
	}
	rest := bytes.NewBuffer(packed)
	wrapped, _ := binary.ReadUvarint(rest) // The other side is this same executable.
	number, _ := binary.ReadUvarint(rest)

	var causes []error
	for i, sentinel := range sentinels() {
		if wrapped&(1<<i) == 0 {
			continue
		}
		if errors.Is(sentinel, context.Canceled) && c.inParent() {
			sentinel = cmp.Or(c.ctx.Err(), sentinel) // A child is not told why it was cancelled.
		}
		causes = append(causes, sentinel)
	}
	if rest.Len() > 0 {
		causes = append(causes, c.store.UnpackError(rest.Bytes()))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case number > 0 && !c.inParent():
		causes = append(causes, keptError(number))
	case number > 0 && number <= uint64(len(c.kept)):
		causes = append(causes, c.kept[number-1])
	}
	return errors.Join(causes...)
}

func (c *errorCodec) inParent() bool { return c.keeping != nil }

func (c *errorCodec) pack(err error) *packedError {
	const errorSize = 256
	if err == nil {
		return nil
	}
	p := &packedError{Text: err.Error()}
	if c.inParent() {
		if err := c.keeping.spend(errorSize + 2*len(p.Text)); err != nil {
			return &packedError{Text: err.Error(), Cause: new(errorCodec).packCause(err)}
		}
	} else if faults, ok := errors.AsType[diag.List](err); ok && faults.Error() == p.Text {
		return &packedError{Faults: c.packFaults(faults)}
	}
	p.Cause = c.packCause(err)
	if failure, ok := errors.AsType[*engine.Failure](err); ok {
		p.Class = failureClass{Wrapped: true, Kind: failure.Kind, RetryAfter: failure.RetryAfter, Hint: failure.Hint}
	}
	return p
}

func (c *errorCodec) unpack(p *packedError) error {
	if p == nil {
		return nil
	}
	if p.Faults != nil {
		return c.unpackFaults(p.Faults)
	}
	err := &distantError{text: p.Text}
	if p.Class.Wrapped {
		failure := &engine.Failure{Kind: p.Class.Kind, Message: p.Text, RetryAfter: p.Class.RetryAfter, Hint: p.Class.Hint}
		err.causes = append(err.causes, failure)
	}
	if cause := c.unpackCause(p.Cause); cause != nil {
		err.causes = append(err.causes, cause)
	}
	return err
}

func (c *errorCodec) packFaults(faults diag.List) (packed []packedFault) {
	for _, f := range faults {
		packed = append(packed, packedFault{f.Pos, f.Message, f.Hint, f.Source, f.Step, f.Callers, c.packCause(f.Cause)})
	}
	return packed
}

func (c *errorCodec) unpackFaults(packed []packedFault) (faults diag.List) {
	for _, p := range packed {
		faults = append(faults, &diag.Error{
			Pos: p.Pos, Message: p.Message, Hint: p.Hint, Source: p.Source,
			Step: p.Step, Callers: p.Callers, Cause: c.unpackCause(p.Cause),
		})
	}
	return faults
}
