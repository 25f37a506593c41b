package value

import "go.starlark.net/starlark"

// cutMark shows where a preview ends.
const cutMark = "…"

// DecodePreview is [DecodeMasked] for bytes whose end may have been cut off. It
// gives as much of the value as they hold, with "…" where they end.
func DecodePreview(data []byte) starlark.Value {
	return (&decoder{data: data, masks: true}).part(0)
}

// part reads a value. If the data ends inside it, what was read of it is marked as cut.
func (d *decoder) part(depth int) starlark.Value {
	v := d.value(depth)
	if d.err == nil {
		return v
	}
	switch v := v.(type) {
	case starlark.String:
		return v + cutMark
	case *starlark.List, starlark.Tuple, *starlark.Set, *starlark.Dict, *Struct:
		return v // Its last part has the mark.
	}
	return starlark.String(cutMark)
}
