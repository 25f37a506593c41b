// Package textformat implements the % operator and the format method of
// strings, with the widths, precisions and groupings that Python has and
// Starlark lacks.
package textformat

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/lang/value"
)

// maxWidth bounds a width and a precision.
const maxWidth = 10_000

// A spec says how to lay out one value. An empty field was not given.
type spec struct {
	fill      string
	align     string // "<", ">", "^", or "=" for padding after the sign
	sign      string // "+", "-" or " "
	alternate bool   // the # flag
	zeros     bool   // the 0 flag
	width     int
	separator string // between groups of digits
	precision int    // -1 if there is none
	verb      string
}

var specPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)^(?:(.)?([<>^=]))?([-+ ])?(#)?(0)?(\d*)([,_])?(\.\d+)?([sdboxXeEfFgG%])?$`)
})

// parseSpec reads what follows the colon of a replacement field.
func parseSpec(text string) (spec, error) {
	match := specPattern().FindStringSubmatch(text)
	if match == nil {
		return spec{}, fmt.Errorf(`%q is not a format: want one such as ">8", "05d" or ",.2f"`, text)
	}
	s := spec{
		fill:      match[1],
		align:     match[2],
		sign:      match[3],
		alternate: match[4] != "",
		zeros:     match[5] != "",
		separator: match[7],
		verb:      match[9],
	}
	err := s.setSizes(match[6], match[8])
	return s, err
}

// setSizes takes a width such as "8" and a precision such as ".2". Either may be empty.
func (s *spec) setSizes(width, precision string) error {
	// For no digits Atoi gives 0, and for too many the largest int.
	s.width, _ = strconv.Atoi(width)
	s.precision = -1
	if precision != "" {
		s.precision, _ = strconv.Atoi(precision[1:])
	}
	if max(s.width, s.precision) > maxWidth {
		return fmt.Errorf("width %w: a width or a precision may be %d", value.ErrLimit, maxWidth)
	}
	return nil
}

// format returns v laid out as s says.
func (s spec) format(v starlark.Value) (string, error) {
	switch v := v.(type) {
	case starlark.Int:
		if s.verb != "s" {
			return s.formatInt(v)
		}
	case starlark.Float:
		if s.verb != "s" {
			return s.formatFloat(float64(v))
		}
	}
	if s.verb != "" && s.verb != "s" || s.sign != "" || s.separator != "" || s.alternate || s.align == "=" {
		return "", errNotNumber(v)
	}
	return s.formatText(str(v)), nil
}

func errNotNumber(v starlark.Value) error {
	if _, isText := v.(starlark.String); isText {
		return errors.New("got string, want a number: convert it with float() or int()")
	}
	return fmt.Errorf("got %s, want a number", v.Type())
}

// str is Starlark's str, as its formats apply it.
func str(v starlark.Value) string {
	if text, ok := v.(starlark.String); ok {
		return string(text)
	}
	return v.String()
}

// formatText cuts text to the precision, and pads it to the width. Both count code points.
func (s spec) formatText(text string) string {
	if s.precision >= 0 && utf8.RuneCountInString(text) > s.precision {
		text = string([]rune(text)[:s.precision])
	}
	if s.align == "" {
		s.align = "<"
	}
	return s.pad("", text)
}

// padding returns the character that fills the width.
func (s spec) padding() string {
	switch {
	case s.fill != "":
		return s.fill
	case s.zeros:
		return "0"
	}
	return " "
}

// pad fills prefix and body to the width.
func (s spec) pad(prefix, body string) string {
	room := max(s.width-len(prefix)-utf8.RuneCountInString(body), 0)
	fill := func(count int) string { return strings.Repeat(s.padding(), count) }
	switch s.align {
	case "<":
		return prefix + body + fill(room)
	case "^":
		return fill(room/2) + prefix + body + fill(room-room/2)
	case "=":
		return prefix + fill(room) + body
	}
	return fill(room) + prefix + body
}
