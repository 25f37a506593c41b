package engine

import (
	"context"
	"encoding/json"
	"errors"

	"go.starlark.net/starlark"
)

// packStream reads a stream where its source is, so that a loop can read its
// items anywhere. It stops after more than most. Its pieces are the source's
// name, the failure that ended the reading if one did, and pages of items.
func (c *Codec) packStream(ctx context.Context, stream Stream, most int) (Packed, *Failure) {
	const pageSize = 256 << 10
	cursor, err := stream.Open(ctx)
	if err != nil {
		return nil, AsFailure(err)
	}
	defer cursor.Close()
	var pages, page, ending []byte
	for range most + 1 {
		if ctx.Err() != nil {
			return nil, interrupted()
		}
		item, err := cursor.Next()
		if err != nil {
			ending, err = json.Marshal(c.packFailure(AsFailure(err)))
			must(err)
		}
		if item == nil || ending != nil {
			break
		}
		if page = appendPiece(page, c.pack(item)); len(page) > pageSize {
			pages, page = appendPiece(pages, c.PackBytes(page, 0)), page[:0]
		}
	}
	head := appendPiece(appendPiece(Packed{packedStream}, c.packText(stream.Source())), ending)
	return appendPiece(append(head, pages...), c.PackBytes(page, largestInline)), nil
}

func (c *Codec) unpackStream(parts []Packed) *storedStream {
	s := &storedStream{codec: c, source: c.unpackText(parts[0]), pages: parts[2:]}
	if len(parts[1]) > 0 {
		var ending PackedFailure
		must(json.Unmarshal(parts[1], &ending))
		s.ending = c.unpackFailure(&ending)
	}
	return s
}

// A storedStream is a stream that has been read into a store. A copy is a cursor.
type storedStream struct {
	codec  *Codec
	source string
	pages  []Packed
	items  []Packed // of the page being read
	ending *Failure
}

func (s *storedStream) String() string                       { return s.source }
func (*storedStream) Type() string                           { return "stream" }
func (*storedStream) Freeze()                                {}
func (*storedStream) Truth() starlark.Bool                   { return true }
func (*storedStream) Hash() (uint32, error)                  { return 0, errors.New("unhashable type: stream") }
func (s *storedStream) Source() string                       { return s.source }
func (*storedStream) Digest() (string, error)                { return "", nil }
func (s *storedStream) Open(context.Context) (Cursor, error) { return new(*s), nil }
func (*storedStream) Close() error                           { return nil }

func (s *storedStream) Next() (starlark.Value, error) {
	for len(s.items) == 0 && len(s.pages) > 0 {
		s.items, s.pages = pieces(s.codec.UnpackBytes(s.pages[0])), s.pages[1:]
	}
	if len(s.items) > 0 {
		item := s.items[0]
		s.items = s.items[1:]
		return s.codec.unpack(item), nil
	}
	if s.ending != nil {
		return nil, s.ending
	}
	return nil, nil
}
