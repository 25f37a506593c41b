package help

import (
	"strings"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/lang/script"
)

// A Summary is what help says of one thing, for a program that lays it out itself.
type Summary struct {
	// Heading is a function's signature, or a name.
	Heading string
	// Doc is in Markdown, as is the help of each entry.
	Doc string
	// Entries are the parameters, fields or members.
	Entries []script.Param
}

// Of explains a function, a module or a value.
func Of(v starlark.Value) Summary { return pageOf(v).summary() }

// OfType explains a kind of value.
func OfType(t script.Type) Summary { return typePage(t).summary() }

func (p page) summary() Summary {
	return Summary{Heading: strings.Join(p.heading, " "), Doc: p.doc, Entries: p.entries}
}
