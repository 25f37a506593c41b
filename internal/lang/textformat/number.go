package textformat

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"go.starlark.net/starlark"
)

// baseOf returns the base of a verb for integers, or 0 for any other verb.
func baseOf(verb string) int {
	switch verb {
	case "", "d":
		return 10
	case "b":
		return 2
	case "o":
		return 8
	case "x", "X":
		return 16
	}
	return 0
}

func (s spec) formatInt(n starlark.Int) (string, error) {
	if baseOf(s.verb) == 0 {
		f := float64(n.Float())
		if math.IsInf(f, 0) {
			return "", errors.New("the int is too large for a float")
		}
		return s.formatFloat(f)
	}
	if s.precision >= 0 {
		return "", fmt.Errorf(`an int has no precision: for decimals, write ".%df"`, s.precision)
	}
	return s.formatDigits(n, 0), nil
}

// formatDigits lays out an integer that has at least so many digits.
func (s spec) formatDigits(n starlark.Int, least int) string {
	base := baseOf(s.verb)
	digits := strings.TrimPrefix(n.BigInt().Text(base), "-")
	digits = strings.Repeat("0", max(least-len(digits), 0)) + digits
	if s.verb == "X" {
		digits = strings.ToUpper(digits)
	}
	prefix := s.signOf(n.Sign() < 0)
	groupSize := 3
	if base != 10 {
		groupSize = 4
		if s.alternate {
			prefix += "0" + s.verb
		}
	}
	return s.padNumber(prefix, digits, "", groupSize)
}

func (s spec) formatFloat(f float64) (string, error) {
	if s.verb != "" && baseOf(s.verb) != 0 {
		return "", fmt.Errorf(`got float, want an int for %q: to round it, write ".0f"`, s.verb)
	}
	text := s.magnitude(math.Abs(f))
	if s.verb != strings.ToLower(s.verb) {
		text = strings.ToUpper(text)
	}
	rest := strings.TrimLeft(text, "0123456789")
	whole := text[:len(text)-len(rest)]
	if whole == "" { // an infinity or NaN
		s.separator = ""
	} else if s.alternate && !strings.HasPrefix(rest, ".") {
		rest = "." + rest
	}
	return s.padNumber(s.signOf(math.Signbit(f) && !math.IsNaN(f)), whole, rest, 3), nil
}

// magnitude spells a float that is not negative.
func (s spec) magnitude(f float64) string {
	const usualPrecision = 6
	precision := s.precision
	if precision < 0 {
		precision = usualPrecision
	}
	verb := strings.ToLower(s.verb)
	switch {
	case verb == "%":
		s.verb = "f"
		return s.magnitude(f*100) + "%"
	case math.IsInf(f, 0):
		return "inf"
	case math.IsNaN(f):
		return "nan"
	case verb == "e" || verb == "f":
		return strconv.FormatFloat(f, verb[0], precision, 64)
	case verb == "" && s.precision < 0:
		return shortest(f)
	}
	return s.significant(f, max(precision, 1))
}

// shortest returns the fewest digits that read back as f.
func shortest(f float64) string {
	if f != 0 && (f < 1e-4 || f >= 1e16) {
		return strconv.FormatFloat(f, 'e', -1, 64)
	}
	return withPoint(strconv.FormatFloat(f, 'f', -1, 64))
}

func withPoint(digits string) string {
	if strings.Contains(digits, ".") {
		return digits
	}
	return digits + ".0"
}

// significant rounds f to so many digits, for the verb g or for no verb.
func (s spec) significant(f float64, digits int) string {
	trim := func(text string) string {
		if s.alternate || !strings.Contains(text, ".") {
			return text
		}
		return strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
	}
	mantissa, power, _ := strings.Cut(strconv.FormatFloat(f, 'e', digits-1, 64), "e")
	exponent, _ := strconv.Atoi(power)
	wholeDigits := digits
	if s.verb == "" { // One digit is kept for after the point.
		wholeDigits--
	}
	if exponent < -4 || exponent >= wholeDigits {
		return trim(mantissa) + "e" + power
	}
	text := trim(strconv.FormatFloat(f, 'f', digits-1-exponent, 64))
	if s.verb == "" {
		return withPoint(text)
	}
	return text
}

func (s spec) signOf(negative bool) string {
	if negative {
		return "-"
	}
	return strings.TrimPrefix(s.sign, "-")
}

// padNumber groups the whole digits of a number, and fills it to the width.
// Zeros that fill it are grouped too.
func (s spec) padNumber(prefix, whole, rest string, groupSize int) string {
	if s.zeros && s.align == "" {
		s.align = "="
	}
	if s.separator == "" {
		return s.pad(prefix, whole+rest)
	}
	if s.align == "=" && s.padding() == "0" {
		room := s.width - len(prefix) - len(rest)
		digits := room - (room-1)/(groupSize+1)
		whole = strings.Repeat("0", max(digits-len(whole), 0)) + whole
	}
	var grouped strings.Builder
	for i := range len(whole) {
		if i > 0 && (len(whole)-i)%groupSize == 0 {
			grouped.WriteString(s.separator)
		}
		grouped.WriteByte(whole[i])
	}
	return s.pad(prefix, grouped.String()+rest)
}
