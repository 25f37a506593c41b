// Package yaml is the yaml module.
package yaml

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"strings"

	"go.starlark.net/starlark"
	"go.yaml.in/yaml/v4"

	"github.com/starflow-lang/starflow/internal/lang/yamlvalue"
	"github.com/starflow-lang/starflow/lang/script"
	"github.com/starflow-lang/starflow/lang/value"
)

// Module returns the yaml module.
func Module() *script.Module {
	return script.NewModule("yaml", "YAML 1.2, with keys in their order and integers of any size.",
		script.Func("yaml.decode",
			"Returns the value of one YAML document. `yes`, `no`, dates and numbers with a leading zero stay text.",
			decode,
			script.Required("text", "A string, or bytes.")),
		script.Func("yaml.encode",
			"Returns a value as YAML, quoting text that any YAML version could take for something else.", encode,
			script.Required("x", "The value.")),
	)
}

func decode(t *script.Thread, args *script.Args) (starlark.Value, error) {
	v, err := yamlvalue.Parse(args.Bytes("text"))
	if err == nil {
		err = value.CheckExtent(v, t.Instance().Limits().ValueSize)
	}
	if err != nil {
		return nil, fmt.Errorf("yaml.decode: %w", err)
	}
	return v, nil
}

func encode(t *script.Thread, args *script.Args) (starlark.Value, error) {
	out := &boundedBuffer{limit: t.Instance().Limits().ValueSize}
	args.Reject("x", value.CheckExtent(args.Value("x"), out.limit))
	if args.Err() != nil {
		return nil, args.Err()
	}
	root, err := nodeOf(args.Value("x"), 0)
	if err == nil {
		encoder := yaml.NewEncoder(out)
		encoder.SetIndent(2)
		if err = encoder.Encode(root); err == nil {
			err = encoder.Close()
		}
	}
	args.Reject("x", cmp.Or(out.err, err))
	return starlark.String(out.text.String()), nil
}

// A boundedBuffer refuses to grow past limit. It keeps that error, since the YAML library
// does not pass it on whole.
type boundedBuffer struct {
	text  bytes.Buffer
	limit int
	err   error
}

func (b *boundedBuffer) Write(p []byte) (int, error) {
	b.err = value.CheckSize(b.text.Len()+len(p), b.limit)
	if b.err != nil {
		return 0, b.err
	}
	return b.text.Write(p)
}

// nodeOf converts v to the tree that the YAML library writes.
func nodeOf(v starlark.Value, depth int) (*yaml.Node, error) {
	if depth > value.MaxDepth {
		return nil, fmt.Errorf("the value nests deeper than %d levels", value.MaxDepth)
	}
	node := &yaml.Node{Kind: yaml.MappingNode}
	var parts []starlark.Value
	switch v := v.(type) {
	case *value.Struct:
		return nodeOf(value.Dict(v.Fields()...), depth)
	case starlark.IterableMapping:
		for _, item := range v.Items() {
			parts = append(parts, item...)
		}
	case starlark.Sequence:
		node.Kind = yaml.SequenceNode
		for element := range starlark.Elements(v) {
			parts = append(parts, element)
		}
	default:
		return scalarOf(v)
	}
	for _, part := range parts {
		child, err := nodeOf(part, depth+1)
		if err != nil {
			return nil, err
		}
		node.Content = append(node.Content, child)
	}
	return node, nil
}

// scalarOf spells v as JSON does, unless YAML has a way of its own.
func scalarOf(v starlark.Value) (*yaml.Node, error) {
	node := &yaml.Node{Kind: yaml.ScalarNode}
	switch v := v.(type) {
	case starlark.String:
		node.Value = strings.ToValidUTF8(string(v), "\uFFFD")
		if needsQuotes(node.Value) {
			node.Style = yaml.DoubleQuotedStyle
		}
		node.Tag = "!!str"
	case starlark.Float:
		node.Value = floatText(v)
	default:
		text, err := value.AppendJSON(nil, v)
		if err != nil {
			return nil, fmt.Errorf("YAML cannot hold a %s", v.Type())
		}
		node.Value = strings.Trim(string(text), `"`)
		if text[0] == '"' {
			node.Style = yaml.DoubleQuotedStyle
		}
	}
	return node, nil
}

func floatText(f starlark.Float) string {
	text := value.Text(f)
	switch {
	case math.IsNaN(float64(f)):
		return ".nan"
	case math.IsInf(float64(f), 1):
		return ".inf"
	case math.IsInf(float64(f), -1):
		return "-.inf"
	case !strings.Contains(text, "."):
		return strings.Replace(text, "e", ".0e", 1) // YAML 1.1 needs the point
	}
	return text
}

// needsQuotes reports whether YAML 1.1 would read text as a bool, a number or a date, or a
// block would lose its leading blanks.
func needsQuotes(text string) bool {
	switch strings.ToLower(text) {
	case "y", "n", "yes", "no", "on", "off", "<<", "=":
		return true
	}
	return strings.IndexAny(text, "0123456789+-. \t\n") == 0
}
