package help

import (
	"strings"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/lang/script"
)

const starlarkSpec = "https://github.com/google/starlark-go/blob/master/doc/spec.md"

// universe describes those of Starlark's own functions that Starflow does not replace.
func universe() []script.Param {
	return []script.Param{
		script.Field("abs(x)", "Returns a number without its sign."),
		script.Field("all(items)", "Reports whether every item is true."),
		script.Field("any(items)", "Reports whether some item is true."),
		script.Field("bool(x)", "Reports whether x is true."),
		script.Field("bytes(x)", "Converts text, or a list of numbers, to bytes."),
		script.Field("chr(code)", "Returns the character with a Unicode number."),
		script.Field("dict(pairs, **entries)", "Returns a new dict."),
		script.Field("dir(x)", "Lists the fields and methods of x."),
		script.Field("enumerate(items, start)", "Lists `(index, item)` pairs, counting from 0 or from start."),
		script.Field("float(x)", "Converts a number or text to a float."),
		script.Field("getattr(x, name, default)", "Returns a field of x, or the default if there is one."),
		script.Field("hasattr(x, name)", "Reports whether x has a field or method."),
		script.Field("int(x, base)", "Converts a number, or text in base 10 or the given base, to an int."),
		script.Field("len(x)", "Counts the items of a collection, or the bytes of text."),
		script.Field("list(items)", "Returns a new list."),
		script.Field("max(items, key = f)", "Returns the greatest item, or the greatest of several arguments."),
		script.Field("min(items, key = f)", "Returns the least item, or the least of several arguments."),
		script.Field("ord(character)", "Returns a character's Unicode number."),
		script.Field("print(*values, sep = \" \")", "Writes a line, with secrets masked."),
		script.Field(
			"range(start, stop, step)",
			"Returns the ints from start up to, but without, stop. `range(n)` starts at 0.",
		),
		script.Field("repr(x)", "Returns x as text, with strings quoted."),
		script.Field("reversed(items)", "Lists the items, last first."),
		script.Field("set(items)", "Returns a new set."),
		script.Field("sorted(items, key = f, reverse = False)", "Lists the items in order."),
		script.Field("str(x)", "Returns x as text."),
		script.Field("tuple(items)", "Returns a tuple."),
		script.Field("type(x)", "Returns the name of x's type, such as `\"string\"`."),
		script.Field("zip(*lists)", "Lists tuples of the items at the same index."),
	}
}

func starlarkPage(builtin *starlark.Builtin) page {
	name := builtin.Name()
	if receiver := builtin.Receiver(); receiver != nil {
		return page{
			heading: []string{receiver.Type() + "." + name},
			doc:     "A method of Starlark's own. See " + starlarkSpec + "#built-in-methods",
		}
	}
	for _, f := range universe() {
		if strings.HasPrefix(f.Name, name+"(") {
			return page{heading: []string{f.Name}, doc: f.Help}
		}
	}
	return page{heading: []string{name}, doc: "A function of Starlark's own. See " + starlarkSpec}
}
