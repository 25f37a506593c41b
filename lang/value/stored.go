package value

import (
	"slices"
	"unsafe"

	"go.starlark.net/starlark"
)

// An Identity tells one piece of sealed data from another without reading it.
// Data with the same identity is equal, and is kept alive by it.
type Identity struct {
	identity
	isText, isBytes bool
}

// Identify returns v's identity, if it is a container, or text of least bytes or more.
func Identify(v starlark.Value, least int) (id Identity, ok bool) {
	ofText := func(text string) identity { return identity{unsafe.Pointer(unsafe.StringData(text)), len(text)} }
	switch v := v.(type) {
	case starlark.String:
		return Identity{identity: ofText(string(v)), isText: true}, len(v) >= least
	case starlark.Bytes:
		return Identity{identity: ofText(string(v)), isBytes: true}, len(v) >= least
	}
	id.identity = identify(v)
	return id, id.at != nil
}

// DecodeMasked is [Decode] for display: it gives "***" for each secret's text.
func DecodeMasked(data []byte) (starlark.Value, error) {
	return (&decoder{data: data, masks: true}).decode()
}

// Revision grows whenever a secret is added.
func (s *Secrets) Revision() int { return len(s.known()) }

// Names lists the secrets, in the order in which they were added.
func (s *Secrets) Names() (names []string) {
	for _, form := range s.known() {
		if !slices.Contains(names, form.name) {
			names = append(names, form.name)
		}
	}
	return names
}

// Lookup returns the text that was first added under name.
func (s *Secrets) Lookup(name string) (text string, ok bool) {
	for _, form := range s.known() {
		if form.name == name {
			return form.text, true
		}
	}
	return "", false
}
