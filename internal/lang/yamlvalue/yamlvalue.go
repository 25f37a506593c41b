// Package yamlvalue reads YAML text as Starlark data.
//
// Scalars follow YAML 1.2, so yes, no and dates are text. So is a number with a
// leading zero, such as a postcode, which YAML's versions read differently.
package yamlvalue

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"go.starlark.net/starlark"
	"go.yaml.in/yaml/v4"
)

// Error is a fault at a place in YAML text. Line and Col count from 1.
type Error struct {
	Line, Col int
	Message   string
}

func (e *Error) Error() string {
	return fmt.Sprintf("invalid YAML at line %d, column %d: %s", e.Line, e.Col, e.Message)
}

// Kind is the shape of a [Node].
type Kind int

// The kinds of node.
const (
	Scalar Kind = iota
	List
	Map
)

// A Node is a value with its place in the text. Aliases and merge keys are
// resolved, so one node may have several parents.
type Node struct {
	Kind      Kind
	Line, Col int
	Text      string         // of a scalar, as it was written
	Comment   string         // the lines just above it, each with its #
	Remark    string         // the comment that ends a scalar without quotes, with its #
	Scalar    starlark.Value // nil unless the node is one
	Items     []*Node
	Pairs     []Pair // whose keys are distinct scalars

	weight int // see nodeWeight
	height int // how many levels of lists and maps it has
}

// Pair is one entry of a map.
type Pair struct{ Key, Value *Node }

// Value returns n as fresh, mutable data.
func (n *Node) Value() starlark.Value {
	switch n.Kind {
	case List:
		items := make([]starlark.Value, len(n.Items))
		for i, item := range n.Items {
			items[i] = item.Value()
		}
		return starlark.NewList(items)
	case Map:
		dict := starlark.NewDict(len(n.Pairs))
		for _, pair := range n.Pairs {
			_ = dict.SetKey(pair.Key.Scalar, pair.Value.Value()) // a scalar is hashable
		}
		return dict
	}
	return n.Scalar
}

// Parse reads one YAML document as fresh, mutable data. Keys keep their order
// and integers their size. Empty text is None. Its error is an [*Error].
func Parse(text string) (starlark.Value, error) {
	root, err := Read(text)
	if err != nil {
		return nil, err
	}
	return root.Value(), nil
}

// Read is [Parse] for a caller that needs the places of values.
func Read(text string) (*Node, error) {
	decoder := yaml.NewDecoder(strings.NewReader(withVersion11(text)))
	root := &Node{Line: 1, Col: 1, Scalar: starlark.None}
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return root, nil
		}
		if err != nil {
			return nil, syntaxError(err, text)
		}
		if len(document.Content) == 0 {
			continue
		}
		r := reader{anchored: map[*yaml.Node]*Node{}}
		next, err := r.read(document.Content[0], 0)
		switch {
		case err != nil:
			return nil, err
		case next.Scalar == starlark.None: // an empty document does not count
		case root.Scalar != starlark.None:
			return nil, errorAt(&document, "a second document starts here; only one is allowed")
		default:
			root = next
			root.Comment = document.HeadComment + "\n" + root.Comment
		}
	}
}

// withVersion11 respells a %YAML 1.2 directive, since the library takes only 1.1 there. The
// directive changes nothing else, because this package reads the scalars itself.
func withVersion11(text string) string {
	at := len(text) - len(strings.TrimPrefix(text, "\uFEFF"))
	for line := range strings.Lines(text[at:]) {
		words := strings.Fields(line)
		if len(words) > 1 && words[0] == "%YAML" && words[1] == "1.2" {
			return text[:at] + strings.Replace(text[at:], "1.2", "1.1", 1)
		}
		if len(words) > 0 && words[0][0] != '#' && words[0][0] != '%' {
			break // The document has begun.
		}
		at += len(line)
	}
	return text
}

func errorAt(n *yaml.Node, format string, args ...any) error {
	return &Error{n.Line, n.Column, fmt.Sprintf(format, args...)}
}

const quoteBraces = `text that starts with {{ must be in quotes`

// syntaxError places an error of the YAML library in text, and adds its likely cause.
func syntaxError(err error, text string) error {
	fault, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return &Error{1, 1, err.Error()}
	}
	at := fault.Mark
	message := fault.Message
	if fault.Stage == yaml.ReaderStage {
		before := text[:min(max(at.Index, 0), len(text))]
		at.Line = strings.Count(before, "\n") + 1
		at.Column = len([]rune(before[strings.LastIndexByte(before, '\n')+1:])) + 1
		message += "; save the file as UTF-8 text"
	} else if strings.Contains(fault.ContextMsg, "quoted scalar") || strings.Contains(fault.ContextMsg, "simple key") {
		at = fault.ContextMark
		message = message + " " + fault.ContextMsg
	}
	switch line := lineOf(text, at.Line); {
	case strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
		message += "; indent with spaces, not tabs"
	case strings.HasPrefix(line, "```"):
		message += "; remove the Markdown fence"
	case hardSpaceLine(text, at.Line) > 0:
		message += fmt.Sprintf("; line %d has a no-break space where YAML needs a plain one",
			hardSpaceLine(text, at.Line))
	case strings.Contains(line, ": {{") || strings.Contains(line, "- {{"):
		message += "; " + quoteBraces
	case strings.Contains(message, "mapping values are not allowed"):
		message += `; check the indentation, and put text that holds ": " in quotes`
	}
	return &Error{max(at.Line, 1), max(at.Column, 1), message}
}

// hardSpaceLine looks for a no-break space after a colon or before a line's first word. It
// looks in the line before the given one, and in that line itself. It returns the number
// of the line that has one, or 0.
func hardSpaceLine(text string, number int) int {
	for _, number := range []int{number - 1, number} {
		line := lineOf(text, number)
		if strings.Contains(line, ":\u00a0") || strings.HasPrefix(strings.TrimLeft(line, " -"), "\u00a0") {
			return number
		}
	}
	return 0
}

func lineOf(text string, number int) string {
	for line := range strings.Lines(text) {
		number--
		if number == 0 {
			return line
		}
	}
	return ""
}
