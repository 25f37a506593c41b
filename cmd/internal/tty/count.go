package tty

import "strconv"

// Plural returns the form of a regular noun that follows the number n.
func Plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return noun
}

// Counted returns "1 file" or "2 files".
func Counted(n int, noun string) string { return strconv.Itoa(n) + " " + Plural(n, noun) }
