package model

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/lang/diag"
	"github.com/starflow-lang/starflow/lang/value"
)

// A Schema is a checked JSON Schema. It is immutable.
type Schema struct {
	text     []byte
	root     map[string]any
	resolved *jsonschema.Resolved
}

// The keywords of drafts 7 and 2020-12, by what they hold.
const (
	samePlaceKeywords = "allOf anyOf oneOf not if then else dependentSchemas dependencies"
	partKeywords      = "properties patternProperties additionalProperties propertyNames unevaluatedProperties " +
		"items prefixItems additionalItems contains unevaluatedItems contentSchema $defs definitions"
	namingKeywords = "properties patternProperties dependentSchemas dependencies $defs definitions"
	plainKeywords  = "$schema $id $ref $comment title description default deprecated readOnly writeOnly examples example " +
		"type enum const format multipleOf minimum maximum exclusiveMinimum exclusiveMaximum minLength maxLength pattern " +
		"minItems maxItems uniqueItems minContains maxContains minProperties maxProperties required dependentRequired " +
		"contentEncoding contentMediaType discriminator"
	typeNames = "object array string integer number boolean null"
)

func among(words, word string) bool { return strings.Contains(" "+words+" ", " "+word+" ") }

// NewSchema checks a schema's JSON text. It is stricter than the standard, under
// which a misspelt keyword checks nothing and so accepts every reply.
func NewSchema(text []byte) (*Schema, error) {
	s := &Schema{text: text}
	if err := json.Unmarshal(text, &s.root); err != nil {
		return nil, err
	}
	if err := s.check(s.root, "", map[string]bool{}); err != nil {
		return nil, err
	}
	var parsed jsonschema.Schema
	err := json.Unmarshal(text, &parsed)
	if err == nil {
		s.resolved, err = parsed.Resolve(nil)
	}
	if version := parsed.Schema; err == nil && version != "" && !strings.HasSuffix(version, "/draft-07/schema#") && !strings.HasSuffix(version, "/2020-12/schema") {
		err = fmt.Errorf("$schema is %q: leave it out, or use draft 2020-12 or 7", version)
	}
	if err != nil {
		return nil, fmt.Errorf("not a JSON Schema: %w", err)
	}
	return s, nil
}

// MarshalJSON returns the schema as it was written.
func (s *Schema) MarshalJSON() ([]byte, error) { return s.text, nil }

// String returns the schema as JSON.
func (s *Schema) String() string { return string(s.text) }

// check looks over the schema at a JSON pointer, and those inside it.
func (s *Schema) check(node map[string]any, at string, settled map[string]bool) error {
	for _, keyword := range slices.Sorted(maps.Keys(node)) {
		if known := samePlaceKeywords + " " + partKeywords + " " + plainKeywords; !among(known, keyword) && !strings.HasPrefix(keyword, "x-") {
			hint := diag.DidYouMean(keyword, strings.Fields(known))
			if hint == "" {
				hint = `; an object's fields go under "properties"`
			}
			return fmt.Errorf("#%s: %q is not a keyword that can be checked%s", at, keyword, hint)
		}
	}
	if _, named := node["$id"]; named && at != "" {
		return fmt.Errorf("#%s: $id is for the top of the schema only", at)
	}
	for _, name := range typesOf(node) {
		if !among(typeNames, name) {
			return fmt.Errorf("#%s: the type %q is not one of: %s", at, name, strings.ReplaceAll(typeNames, " ", ", "))
		}
	}
	if err := s.checkProgress(node, at, settled); err != nil {
		return err
	}
	inner := children(node, at, samePlaceKeywords+" "+partKeywords)
	for _, place := range slices.Sorted(maps.Keys(inner)) {
		if err := s.check(inner[place], place, settled); err != nil {
			return err
		}
	}
	return nil
}

// checkProgress refuses references that lead back to a schema without going
// into a part of the value: checking a reply would never end.
func (s *Schema) checkProgress(node map[string]any, at string, settled map[string]bool) error {
	if done, seen := settled[at]; done {
		return nil
	} else if seen {
		return fmt.Errorf("#%s: the schema is defined by itself", at)
	}
	settled[at] = false
	next := children(node, at, samePlaceKeywords)
	if ref, ok := node["$ref"].(string); ok {
		place, target, err := s.follow(ref)
		if err != nil {
			return fmt.Errorf("#%s: %w", at, err)
		}
		next[place] = target
	}
	for place, child := range next {
		if err := s.checkProgress(child, place, settled); err != nil {
			return err
		}
	}
	settled[at] = true
	return nil
}

// children returns the schemas that node holds under the keywords, by pointer.
func children(node map[string]any, at, keywords string) map[string]map[string]any {
	found := map[string]map[string]any{}
	add := func(place string, child any) {
		if object, ok := child.(map[string]any); ok {
			found[at+"/"+place] = object
		}
	}
	for keyword, held := range node {
		if !among(keywords, keyword) {
			continue
		}
		if list, ok := held.([]any); ok {
			for i, child := range list {
				add(keyword+"/"+strconv.Itoa(i), child)
			}
		} else if named, ok := held.(map[string]any); ok && among(namingKeywords, keyword) {
			for name, child := range named {
				add(keyword+"/"+strings.ReplaceAll(strings.ReplaceAll(name, "~", "~0"), "/", "~1"), child)
			}
		} else {
			add(keyword, held)
		}
	}
	return found
}

// forGemini returns a schema with no additionalProperties and no list of types,
// at any depth. Gemini refuses a request that has either.
func forGemini(text []byte) []byte {
	var root map[string]any
	if json.Unmarshal(text, &root) != nil {
		return text
	}
	for nodes := []map[string]any{root}; len(nodes) > 0; nodes = nodes[1:] {
		delete(nodes[0], "additionalProperties")
		splitTypes(nodes[0])
		nodes = slices.AppendSeq(nodes, maps.Values(children(nodes[0], "", samePlaceKeywords+" "+partKeywords)))
	}
	text, _ = json.Marshal(root) // it was decoded from JSON
	return text
}

// splitTypes restates a list of types with nullable and anyOf.
func splitTypes(node map[string]any) {
	types := stringsIn(node["type"])
	if at := slices.Index(types, "null"); at >= 0 && len(types) > 1 {
		types, node["nullable"] = slices.Delete(types, at, at+1), true
	}
	if len(types) == 1 {
		node["type"] = types[0]
	}
	if len(types) < 2 {
		return
	}
	if delete(node, "type"); node["anyOf"] != nil {
		return
	}
	var choices []any
	for _, name := range types {
		choice := map[string]any{"type": name}
		for keyword := range strings.FieldsSeq(map[string]string{"array": "items", "object": "properties required"}[name]) {
			if held, ok := node[keyword]; ok {
				choice[keyword] = held
				delete(node, keyword)
			}
		}
		choices = append(choices, choice)
	}
	node["anyOf"] = choices
}

// follow returns the pointer and the schema that a $ref names.
func (s *Schema) follow(ref string) (at string, node map[string]any, err error) {
	pointer, err := url.PathUnescape(ref)
	pointer, local := strings.CutPrefix(pointer, "#")
	for node = s.root; err == nil && local && at != pointer; {
		local = false
		for place, child := range children(node, at, samePlaceKeywords+" "+partKeywords) {
			if strings.HasPrefix(pointer+"/", place+"/") {
				at, node, local = place, child, true
				break
			}
		}
	}
	if err != nil || !local {
		return "", nil, fmt.Errorf(`$ref %q names no part of this schema, as "#/$defs/name" would`, ref)
	}
	return at, node, nil
}

func typesOf(node map[string]any) []string {
	if name, ok := node["type"].(string); ok {
		return []string{name}
	}
	return stringsIn(node["type"])
}

func stringsIn(list any) (texts []string) {
	items, _ := list.([]any)
	for _, item := range items {
		texts = append(texts, fmt.Sprint(item))
	}
	return texts
}

// Parse returns the data in a reply. If it is not JSON that fits s, the error
// is a rejection, worded for the model.
func (s *Schema) Parse(reply string) (starlark.Value, error) {
	text := reply
	data, err := value.ParseJSON(text)
	if err != nil {
		text = value.Unfenced(reply)
		data, err = value.ParseJSON(text)
	}
	if err != nil {
		return nil, engine.Fail(engine.Rejected, fmt.Errorf("the reply is not one JSON value: %w", err))
	}
	if err := s.validate([]byte(strings.TrimPrefix(text, "\ufeff"))); err != nil {
		return nil, engine.Fail(engine.Rejected, fmt.Errorf("the reply does not fit the JSON schema: %w", err))
	}
	return s.withIntegers(data, s.root), nil
}

func (s *Schema) validate(text []byte) error {
	var instance any
	if err := json.Unmarshal(text, &instance); err != nil {
		return err
	}
	err := s.resolved.Validate(instance)
	if err == nil {
		return nil
	}
	// The library names every schema on the way down; the last one is the place.
	message := err.Error()
	for inner := err; inner != nil && strings.HasPrefix(inner.Error(), "validating "); inner = errors.Unwrap(inner) {
		message = strings.TrimPrefix(strings.TrimPrefix(inner.Error(), "validating "), "root: ")
	}
	return errors.New(Excerpt(strings.ReplaceAll(message, "<invalid reflect.Value>", "null")))
}

// withIntegers makes an int of each 3.0 that stands where node asks for an
// integer, which JSON Schema takes it to be. It changes data in place.
func (s *Schema) withIntegers(data starlark.Value, node map[string]any) starlark.Value {
	if ref, ok := node["$ref"].(string); ok {
		_, target, _ := s.follow(ref)
		data = s.withIntegers(data, target)
	}
	switch data := data.(type) {
	case starlark.Float:
		if f := float64(data); f == math.Trunc(f) && slices.Contains(typesOf(node), "integer") {
			if whole, err := starlark.NumberToInt(data); err == nil {
				return whole
			}
		}
	case *starlark.List:
		items, _ := node["items"].(map[string]any)
		for i := 0; items != nil && i < data.Len(); i++ {
			_ = data.SetIndex(i, s.withIntegers(data.Index(i), items))
		}
	case *starlark.Dict:
		properties, _ := node["properties"].(map[string]any)
		for name, property := range properties {
			field, found, _ := data.Get(starlark.String(name))
			if property, ok := property.(map[string]any); ok && found {
				_ = data.SetKey(starlark.String(name), s.withIntegers(field, property))
			}
		}
	}
	return data
}
