package model

import (
	"fmt"
	"maps"
	"math"
	"regexp/syntax"
	"slices"
	"strings"
)

const (
	maxSample = 100_000 // values and characters
	// fullDepth is how deep a sample has optional parts, so that a recursive schema ends.
	fullDepth = 6
)

// A sampler makes up one value for a schema.
type sampler struct {
	schema *Schema
	budget int
}

// sample returns a value for node. Different variants differ, as far as node allows.
func (s *sampler) sample(node any, depth, variant int) any {
	s.budget--
	if s.budget < 0 || depth > 100 {
		return nil
	}
	flat := map[string]any{}
	s.flatten(node, depth, flat)
	if constant, ok := flat["const"]; ok {
		return constant
	}
	for _, keyword := range []string{"examples", "enum"} {
		if list, _ := flat[keyword].([]any); len(list) > 0 {
			return list[variant%len(list)]
		}
	}
	switch kindOf(flat, depth) {
	case "null":
		return nil
	case "boolean":
		return variant%2 == 0
	case "integer":
		return sampleNumber(flat, true, variant)
	case "number":
		return sampleNumber(flat, false, variant)
	case "array":
		least, most := sizeRange(flat, "minItems", "maxItems")
		return s.list(flat, least, most, depth, variant)
	case "object":
		return s.object(flat, depth, variant)
	}
	least, most := sizeRange(flat, "minLength", "maxLength")
	return s.text(flat, least, most, variant)
}

func numberOr(flat map[string]any, keyword string, byDefault float64) float64 {
	if n, ok := flat[keyword].(float64); ok {
		return n
	}
	return byDefault
}

// sizeRange returns the bounds that two keywords set, within what a sample may hold.
func sizeRange(flat map[string]any, lower, upper string) (least, most int) {
	least = int(min(numberOr(flat, lower, 0), maxSample))
	most = int(min(max(numberOr(flat, upper, maxSample), 0), maxSample))
	return least, most
}

func sampleNumber(flat map[string]any, whole bool, variant int) float64 {
	up := math.Inf(1)
	down := math.Inf(-1)
	low := max(numberOr(flat, "minimum", down), math.Nextafter(numberOr(flat, "exclusiveMinimum", down), up))
	high := min(numberOr(flat, "maximum", up), math.Nextafter(numberOr(flat, "exclusiveMaximum", up), down))
	step := numberOr(flat, "multipleOf", 1)
	n := min(max(1, math.Ceil(low/step))+float64(variant), math.Floor(high/step)) * step
	if n < low && !whole {
		return (low + math.Nextafter(high, up)) / 2
	}
	return n
}

// flatten merges into flat what node asks for, through references and the first of any choice.
func (s *sampler) flatten(node any, depth int, flat map[string]any) {
	object, _ := node.(map[string]any)
	s.budget--
	if s.budget < 0 {
		return
	}
	if ref, ok := object["$ref"].(string); ok {
		_, target, _ := s.schema.follow(ref)
		s.flatten(target, depth, flat)
	}
	for _, keyword := range slices.Sorted(maps.Keys(object)) {
		list, _ := object[keyword].([]any)
		switch keyword {
		case "allOf":
			for _, part := range list {
				s.flatten(part, depth, flat)
			}
		case "anyOf", "oneOf":
			if len(list) > 0 && depth < fullDepth {
				s.flatten(list[0], depth, flat)
			} else if len(list) > 0 {
				s.flatten(list[len(list)-1], depth, flat) // by custom, the null or the leaf
			}
		case "required":
			earlier, _ := flat[keyword].([]any)
			flat[keyword] = slices.Concat(earlier, list)
		case "properties":
			merged, _ := flat[keyword].(map[string]any)
			if merged == nil {
				merged = map[string]any{}
			}
			more, _ := object[keyword].(map[string]any)
			maps.Copy(merged, more)
			flat[keyword] = merged
		default:
			flat[keyword] = object[keyword]
		}
	}
}

func kindOf(flat map[string]any, depth int) string {
	types := typesOf(flat)
	useful := slices.IndexFunc(types, func(name string) bool { return name != "null" })
	switch {
	case slices.Contains(types, "null") && (useful < 0 || depth >= fullDepth):
		return "null"
	case useful >= 0:
		return types[useful]
	case flat["properties"] != nil || flat["required"] != nil:
		return "object"
	case flat["items"] != nil || flat["prefixItems"] != nil:
		return "array"
	}
	return "string"
}

func (s *sampler) list(flat map[string]any, least, most, depth, variant int) []any {
	prefix, _ := flat["prefixItems"].([]any)
	if depth < fullDepth {
		least = min(max(least, len(prefix), 1), most)
	}
	items := []any{}
	for i := range least {
		item := flat["items"]
		if i < len(prefix) {
			item = prefix[i]
		}
		items = append(items, s.sample(item, depth+1, variant+i))
		if s.budget < 0 {
			break
		}
	}
	return items
}

func (s *sampler) object(flat map[string]any, depth, variant int) map[string]any {
	properties, _ := flat["properties"].(map[string]any)
	names := stringsIn(flat["required"])
	if depth < fullDepth {
		names = slices.AppendSeq(names, maps.Keys(properties))
	}
	fields := map[string]any{}
	for _, name := range names {
		property, described := properties[name]
		if !described {
			property = flat["additionalProperties"]
		}
		if _, made := fields[name]; !made && property != false {
			fields[name] = s.sample(property, depth+1, variant)
		}
	}
	return fields
}

func (s *sampler) text(flat map[string]any, least, most, variant int) string {
	if pattern, ok := flat["pattern"].(string); ok {
		if parsed, err := syntax.Parse(pattern, syntax.Perl); err == nil {
			return s.matching(parsed, least)
		}
	}
	switch flat["format"] {
	case "date":
		return "2000-01-01"
	case "date-time":
		return "2000-01-01T00:00:00Z"
	case "email":
		return "mock@example.com"
	case "uri":
		return "https://example.com/mock"
	}
	text := mockMark
	if variant > 0 {
		text = fmt.Sprint(variant, mockMark)
	}
	text += strings.Repeat(".", max(least-len(text), 0))
	s.budget -= len(text)
	return text[:min(len(text), most)]
}

// matching returns text that a pattern matches, in which open-ended parts are repeated least times.
func (s *sampler) matching(re *syntax.Regexp, least int) string {
	parts := re.Sub
	times := 1
	switch re.Op {
	case syntax.OpLiteral:
		s.budget -= len(re.Rune)
		return string(re.Rune)
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return "x"
	case syntax.OpCharClass:
		if len(re.Rune) > 0 {
			return string(min(max('a', re.Rune[len(re.Rune)-2]), re.Rune[len(re.Rune)-1]))
		}
	case syntax.OpAlternate:
		parts = parts[:1]
	case syntax.OpStar, syntax.OpPlus:
		times = max(least, 1)
	case syntax.OpRepeat:
		times = re.Min
	}
	var b strings.Builder
	for ; times > 0 && s.budget >= 0; times-- {
		s.budget--
		for _, part := range parts {
			b.WriteString(s.matching(part, least))
		}
	}
	return b.String()
}
