package value

import (
	"iter"
	"reflect"
	"unsafe"

	"go.starlark.net/starlark"
)

// Freeze makes everything that the roots reach read-only, and so safe to share
// between goroutines.
//
// Starlark's own Freeze recurses without marking functions, so a closure that
// refers to itself overflows the stack and kills the process; so does freezing
// any container that holds one. This walk keeps its own stack, marks what it
// has seen, and sets each container's flag directly.
func Freeze(roots ...starlark.Value) {
	var seen map[identity]bool // the values that have no flag, such as tuples and functions
	var room [16]starlark.Value
	pending := append(room[:0], roots...)
	for len(pending) > 0 {
		v := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if flag := frozenFlag(v); flag != nil {
			if *flag {
				continue
			}
			*flag = true
		} else {
			id := identify(v)
			if id.at == nil || seen[id] {
				continue
			}
			if seen == nil {
				seen = map[identity]bool{}
			}
			seen[id] = true
		}
		for part := range parts(v) {
			if hasParts(part) {
				pending = append(pending, part)
			}
		}
	}
}

// These are the offsets of the unexported frozen flag in each kind of container.
var (
	listFlag = flagOffset(reflect.TypeFor[starlark.List]())
	dictFlag = flagOffset(reflect.TypeFor[starlark.Dict]())
	setFlag  = flagOffset(reflect.TypeFor[starlark.Set]())
)

// flagOffset finds the frozen field of a container, or of its hash table.
func flagOffset(container reflect.Type) uintptr {
	if table, ok := container.FieldByName("ht"); ok && table.Type.Kind() == reflect.Struct {
		return table.Offset + flagOffset(table.Type)
	}
	flag, ok := container.FieldByName("frozen")
	if !ok || flag.Type.Kind() != reflect.Bool {
		panic("starflow: unsupported version of go.starlark.net: " + container.String() + " has no frozen flag")
	}
	return flag.Offset
}

// frozenFlag returns the flag of a list, dict or set, and nil for other values.
func frozenFlag(v starlark.Value) *bool {
	switch v := v.(type) {
	case *starlark.List:
		return (*bool)(unsafe.Add(unsafe.Pointer(v), listFlag))
	case *starlark.Dict:
		return (*bool)(unsafe.Add(unsafe.Pointer(v), dictFlag))
	case *starlark.Set:
		return (*bool)(unsafe.Add(unsafe.Pointer(v), setFlag))
	}
	return nil
}

// identity tells one container or function from another. Tuples that start at
// the same element differ in length.
type identity struct {
	at     unsafe.Pointer
	length int
}

// identify returns the zero identity for a value that holds no other values.
func identify(v starlark.Value) identity {
	switch v := v.(type) {
	case *starlark.List, *starlark.Dict, *starlark.Set, *Struct, *starlark.Function, *starlark.Builtin:
		return identity{at: reflect.ValueOf(v).UnsafePointer()}
	case starlark.Tuple:
		if len(v) > 0 {
			return identity{unsafe.Pointer(&v[0]), len(v)}
		}
	}
	return identity{}
}

// hasParts reports whether v is of a kind that holds other values.
func hasParts(v starlark.Value) bool { return identify(v).at != nil }

// isFrozen reports whether v is a list, dict or set that is frozen.
func isFrozen(v starlark.Value) bool {
	flag := frozenFlag(v)
	return flag != nil && *flag
}

// parts yields the values that v holds directly. It avoids Starlark's own
// push iterators, which would move every caller's loop body to the heap.
func parts(v starlark.Value) iter.Seq[starlark.Value] {
	return func(yield func(starlark.Value) bool) {
		switch v := v.(type) {
		case *starlark.List:
			for i := range v.Len() {
				if !yield(v.Index(i)) {
					return
				}
			}
		case starlark.Tuple:
			for _, element := range v {
				if !yield(element) {
					return
				}
			}
		case *Struct:
			for _, field := range v.fields {
				if !yield(field.Value) {
					return
				}
			}
		case *starlark.Dict:
			for _, item := range v.Items() {
				if !yield(item[0]) || !yield(item[1]) {
					return
				}
			}
		case *starlark.Set:
			for _, member := range elements(v) {
				if !yield(member) {
					return
				}
			}
		case *starlark.Builtin:
			if v.Receiver() != nil {
				yield(v.Receiver())
			}
		case *starlark.Function:
			for i := range v.NumParams() {
				if d := v.ParamDefault(i); d != nil && !yield(d) {
					return
				}
			}
			for i := range v.NumFreeVars() {
				if _, free := v.FreeVar(i); free != nil && !yield(free) {
					return
				}
			}
		}
	}
}
