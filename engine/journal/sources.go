package journal

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/lang/value"
)

// A resumed loop reads its file again. But runs often move or overwrite a file
// that they are done with, so the items of one that was read to its end are kept.

// mostKept bounds the encoded items that are kept for one loop.
const mostKept = 8 << 20

// A source is what is recorded of a loop's file.
type source struct {
	position int
	revises  bool
	digest   string
	name     datum

	items   []byte // each encoded, after its length
	keptAt  int    // the position of the items, or 0
	outworn bool   // the file changed during the run, after the items were kept
}

// Open records the digest of a loop's file.
func (h *host) Open(at engine.Path, stream engine.Stream) (engine.Cursor, *engine.Failure) {
	path, name := at.String(), stream.Source()
	sum, err := stream.Digest()
	h.filesRead.note(h.log, name, sum)
	var earlier source
	if h.replay != nil {
		earlier = h.replay.sources[path]
	}
	same := sum != "" && earlier.digest == sum
	useKept := !same && earlier.keptAt > 0 && (err != nil || earlier.outworn) && h.replay.nameOf(earlier) == name
	if useKept && err == nil && earlier.keptAt < h.past.revised { // what wrote the file may have run again
		if !h.replay.forced {
			return nil, engine.Fail(engine.Permanent, fmt.Errorf(
				"%s has changed since this loop read it, and an earlier step has run again: resume with --force to read it as it is now", name))
		}
		useKept = false
	}
	if (same || useKept) && earlier.revises {
		h.past.join(past{revised: earlier.position})
	}
	if useKept {
		return &keptCursor{reader{data: earlier.items}, h.replay}, nil
	}
	if !same && err == nil {
		revises := earlier.position > 0 || h.replay != nil && h.replay.visits[path] != nil // the loop may have failed to open it
		if revises {
			h.past.revised = math.MaxInt
		}
		h.add(recordSource, record(nil).text(path).truth(revises).text(sum).datum(h.values.datum(new([]byte), starlark.String(name))))
	}
	cursor, failure := h.Host.Open(at, stream) // it says what is wrong, in the loop's words
	switch {
	case failure != nil || sum == "":
		return cursor, failure
	case same && earlier.keptAt > 0:
		h.filesRead.add(stream, sum, path)
		return cursor, nil
	}
	return &keepingCursor{Cursor: cursor, host: h, stream: stream, path: path, digest: sum}, nil
}

// nameOf returns "" for a name that cannot be decoded.
func (p *replay) nameOf(s source) string {
	if name, err := p.decode(s.name); err == nil {
		return value.Text(name)
	}
	return ""
}

// A keepingCursor records its items when it is closed, if it has read them all.
type keepingCursor struct {
	engine.Cursor
	host         *host
	stream       engine.Stream
	path, digest string

	items           record
	room            []byte
	ended, tooLarge bool
}

func (c *keepingCursor) Next() (starlark.Value, error) {
	item, err := c.Cursor.Next()
	if c.ended = item == nil && err == nil; item != nil && !c.tooLarge {
		c.room = c.room[:0]
		if c.items = c.items.bytes(c.host.values.encode(&c.room, item)); len(c.items) > mostKept {
			c.items, c.tooLarge = nil, true
		}
	}
	return item, err
}

func (c *keepingCursor) Close() error {
	if c.ended && !c.tooLarge {
		c.host.add(recordItems, record(nil).text(c.path).bytes(c.items))
		c.host.filesRead.add(c.stream, c.digest, c.path)
	}
	return c.Cursor.Close()
}

// A keptCursor gives what a keepingCursor recorded.
type keptCursor struct {
	rest   reader
	replay *replay
}

func (c *keptCursor) Next() (starlark.Value, error) {
	if len(c.rest.data) == 0 {
		return nil, nil
	}
	return value.Decode(c.rest.bytes(), c.replay.reveal)
}

func (*keptCursor) Close() error { return nil }

// filesRead holds, by name, the files whose items are kept and that this
// process has not seen change. It is safe for concurrent use.
type filesRead struct {
	mu    sync.Mutex
	files map[string][]fileRead
}

type fileRead struct {
	stream       engine.Stream
	digest, path string // the loop's
}

func (f *filesRead) add(stream engine.Stream, digest, path string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.files == nil {
		f.files = map[string][]fileRead{}
	}
	f.files[stream.Source()] = append(f.files[stream.Source()], fileRead{stream, digest, path})
}

// note takes in a file's digest, or "" if it has gone, and logs the loops that read it otherwise.
func (f *filesRead) note(log *logWriter, name, digest string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if reads := f.files[name]; len(reads) > 0 && reads[len(reads)-1].digest != digest {
		for _, read := range reads {
			log.add(recordOutworn, record(nil).text(read.path))
		}
		delete(f.files, name)
	}
}

// review looks at each file once more, when no strand is running.
func (f *filesRead) review(log *logWriter) {
	for _, name := range slices.Sorted(maps.Keys(f.files)) {
		digest, _ := f.files[name][0].stream.Digest()
		f.note(log, name, digest)
	}
}
