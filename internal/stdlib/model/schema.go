package model

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/starflow-lang/starflow/lang/diag"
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
	nestingKeywords = samePlaceKeywords + " " + partKeywords
	namingKeywords  = "properties patternProperties dependentSchemas dependencies $defs definitions"
	plainKeywords   = "$schema $id $ref $comment title description default deprecated readOnly writeOnly examples example " +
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
	if err == nil && !knownDraft(parsed.Schema) {
		err = fmt.Errorf("$schema is %q: leave it out, or use draft 2020-12 or 7", parsed.Schema)
	}
	if err != nil {
		return nil, fmt.Errorf("not a JSON Schema: %w", err)
	}
	return s, nil
}

func knownDraft(version string) bool {
	return version == "" ||
		strings.HasSuffix(version, "/draft-07/schema#") ||
		strings.HasSuffix(version, "/2020-12/schema")
}

// InWords returns the paragraph of a system message that asks for an answer which fits s.
func (s *Schema) InWords() string {
	return "Answer with one JSON value that fits this JSON Schema, and nothing else:\n" + s.String()
}

// MarshalJSON returns the schema as it was written.
func (s *Schema) MarshalJSON() ([]byte, error) { return s.text, nil }

// String returns the schema as JSON.
func (s *Schema) String() string { return string(s.text) }

// check looks over the schema at a JSON pointer, and those inside it.
func (s *Schema) check(node map[string]any, at string, settled map[string]bool) error {
	const known = nestingKeywords + " " + plainKeywords
	for _, keyword := range slices.Sorted(maps.Keys(node)) {
		if !among(known, keyword) && !strings.HasPrefix(keyword, "x-") {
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
			choices := strings.ReplaceAll(typeNames, " ", ", ")
			return fmt.Errorf("#%s: the type %q is not one of: %s", at, name, choices)
		}
	}
	if err := s.checkProgress(node, at, settled); err != nil {
		return err
	}
	inner := children(node, at, nestingKeywords)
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
	done, seen := settled[at]
	if done {
		return nil
	}
	if seen {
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

// follow returns the pointer and the schema that a $ref names.
func (s *Schema) follow(ref string) (at string, node map[string]any, err error) {
	pointer, err := url.PathUnescape(ref)
	pointer, local := strings.CutPrefix(pointer, "#")
	node = s.root
	for err == nil && local && at != pointer {
		local = false
		for place, child := range children(node, at, nestingKeywords) {
			if strings.HasPrefix(pointer+"/", place+"/") {
				at = place
				node = child
				local = true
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
