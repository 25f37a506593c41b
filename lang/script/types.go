package script

// A Type describes a kind of value that has fields or methods, for help,
// completion and the reference.
type Type struct {
	Name, Doc string
	IsDict    bool // its Fields are keys
	Fields    []Param
	Methods   []*Builtin
}

// Field describes a field of a [Type].
func Field(name, help string) Param { return Param{Name: name, Help: help} }
