package yamlvalue

import (
	"encoding/base64"
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"go.starlark.net/starlark"
	"go.yaml.in/yaml/v4"

	"github.com/starflow-lang/starflow/lang/value"
)

// A few aliases can stand for a vast value, so the weight of what they repeat is
// bounded. A value weighs the length of its text plus nodeWeight.
const (
	nodeWeight  = 64
	maxRepeated = 64 << 20
)

// A reader turns the YAML library's nodes into Nodes.
type reader struct {
	anchored map[*yaml.Node]*Node // the nodes with an anchor that have been read to their end
	repeated int                  // the weight of all that aliases have repeated
}

func (r *reader) read(source *yaml.Node, depth int) (n *Node, err error) {
	if source.Kind == yaml.AliasNode {
		return r.readAlias(source, depth)
	}
	n = &Node{
		Line:    source.Line,
		Col:     source.Column,
		Text:    source.Value,
		Comment: source.HeadComment,
		weight:  nodeWeight + len(source.Value),
	}
	if source.Kind == yaml.ScalarNode {
		n.Scalar, err = scalar(source)
		if source.Style == 0 {
			n.Remark = source.LineComment
		}
	} else {
		err = r.readContainer(n, source, depth+1)
	}
	if source.Anchor != "" {
		r.anchored[source] = n
	}
	return n, err
}

func (r *reader) readAlias(alias *yaml.Node, depth int) (*Node, error) {
	n := r.anchored[alias.Alias]
	if n == nil {
		return nil, errorAt(alias, "the alias *%s lies inside what it names", alias.Value)
	}
	r.repeated += n.weight
	if r.repeated > maxRepeated {
		return nil, errorAt(alias, "aliases may repeat %d values or %d MiB in all",
			maxRepeated/nodeWeight, maxRepeated>>20)
	}
	return n, checkDepth(alias, depth+n.height)
}

func checkDepth(at *yaml.Node, depth int) error {
	if depth > value.MaxDepth {
		return errorAt(at, "the value nests deeper than %d levels", value.MaxDepth)
	}
	return nil
}

func (r *reader) readContainer(n *Node, source *yaml.Node, depth int) error {
	if err := checkDepth(source, depth); err != nil {
		return err
	}
	if source.Style&yaml.TaggedStyle != 0 && source.Tag != "!!map" && source.Tag != "!!seq" {
		return errorAt(source, "unknown tag %s", source.Tag)
	}
	parts := make([]*Node, len(source.Content))
	n.height = 1
	for i, content := range source.Content {
		part, err := r.read(content, depth)
		if err != nil {
			return err
		}
		parts[i] = part
		n.weight += part.weight
		n.height = max(n.height, part.height+1)
	}
	if source.Kind == yaml.SequenceNode {
		n.Kind = List
		n.Items = parts
		return nil
	}
	n.Kind = Map
	return n.pairUp(source.Content, parts)
}

// pairUp makes the pairs of a map from its keys and values in turn. A map's own
// keys win over merged ones, and earlier merged maps over later ones.
func (n *Node) pairUp(sources []*yaml.Node, parts []*Node) error {
	taken := map[any]*Node{}
	if err := noteOwnKeys(taken, sources, parts); err != nil {
		return err
	}
	n.Pairs = make([]Pair, 0, len(parts)/2)
	for i := 0; i < len(parts); i += 2 {
		if !isMergeKey(sources[i]) {
			n.Pairs = append(n.Pairs, Pair{parts[i], parts[i+1]})
			continue
		}
		merged := parts[i+1 : i+2]
		if merged[0].Kind == List {
			merged = merged[0].Items
		}
		for _, other := range merged {
			if other.Kind != Map {
				return errorAt(sources[i+1], "<< takes a map or a list of maps")
			}
			n.merge(other, taken)
		}
	}
	return nil
}

func isMergeKey(key *yaml.Node) bool { return key.Value == "<<" && key.Style == 0 }

// noteOwnKeys checks the keys that a map gives itself, and adds them to keys by [keyIdentity].
func noteOwnKeys(keys map[any]*Node, sources []*yaml.Node, parts []*Node) error {
	for i := 0; i < len(parts); i += 2 {
		key := parts[i]
		switch {
		case key.Kind == Map:
			return errorAt(sources[i], "a key cannot be a map; %s", quoteBraces)
		case key.Kind == List:
			return errorAt(sources[i], "a key cannot be a list")
		case isMergeKey(sources[i]):
			continue
		}
		if first := keys[keyIdentity(key)]; first != nil {
			return errorAt(sources[i], "duplicate key %q, first given at line %d", key.Text, first.Line)
		}
		keys[keyIdentity(key)] = key
	}
	return nil
}

// merge adds the pairs of other whose keys are not taken yet.
func (n *Node) merge(other *Node, taken map[any]*Node) {
	for _, pair := range other.Pairs {
		if taken[keyIdentity(pair.Key)] == nil {
			taken[keyIdentity(pair.Key)] = pair.Key
			n.Pairs = append(n.Pairs, pair)
		}
	}
}

// keyIdentity is the same for keys that a dict takes as one, such as 1 and 1.0.
func keyIdentity(key *Node) any {
	switch key.Scalar.(type) {
	case starlark.Int, starlark.Float:
		if n, err := starlark.NumberToInt(key.Scalar); err == nil {
			if whole, _ := starlark.Equal(n, key.Scalar); whole {
				return n.String()
			}
		}
		return key.Scalar.String()
	}
	return key.Scalar
}

// scalar reads a scalar, by its tag if it has one.
func scalar(source *yaml.Node) (starlark.Value, error) {
	text := source.Value
	if source.Tag == "!" { // YAML would drop it, and so reverse a command
		return nil, errorAt(source, "a ! by itself is a tag; put text that starts with ! in quotes")
	}
	if source.Style == 0 {
		return plain(source)
	}
	if source.Style&yaml.TaggedStyle == 0 {
		return starlark.String(text), nil
	}
	switch source.Tag {
	case "!!str", "!!timestamp":
		return starlark.String(text), nil
	case "!!binary":
		data, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(text), ""))
		if err != nil {
			return nil, errorAt(source, "!!binary needs base64 text")
		}
		return starlark.Bytes(data), nil
	case "!!null", "!!bool", "!!int", "!!float":
		v, err := plain(source)
		if err != nil || source.Tag == "!!"+v.Type() || source.Tag == "!!null" && v == starlark.None {
			return v, err
		}
		if f, ok := starlark.AsFloat(v); ok && source.Tag == "!!float" {
			return starlark.Float(f), nil
		}
		return nil, errorAt(source, "the value does not fit its tag %s", source.Tag)
	}
	return nil, errorAt(source, "unknown tag %s; put text that starts with ! in quotes", source.Tag)
}

var (
	integerPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^([-+]?(0|[1-9][0-9]*)|0x[0-9a-fA-F]+|0o[0-7]+)$`)
	})
	floatPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^[-+]?(\.[0-9]+|(0|[1-9][0-9]*)(\.[0-9]*)?)([eE][-+]?[0-9]+)?$`)
	})
)

// plain reads a scalar without quotes.
func plain(source *yaml.Node) (starlark.Value, error) {
	text := source.Value
	switch text {
	case "", "~", "null", "Null", "NULL":
		return starlark.None, nil
	case "true", "True", "TRUE":
		return starlark.True, nil
	case "false", "False", "FALSE":
		return starlark.False, nil
	case ".inf", ".Inf", ".INF", "+.inf", "+.Inf", "+.INF":
		return starlark.Float(math.Inf(1)), nil
	case "-.inf", "-.Inf", "-.INF":
		return starlark.Float(math.Inf(-1)), nil
	case ".nan", ".NaN", ".NAN":
		return starlark.Float(math.NaN()), nil
	}
	switch {
	case !strings.ContainsRune("+-.0123456789", rune(text[0])):
	case integerPattern().MatchString(text):
		n, err := value.ParseInt(text, 0)
		if err != nil {
			return nil, errorAt(source, "%v", err)
		}
		return n, nil
	case floatPattern().MatchString(text):
		// What no float can hold, such as the commit 12e4567, stays text.
		if f, err := strconv.ParseFloat(text, 64); err == nil {
			return starlark.Float(f), nil
		}
	}
	return starlark.String(text), nil
}
