// Package json is the json module. It keeps the order of keys, and the size of integers.
package json

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/lang/value"
)

// Module returns the json module.
func Module() *script.Module {
	data := script.Required("x", "The value.")
	const indentHelp = "Text, or a number of spaces, for each level."
	prefix := script.Optional("prefix", starlark.String(""), "Starts each line but the first.")
	tab := script.Optional("indent", starlark.String("\t"), indentHelp)
	return script.NewModule("json", "JSON, with keys in their order and integers of any size.",
		script.Func("json.encode", "Returns a value as JSON.", encode,
			data, script.Optional("indent", starlark.None, indentHelp+" Without it, the text is one compact line.")),
		script.Func("json.decode", "Returns the value that JSON text holds. A key given twice is an error.", decode,
			script.Required("x", "A string, or bytes."),
			script.Omittable("default", "What to return, instead of failing, if the text is not JSON.")),
		script.Func("json.encode_indent", "Returns a value as JSON, one element to a line.", encodeIndent,
			data, script.KeywordOnly(), prefix, tab),
		script.Func("json.indent", "Lays out JSON text, one element to a line.", reindent,
			script.Required("text", "JSON text."), script.KeywordOnly(), prefix, tab),
	)
}

func encode(t *script.Thread, args *script.Args) (starlark.Value, error) {
	text := compact(t, args)
	if args.Has("indent") {
		return layOut(t, args, text, "")
	}
	return starlark.String(text), nil
}

func encodeIndent(t *script.Thread, args *script.Args) (starlark.Value, error) {
	return layOut(t, args, compact(t, args), args.String("prefix"))
}

func reindent(t *script.Thread, args *script.Args) (starlark.Value, error) {
	return layOut(t, args, []byte(args.String("text")), args.String("prefix"))
}

// compact returns the argument x as compact JSON, or records an error in args.
func compact(t *script.Thread, args *script.Args) (text []byte) {
	limit := t.Instance().Limits().ValueSize
	err := value.CheckExtent(args.Value("x"), limit)
	if err == nil {
		text, err = value.AppendJSON(nil, args.Value("x"))
	}
	args.Reject("x", cmp.Or(err, value.CheckSize(len(text), limit)))
	return text
}

// layOut indents JSON text as the call's indent argument asks.
func layOut(t *script.Thread, args *script.Args, text []byte, prefix string) (starlark.Value, error) {
	const widest = 100
	indent, isText := starlark.AsString(args.Value("indent"))
	if !isText {
		indent = strings.Repeat(" ", min(max(args.Int("indent", 0), 0), widest))
	}
	if err := args.Err(); err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err := value.CheckSize(laidOutSize(text, len(prefix), len(indent)), t.Instance().Limits().ValueSize)
	if err == nil {
		err = json.Indent(&out, text, prefix, indent)
	}
	if err != nil {
		args.Errorf("%w", err)
	}
	return starlark.String(out.String()), nil
}

// laidOutSize bounds the size of text once it is indented, which grows with its depth.
func laidOutSize(text []byte, prefix, indent int) int {
	size := len(text)
	depth := 0
	inString := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			inString = !inString
		case inString:
		case c == '[' || c == '{':
			depth++
			size += 2 * (1 + prefix + depth*indent)
		case c == ']' || c == '}':
			depth--
		case c == ',':
			size += 2 + prefix + depth*indent
		}
	}
	return size
}

func decode(t *script.Thread, args *script.Args) (starlark.Value, error) {
	v, err := value.ParseJSON(args.Bytes("x"))
	if err != nil && args.Has("default") {
		return args.Value("default"), nil
	}
	if err == nil {
		err = value.CheckExtent(v, t.Instance().Limits().ValueSize)
	}
	if err != nil {
		return nil, fmt.Errorf("json.decode: %w", err)
	}
	return v, nil
}
