package journal

import (
	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/engine"
)

// A resumed loop reads its file again. But runs often move or overwrite a file
// that they are done with, and people edit one midway, so its items are kept too.

// mostKept bounds the encoded items that are kept for one loop.
const mostKept = 8 << 20

// A source is what is recorded of a loop's file.
type source struct {
	position int
	digest   string // "" if it is no plain file
	name     datum

	isKept  bool
	items   []byte // each encoded, after its length
	outworn bool   // format 1 noted that the run changed the file, but not to what
}

// Open gives a loop its items, from its file or from the record.
func (h *host) Open(path engine.Path, stream engine.Stream) (engine.Cursor, *engine.Failure) {
	at := h.placeOf(path)
	name := stream.Source()
	digest, err := stream.Digest()
	file, rewritten := h.files.open(name, digest)
	var earlier *source
	if h.replay != nil {
		if v := h.touch(at); v != nil && v.source != nil && h.replay.text(v.source.name, v.source.position) == name {
			earlier = v.source
		}
	}
	same := earlier != nil && digest != "" && earlier.digest == digest
	if !same && earlier != nil && h.prefersCopy(earlier, name, rewritten, err) {
		return &watchedCursor{&keptCursor{reader{data: earlier.items}, h.replay, earlier.position}, h.files, file}, nil
	}
	if !same && err == nil {
		h.encoded = h.encoded[:0]
		h.add(recordSource, h.recordAt(at).text(digest).datum(h.values.datum(&h.encoded, starlark.String(name))))
	}
	cursor, failure := h.Host.Open(path, stream) // It says what is wrong, in the loop's words.
	if failure != nil {
		h.files.close(file)
		return nil, failure
	}
	if !same && digest != "" {
		cursor = h.keepItems(at, cursor)
	}
	return &watchedCursor{cursor, h.files, file}, nil
}

// prefersCopy reports whether a loop gets its recorded items, though its file is not as it was.
func (h *host) prefersCopy(earlier *source, name string, rewritten bool, unreadable error) bool {
	if !earlier.isKept {
		return false
	}
	if unreadable != nil || h.isCancelling() {
		return true
	}
	// A task before the loop that has run again may have written the file anew.
	writtenAnew := rewritten && h.past.effect.position > earlier.position
	return (h.replay.useCopy[name] || earlier.outworn) && !writtenAnew
}

// keepItems reads ahead, and records the items if the file ends within the limit.
// It returns a cursor that gives them all.
func (h *host) keepItems(loop place, rest engine.Cursor) engine.Cursor {
	ahead := &engine.AheadCursor{Cursor: rest}
	var items record
	for len(items) <= mostKept {
		item := ahead.ReadAhead()
		if item == nil {
			break
		}
		h.encoded = h.encoded[:0]
		items = items.bytes(h.values.encode(&h.encoded, item))
	}
	if ahead.IsWhole() {
		h.past.written = h.log.add(recordItems, h.recordAt(loop).count(len(items)), items)
	}
	return ahead
}

// A keptCursor gives the items that keepItems recorded.
type keptCursor struct {
	rest     reader
	replay   *replay
	position int
}

func (c *keptCursor) Next() (starlark.Value, error) {
	if len(c.rest.data) == 0 {
		return nil, nil
	}
	return c.replay.decode(datum{encoded: c.rest.bytes()}, c.position)
}

func (*keptCursor) Close() error { return nil }

// A watchedCursor tells the watch when its loop is done with the file.
type watchedCursor struct {
	engine.Cursor
	watch *watch
	file  *watchedFile
}

func (c *watchedCursor) Close() error {
	c.watch.close(c.file)
	return c.Cursor.Close()
}
