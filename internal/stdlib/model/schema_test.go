package model

import (
	"strings"
	"testing"

	"github.com/starflow-lang/starflow/engine"
)

func mustSchema(t *testing.T, text string) *Schema {
	t.Helper()
	s, err := NewSchema([]byte(text))
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return s
}

func TestSchemasThatCheckNothingAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		`{"score": "integer"}`:                                   `fields go under "properties"`,
		`{"requird": ["a"]}`:                                     `did you mean "required"`,
		`{"properties": {"a": {"type": "int"}}}`:                 `#/properties/a: the type "int"`,
		`{"properties": {"a": "string"}}`:                        "not a JSON Schema",
		`{"$ref": "#"}`:                                          "defined by itself",
		`{"$defs": {"a": {"anyOf": [{"$ref": "#/$defs/a"}]}}}`:   "defined by itself",
		`{"$ref": "https://example.com/s.json"}`:                 "names no part",
		`{"$ref": "#/$defs/missing"}`:                            "names no part",
		`{"pattern": "("}`:                                       "not a JSON Schema",
		`{"$schema": "http://json-schema.org/draft-04/schema#"}`: "draft 2020-12 or 7",
	} {
		if _, err := NewSchema([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestParse(t *testing.T) {
	s := mustSchema(t, `{"type": "object", "properties": {"n": {"type": "integer"}, "type": {"type": "string"}}, "required": ["n"]}`)
	for reply, want := range map[string]string{
		` {"z": 1.0, "n": 3.0} `:                             `{"z": 1.0, "n": 3}`,
		`{"n": 123456789012345678901234567890}`:              `{"n": 123456789012345678901234567890}`,
		"```json\n{\"n\": 1}\n```":                           `{"n": 1}`,
		`[Note] As [asked]: {"n": 1} Thanks, {user}!`:        `{"n": 1}`,
		"```{\"n\": 1}```":                                   `{"n": 1}`,
		"Here:\r\n```JSON\r\n{\"n\": 1}\r\n```\r\nDone.":     `{"n": 1}`,
		"```json\n{\"n\": 1, \"type\": \"```go```\"}\n```\n": "{\"n\": 1, \"type\": \"```go```\"}",
	} {
		if got, err := s.Parse(reply); err != nil || got.String() != want {
			t.Errorf("%q: got %v, %v, want %s", reply, got, err, want)
		}
	}
	for reply, want := range map[string]string{
		``:                   "not one JSON value",
		`{n: {"n": 1}}`:      "not one JSON value",
		`{"n": 1} or {n: 2}`: "not one JSON value",
		`{"n": 1} {"n": 2}`:  "not one JSON value",
		"```\n{\"n\": 1}\n```\nor\n```\n{\"n\": 2}\n```": "not one JSON value",
		`{"n": "great"}`: `schema: /properties/n: type: great has type "string", want "integer"`,
		`{"n": null}`:    `null has type "null"`,
		`{}`:             `schema: required: missing properties: ["n"]`,
	} {
		if _, err := s.Parse(reply); err == nil || engine.AsFailure(err).Kind != engine.Rejected || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want a rejection with %q", reply, err, want)
		}
	}
}

func TestMock(t *testing.T) {
	ask := func(s *Schema) (Reply, error) {
		return Mock{}.Complete(t.Context(), &Request{Messages: []Message{{Role: System, Content: "Help"}, {Role: User, Content: "Hello"}}, Schema: s})
	}
	if reply, err := ask(nil); reply.Content != "[mock] Hello" || err != nil {
		t.Errorf("got %q, %v", reply.Content, err)
	}
	for text, want := range map[string]string{
		`{"properties": {"a": {"enum": ["x", "y"]}, "b": {"type": ["null", "boolean"]}}, "required": ["c"]}`: `{"a":"x","b":true,"c":"[mock]"}`,
		`{"type": "integer", "exclusiveMinimum": 10, "multipleOf": 5}`:                                       `15`,
		`{"type": "integer", "maximum": -3}`:                                                                 `-3`,
		`{"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1}`:                                   `0.5`,
		`{"type": "string", "minLength": 8}`:                                                                 `"[mock].."`,
		`{"type": "string", "pattern": "^[A-Z]{2}-\\d+$"}`:                                                   `"ZZ-9"`,
		`{"items": {"type": "integer"}, "minItems": 3, "uniqueItems": true}`:                                 `[1,2,3]`,
		`{"allOf": [{"properties": {"a": {"const": 1}}}, {"properties": {"b": {"examples": [2]}}}]}`:         `{"a":1,"b":2}`,
		`{"properties": {"kids": {"items": {"$ref": "#"}}}}`:                                                 `{"kids":[{"kids":[{"kids":[{}]}]}]}`,
	} {
		if reply, err := ask(mustSchema(t, text)); err != nil || reply.Content != want {
			t.Errorf("%s: got %s, %v, want %s", text, reply.Content, err, want)
		}
	}
	for _, text := range []string{`{"not": {"type": "string"}}`, `{"type": "array", "minItems": 1000000000}`, `{"properties": {"a": {"$ref": "#"}}, "required": ["a"], "type": "object"}`} {
		if _, err := ask(mustSchema(t, text)); err == nil || !strings.Contains(err.Error(), `"examples"`) {
			t.Errorf("%s: got %v, want advice", text, err)
		}
	}
}
