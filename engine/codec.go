package engine

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"unsafe"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/lang/value"
)

// A Storage is a place that every process of a cluster reaches. Names are paths
// with slashes. It is safe for concurrent use.
type Storage interface {
	// Create stores data under a new name, all at once and durably. If the name
	// is taken, it changes nothing, and its error wraps [fs.ErrExist].
	Create(name string, data []byte) error
	// Read returns what Create stored, or an error that wraps [fs.ErrNotExist].
	Read(name string) ([]byte, error)
}

// Packed is a value, or other bytes, in a form that is small enough to send:
// either itself, or a reference into a [Storage]. Nil stands for no value.
type Packed []byte

// The first byte of a Packed. These numbers are stored, so new ones go last.
const (
	packedBytes     byte = iota // the bytes
	packedReference             // the SHA-256 of another Packed
	packedData                  // what value.Encode wrote
	packedOutputs               // pieces: a separator, a limit, then each output
	packedStream                // pieces: see Codec.packStream
)

const largestInline = 4 << 10

// A Codec packs one run's values for other processes, and unpacks theirs. It is
// safe for concurrent use.
//
// The walker cannot go on without a value, and must not take a fault of the store
// for a step's failure. So a Codec's methods panic with a [CodecError].
type Codec struct {
	// Storage may be nil, and then nothing is packed as a reference.
	Storage Storage
	// Folder is where the run's references point, within Storage.
	Folder string
	// Secrets are packed as their names, and LookupEnv gives their text back.
	Secrets   *value.Secrets
	LookupEnv func(name string) (string, bool)
	// Masked packs and unpacks the mask in place of a secret, for a reader who may not know it.
	Masked bool
	// CacheSize, unless it is zero, bounds the bytes of stored values that are kept for reuse.
	CacheSize int
	// Spend, unless it is nil, is told the memory that each value takes, packed or
	// unpacked, and can refuse it. Values that are unpacked must then name no secret.
	Spend func(bytes int) error
	// PackCause and UnpackCause, unless they are nil, carry the causes of failures.
	PackCause   func(error) []byte
	UnpackCause func([]byte) error

	mu     sync.Mutex
	packed map[any]Packed            // large values
	values map[string]starlark.Value // by reference; nil if only known to be stored
	cached int                       // bytes
}

// A CodecError says why something could not be stored or read back.
type CodecError struct{ Err error }

func (e CodecError) Error() string { return e.Err.Error() }
func (e CodecError) Unwrap() error { return e.Err }

// CatchCodecError, when deferred, stores a [Codec]'s panic in *err.
func CatchCodecError(err *error) {
	switch p := recover().(type) {
	case nil:
	case CodecError:
		*err = p
	default:
		panic(p)
	}
}

func must(err error) {
	if err != nil {
		panic(CodecError{err})
	}
}

// addressOf returns what tells v from any other value without reading it, or nil.
func addressOf(v starlark.Value) any {
	if d, ok := v.(*deferred); ok {
		return d
	}
	if id, ok := value.Identify(v, largestInline); ok {
		return id
	}
	return nil
}

// remember notes that reference, which stands for size bytes, is stored, and
// that it holds v, unless v is nil.
func (c *Codec) remember(reference Packed, v starlark.Value, size int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.values == nil || c.CacheSize > 0 && c.cached > c.CacheSize {
		c.packed, c.values, c.cached = map[any]Packed{}, map[string]starlark.Value{}, 0
	}
	c.cached += size
	c.values[string(reference)] = v
	if at := addressOf(v); at != nil {
		c.packed[at] = reference
	}
}

func (c *Codec) recall(reference Packed) (v starlark.Value, stored bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	v, stored = c.values[string(reference)]
	return v, stored
}

func (c *Codec) name(reference Packed) string {
	return c.Folder + "/" + hex.EncodeToString(reference[1:])
}

func (c *Codec) spend(bytes int) {
	if c.Spend != nil {
		must(c.Spend(bytes))
	}
}

// store returns a reference to p.
func (c *Codec) store(p Packed) Packed {
	digest := sha256.Sum256(p)
	reference := append(Packed{packedReference}, digest[:]...)
	if _, stored := c.recall(reference); !stored {
		if err := c.Storage.Create(c.name(reference), p); !errors.Is(err, fs.ErrExist) {
			must(err)
		}
		c.remember(reference, nil, 4*len(reference))
	}
	return reference
}

// load returns what p refers to, or else p.
func (c *Codec) load(p Packed) Packed {
	if p[0] != packedReference {
		return p
	}
	data, err := c.Storage.Read(c.name(p))
	must(err)
	if digest := sha256.Sum256(data); string(digest[:]) != string(p[1:]) {
		must(fmt.Errorf("%s in the shared storage: %w", c.name(p), value.ErrDamaged))
	}
	return data
}

// PackBytes stores data if it is longer than most.
func (c *Codec) PackBytes(data []byte, most int) Packed {
	p := append(Packed{packedBytes}, data...)
	if len(data) > most && c.Storage != nil {
		return c.store(p)
	}
	return p
}

// UnpackBytes returns what PackBytes was given.
func (c *Codec) UnpackBytes(p Packed) []byte { return c.load(p)[1:] }

// pack packs v, which may be nil or deferred.
func (c *Codec) pack(v starlark.Value) Packed {
	if v == nil {
		return nil
	}
	c.mu.Lock()
	p := c.packed[addressOf(v)]
	c.mu.Unlock()
	if p != nil {
		return p
	}
	if d, ok := v.(*deferred); ok {
		p = appendPiece(appendPiece(Packed{packedOutputs}, []byte(d.separator)), binary.AppendUvarint(nil, uint64(d.limit)))
		for _, output := range d.outputs {
			p = appendPiece(p, c.pack(output))
		}
	} else {
		shown := v
		if c.Masked {
			shown = c.Secrets.MaskValue(v)
		}
		var err error
		p, err = value.Encode(Packed{packedData}, shown, c.Secrets)
		must(err)
		c.spend(len(p))
	}
	if len(p) <= largestInline || c.Storage == nil {
		return p
	}
	reference := c.store(p)
	c.remember(reference, v, len(p))
	return reference
}

func (c *Codec) unpack(p Packed) (v starlark.Value) {
	if len(p) == 0 {
		return nil
	}
	if p[0] == packedReference {
		if v, _ = c.recall(p); v == nil {
			whole := c.load(p)
			v = c.unpack(whole)
			c.remember(p, v, len(whole))
		}
		return v
	}
	switch p[0] {
	case packedOutputs:
		c.spend(int(unsafe.Sizeof(deferred{})))
		parts := pieces(p[1:])
		limit, _ := binary.Uvarint(parts[1])
		d := &deferred{separator: string(parts[0]), limit: int(limit), outputs: make([]starlark.Value, len(parts)-2)}
		for i := range d.outputs {
			d.outputs[i] = c.unpack(parts[i+2])
		}
		return d
	case packedStream:
		return c.unpackStream(pieces(p[1:]))
	}
	var err error
	switch {
	case c.Spend != nil:
		v, err = value.DecodeWithin(p[1:], c.Spend)
		must(err)
		value.Freeze(v)
	case c.Masked:
		v, err = value.DecodeMasked(p[1:])
	default:
		v, err = value.Decode(p[1:], c.reveal)
	}
	must(err)
	return v
}

func (c *Codec) reveal(name string) (text string, ok bool) {
	if c.LookupEnv != nil {
		text, ok = c.LookupEnv(name)
		c.Secrets.Add(name, text)
	}
	return text, ok
}

func (c *Codec) packText(text string) Packed {
	if text == "" {
		return nil
	}
	return c.pack(starlark.String(text))
}

func (c *Codec) unpackText(p Packed) string {
	text, _ := c.unpack(p).(starlark.String)
	return string(text)
}

// PackEntries packs variables.
func (c *Codec) PackEntries(entries []value.Entry) Packed {
	if len(entries) == 0 {
		return nil
	}
	var data []byte
	for _, entry := range entries {
		data = appendPiece(appendPiece(data, c.packText(entry.Key)), c.pack(entry.Value))
	}
	return c.PackBytes(data, largestInline)
}

// UnpackEntries returns what PackEntries was given.
func (c *Codec) UnpackEntries(p Packed) (entries []value.Entry) {
	c.eachEntry(p, func(name string, v Packed) { entries = append(entries, value.Entry{Key: name, Value: c.unpack(v)}) })
	return entries
}

func (c *Codec) eachEntry(p Packed, f func(name string, v Packed)) {
	if len(p) == 0 {
		return
	}
	for parts := pieces(c.UnpackBytes(p)); len(parts) > 0; parts = parts[2:] {
		f(c.unpackText(parts[0]), parts[1])
	}
}

func appendPiece(data, piece []byte) []byte {
	return append(binary.AppendUvarint(data, uint64(len(piece))), piece...)
}

func pieces(data []byte) (parts []Packed) {
	for len(data) > 0 {
		size, at := binary.Uvarint(data)
		if at <= 0 || size > uint64(len(data)-at) {
			must(value.ErrDamaged)
		}
		parts, data = append(parts, data[at:at+int(size)]), data[at+int(size):]
	}
	return parts
}
