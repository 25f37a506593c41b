package isolate

import (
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
	Text       string
	Cause      []byte
	Classed    bool // it wraps an engine.Failure, with the next three fields
	Kind       engine.FailureKind
	RetryAfter time.Duration
	Hint       string
	Faults     []packedFault // if it is a diag.List
	OfStore    []byte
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

func sentinels() []error {
	return []error{value.ErrLimit, context.Canceled, context.DeadlineExceeded, fs.ErrNotExist, fs.ErrExist, fs.ErrPermission}
}

// packCause returns which sentinels err wraps, and the number of the host's error.
func (c *errorCodec) packCause(err error) []byte {
	var wrapped byte
	for i, sentinel := range sentinels() {
		if errors.Is(err, sentinel) {
			wrapped |= 1 << i
		}
	}
	number, _ := errors.AsType[keptError](err)
	if c.keeping != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.kept = append(c.kept, err)
		number = keptError(len(c.kept))
	}
	return binary.AppendUvarint([]byte{wrapped}, uint64(number))
}

func (c *errorCodec) unpackCause(packed []byte) error {
	if len(packed) == 0 {
		return nil
	}
	var causes []error
	for i, sentinel := range sentinels() {
		if packed[0]&(1<<i) == 0 {
			continue
		}
		if errors.Is(sentinel, context.Canceled) && c.ctx != nil {
			sentinel = cmp.Or(c.ctx.Err(), sentinel) // a child is not told why
		}
		causes = append(causes, sentinel)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch number, _ := binary.Uvarint(packed[1:]); {
	case number > 0 && c.keeping == nil:
		causes = append(causes, keptError(number))
	case number > 0 && number <= uint64(len(c.kept)):
		causes = append(causes, c.kept[number-1])
	}
	return errors.Join(causes...)
}

func (c *errorCodec) pack(err error) *packedError {
	const errorSize = 256
	if err == nil {
		return nil
	}
	p := &packedError{Text: err.Error()}
	if c.keeping != nil {
		if err := c.keeping.spend(errorSize + 2*len(p.Text)); err != nil {
			return &packedError{Text: err.Error(), Cause: new(errorCodec).packCause(err)}
		}
	} else if faults, ok := errors.AsType[diag.List](err); ok && faults.Error() == p.Text {
		return &packedError{Faults: c.packFaults(faults)}
	} else if c.store != nil {
		p.OfStore = c.store.PackError(err)
	}
	p.Cause = c.packCause(err)
	if failure, ok := errors.AsType[*engine.Failure](err); ok {
		p.Classed, p.Kind, p.RetryAfter, p.Hint = true, failure.Kind, failure.RetryAfter, failure.Hint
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
	if p.Classed {
		err.causes = append(err.causes, &engine.Failure{Kind: p.Kind, Message: p.Text, RetryAfter: p.RetryAfter, Hint: p.Hint})
	}
	if cause := c.unpackCause(p.Cause); cause != nil {
		err.causes = append(err.causes, cause)
	}
	if p.OfStore != nil {
		err.causes = append(err.causes, c.store.UnpackError(p.OfStore))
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
			Pos: p.Pos, Message: p.Message, Hint: p.Hint, Source: p.Source, Step: p.Step, Callers: p.Callers, Cause: c.unpackCause(p.Cause),
		})
	}
	return faults
}
