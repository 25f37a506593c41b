package model

import (
	"encoding/json"
	"iter"
	"maps"
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/lang/value"
)

// This file says which schemas the providers take, and restates others for them.

// nodesOf returns a schema and all those inside it, each before its children.
// The caller may change a node before its children are listed.
func nodesOf(root map[string]any) iter.Seq[map[string]any] {
	return func(yield func(map[string]any) bool) {
		queue := []map[string]any{root}
		for len(queue) > 0 && yield(queue[0]) {
			queue = slices.AppendSeq(queue[1:], maps.Values(children(queue[0], "", nestingKeywords)))
		}
	}
}

// IsObject reports whether s asks for an object, as every protocol's own schema must.
func (s *Schema) IsObject() bool { return s.root["type"] == "object" }

// IsStrict reports whether s qualifies for OpenAI's strict mode.
func (s *Schema) IsStrict() bool {
	for node := range nodesOf(s.root) {
		if !isStrictNode(node) {
			return false
		}
	}
	return s.IsObject() && s.root["anyOf"] == nil
}

func isStrictNode(node map[string]any) bool {
	const allowed = "type properties required additionalProperties items enum const anyOf $ref $defs definitions " +
		"title description pattern format multipleOf minimum maximum exclusiveMinimum exclusiveMaximum " +
		"minItems maxItems"
	for keyword := range node {
		if !among(allowed, keyword) {
			return false
		}
	}
	types := typesOf(node)
	if slices.Contains(types, "array") && node["items"] == nil {
		return false
	}
	if !slices.Contains(types, "object") {
		return len(types) > 0 || node["anyOf"] != nil || node["$ref"] != nil
	}
	properties, described := node["properties"].(map[string]any)
	required := stringsIn(node["required"])
	slices.Sort(required)
	allRequired := slices.Equal(required, slices.Sorted(maps.Keys(properties)))
	return described && allRequired && node["additionalProperties"] == false
}

// ForAnthropic returns s as the Messages protocol takes it: with its objects
// closed, and without the bounds that the server cannot enforce. It returns nil
// if s has a shape that cannot be put that way.
func (s *Schema) ForAnthropic() json.RawMessage {
	// Starlark's dicts keep the order of the properties, in which the model writes them.
	root, err := value.ParseJSON(string(s.text))
	if err != nil || !s.IsObject() || !restateForAnthropic(root) {
		return nil
	}
	text, _ := value.AppendJSON(nil, root) // It was parsed from JSON.
	return text
}

// restateForAnthropic changes a schema in place, and reports whether that worked.
func restateForAnthropic(schema starlark.Value) bool {
	node, ok := schema.(*starlark.Dict)
	if !ok {
		return false
	}
	field := func(keyword string) starlark.Value {
		held, found, _ := node.Get(starlark.String(keyword))
		if !found {
			return nil
		}
		return held
	}
	var inner []starlark.Value
	for _, item := range node.Items() {
		keyword := value.Text(item[0])
		held := item[1]
		switch {
		case keyword == "items":
			inner = append(inner, held)
		case among("properties $defs definitions", keyword):
			named, ok := held.(*starlark.Dict)
			if !ok {
				return false
			}
			for _, child := range named.Entries() {
				inner = append(inner, child)
			}
		case keyword == "anyOf":
			choices, ok := held.(*starlark.List)
			if !ok {
				return false
			}
			inner = slices.AppendSeq(inner, choices.Elements())
		case keyword == "additionalProperties" && held == starlark.False:
		case among(nestingKeywords, keyword):
			return false
		case !among("type $ref title description enum const required pattern", keyword):
			_, _, _ = node.Delete(item[0])
		}
	}
	if strings.Contains(value.Text(field("type")), "object") {
		if field("properties") == nil {
			return false // Closing it would allow only {}.
		}
		_ = node.SetKey(starlark.String("additionalProperties"), starlark.False)
	}
	shaped := slices.ContainsFunc([]string{"type", "$ref", "anyOf", "enum", "const"}, func(keyword string) bool {
		return field(keyword) != nil
	})
	for _, child := range inner {
		shaped = shaped && restateForAnthropic(child)
	}
	return shaped
}

// ForGemini returns a tool's schema with no additionalProperties and no list of
// types, at any depth. Gemini refuses a request that has either.
func ForGemini(text json.RawMessage) json.RawMessage {
	var root map[string]any
	if json.Unmarshal(text, &root) != nil {
		return text
	}
	for node := range nodesOf(root) {
		delete(node, "additionalProperties")
		splitTypes(node)
	}
	text, _ = json.Marshal(root) // It was decoded from JSON.
	return text
}

// splitTypes restates a list of types with nullable and anyOf.
func splitTypes(node map[string]any) {
	types := stringsIn(node["type"])
	if len(types) > 1 && slices.Contains(types, "null") {
		types = slices.DeleteFunc(types, func(name string) bool { return name == "null" })
		node["nullable"] = true
	}
	if len(types) == 1 {
		node["type"] = types[0]
	}
	if len(types) < 2 {
		return
	}
	delete(node, "type")
	if node["anyOf"] != nil {
		return
	}
	keywordsOf := map[string][]string{"array": {"items"}, "object": {"properties", "required"}}
	var choices []any
	for _, name := range types {
		choice := map[string]any{"type": name}
		for _, keyword := range keywordsOf[name] {
			if held, ok := node[keyword]; ok {
				choice[keyword] = held
				delete(node, keyword)
			}
		}
		choices = append(choices, choice)
	}
	node["anyOf"] = choices
}
