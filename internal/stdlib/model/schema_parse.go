package model

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/lang/value"
)

// Parse returns the data in a reply: JSON with at most a code fence around it,
// or one object or array amid other text. If there is none that fits s, the
// error is a rejection, worded for the model.
func (s *Schema) Parse(reply string) (starlark.Value, error) {
	if json.Valid([]byte(reply)) {
		return s.ParseExact(reply)
	}
	for _, text := range []string{reply, value.Unfenced(reply), withoutAsides(reply)} {
		// Going from the first bracket to the last never takes a part of broken JSON for the whole.
		first := strings.IndexAny(text, "{[")
		last := strings.LastIndexAny(text, "}]")
		if 0 <= first && first < last && json.Valid([]byte(text[first:last+1])) {
			return s.ParseExact(text[first : last+1])
		}
	}
	return s.ParseExact(reply)
}

// An aside is words in brackets, such as [see below] or {name}, that are too plain to be broken JSON.
const aside = `(?:\[\pL[\pL\d _.-]*\]|\{\pL[\pL\d _.-]*\})`

var outerAsides = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:[^][{}]*` + aside + `)+|(?:` + aside + `[^][{}]*)+$`)
})

// withoutAsides drops the asides that come before all other brackets, or after them.
func withoutAsides(reply string) string { return outerAsides().ReplaceAllString(reply, "") }

// ParseExact is [Schema.Parse] for text in which only a code fence may stand around the JSON.
func (s *Schema) ParseExact(reply string) (starlark.Value, error) {
	const fence = "```"
	text := strings.TrimSpace(strings.TrimPrefix(reply, "\ufeff"))
	if strings.HasPrefix(text, fence) && strings.HasSuffix(text, fence) {
		text = value.Unfenced(text)
	}
	data, err := value.ParseJSON(text)
	if err != nil {
		return nil, engine.Fail(engine.Rejected, fmt.Errorf("the reply is not one JSON value: %w", err))
	}
	if err := s.validate([]byte(text)); err != nil {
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
	for inner := err; inner != nil; inner = errors.Unwrap(inner) {
		place, ok := strings.CutPrefix(inner.Error(), "validating ")
		if !ok {
			break
		}
		message = strings.TrimPrefix(place, "root: ")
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
		if float64(data) == math.Trunc(float64(data)) && slices.Contains(typesOf(node), "integer") {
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
