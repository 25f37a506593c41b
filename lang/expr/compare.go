package expr

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	startime "go.starlark.net/lib/time"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/starflow-lang/starflow/lang/value"
)

// Truthy reports whether v counts as true in a condition. False, None, 0 and anything
// empty are false. So is the text "false", "no" or "0", trimmed and in any case.
func Truthy(v starlark.Value) bool {
	if text, ok := asText(v); ok {
		text = strings.TrimSpace(text)
		return text != "" && parseBool(text) != starlark.False
	}
	return v != nil && bool(v.Truth())
}

func asText(v starlark.Value) (string, bool) {
	switch v := v.(type) {
	case starlark.String:
		return string(v), true
	case starlark.Bytes:
		return string(v), true
	}
	return "", false
}

// parseBool returns the bool that text spells, or nil if it spells none.
func parseBool(text string) starlark.Value {
	switch {
	case text == "1", strings.EqualFold(text, "true"), strings.EqualFold(text, "yes"):
		return starlark.True
	case text == "0", strings.EqualFold(text, "false"), strings.EqualFold(text, "no"):
		return starlark.False
	}
	return nil
}

// parseNumber reads a decimal number: no "inf", "nan", hex or underscores.
func parseNumber(text string) (starlark.Value, bool) {
	if text == "" || strings.Trim(text, "0123456789+-.eE") != "" {
		return nil, false
	}
	if !strings.ContainsAny(text, ".eE") {
		n, err := value.ParseInt(text, 10)
		return n, err == nil
	}
	f, err := strconv.ParseFloat(text, 64)
	return starlark.Float(f), err == nil
}

// asNumber returns v as a number, if it is one or is text that spells one.
func asNumber(v starlark.Value) (starlark.Value, bool) {
	switch number := v.(type) {
	case starlark.Int:
		return v, true
	case starlark.Float:
		return v, !math.IsNaN(float64(number))
	}
	text, _ := asText(v)
	return parseNumber(strings.TrimSpace(text))
}

// equal is == in a condition, where text equals the number or the bool that it spells.
func equal(a, b starlark.Value) (bool, error) {
	if text, ok := asText(a); ok {
		return textEquals(text, b)
	}
	if text, ok := asText(b); ok {
		return textEquals(text, a)
	}
	return starlark.EqualDepth(a, b, value.MaxDepth+1)
}

func textEquals(text string, v starlark.Value) (bool, error) {
	text = strings.TrimSpace(text)
	switch v.(type) {
	case starlark.Bool:
		return parseBool(text) == v, nil
	case starlark.Int, starlark.Float:
		if number, ok := parseNumber(text); ok {
			return starlark.Equal(number, v)
		}
		return false, nil
	}
	other, ok := asText(v)
	return ok && text == strings.TrimSpace(other), nil
}

// order applies <, <=, > or >= to two numbers, two times or two durations.
func order(operator syntax.Token, a, b starlark.Value) (bool, error) {
	switch a.(type) {
	case startime.Time, startime.Duration:
		if a.Type() == b.Type() {
			return starlark.Compare(operator, a, b)
		}
	}
	var numbers [2]starlark.Value
	for i, v := range [2]starlark.Value{a, b} {
		var ok bool
		numbers[i], ok = asNumber(v)
		if !ok {
			return false, fmt.Errorf("%s needs numbers, and %s is not a number", operator, describe(v))
		}
	}
	return starlark.Compare(operator, numbers[0], numbers[1])
}

// occursIn reports whether text holds the text of v, ignoring case.
func occursIn(v starlark.Value, text string) (bool, error) {
	switch v.(type) {
	case starlark.NoneType:
		return false, nil
	case starlark.Iterable, *value.Struct, value.Secret:
		return false, fmt.Errorf("cannot look for %s in text", describe(v))
	}
	return strings.Contains(fold(text), fold(value.Text(v))), nil
}

// isMember looks for v in a container, by the rules of ==.
func isMember(v, container starlark.Value) (bool, error) {
	switch container := container.(type) {
	case starlark.NoneType:
		return false, nil
	case *value.Struct:
		field, err := container.Attr(strings.TrimSpace(value.Text(v)))
		return field != nil, err
	case starlark.Mapping, *starlark.Set:
		return hasKey(v, container)
	case starlark.Sequence:
		if value.IsRange(container) {
			return isInRange(v, container)
		}
		for member := range starlark.Elements(container) {
			if same, err := equal(v, member); same || err != nil {
				return same, err
			}
		}
		return false, nil
	}
	return false, fmt.Errorf("cannot look inside %s: want text, a list or a dict", describe(container))
}

func isInRange(v, numbers starlark.Value) (bool, error) {
	number, ok := asNumber(v)
	if !ok {
		return false, nil
	}
	if f, isFloat := number.(starlark.Float); isFloat && float64(f) != math.Trunc(float64(f)) {
		return false, nil
	}
	return hasKey(number, numbers)
}

// hasKey reports whether container has a key that equals v. It looks up each
// way of reading v, so it need not compare v with every key.
func hasKey(v, container starlark.Value) (bool, error) {
	readings := [4]starlark.Value{v}
	switch v.(type) {
	case starlark.String, starlark.Bytes:
		text := strings.TrimSpace(value.Text(v))
		readings[1] = starlark.String(text)
		readings[2] = parseBool(text)
		if number, ok := parseNumber(text); ok {
			readings[3] = number
		}
	case starlark.Int, starlark.Float, starlark.Bool:
		if !value.IsRange(container) {
			readings[1] = starlark.String(value.Text(v))
		}
	}
	for _, key := range readings {
		if key == nil {
			continue
		}
		if found, err := starlark.Binary(syntax.IN, key, container); err != nil || found == starlark.True {
			return err == nil, err
		}
	}
	return false, nil
}
