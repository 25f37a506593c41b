package diag

import (
	"fmt"
	"strings"
)

// DidYouMean returns ` (did you mean "x"?)` for the candidate x that name most
// likely misspells, ready to append to a message, or "" if none is close.
func DidYouMean(name string, candidates []string) string {
	if best := Closest(name, candidates); best != "" {
		return fmt.Sprintf(" (did you mean %q?)", best)
	}
	return ""
}

// Closest returns the candidate that name most likely misspells, or "".
func Closest(name string, candidates []string) string {
	const longestName = 100
	if len(name) > longestName {
		return ""
	}
	typed := []rune(strings.ToLower(name))
	best := ""
	bestDistance := max(len(typed)/3, 1) + 1
	for _, candidate := range candidates {
		if candidate == name || len(candidate) > longestName {
			continue
		}
		d := distance(typed, []rune(strings.ToLower(candidate)))
		if d < len(typed) && (d < bestDistance || d == bestDistance && candidate < best) {
			best = candidate
			bestDistance = d
		}
	}
	return best
}

// distance counts the insertions, deletions, replacements and swaps of
// neighbours that turn a into b.
func distance(a, b []rune) int {
	// Each row holds the distances from one prefix of a to every prefix of b.
	twoAbove := make([]int, len(b)+1)
	above := make([]int, len(b)+1)
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := 1; i <= len(a); i++ {
		twoAbove, above, row = above, row, twoAbove
		row[0] = i
		for j := 1; j <= len(b); j++ {
			replace := above[j-1]
			if a[i-1] != b[j-1] {
				replace++
			}
			row[j] = min(replace, above[j]+1, row[j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], twoAbove[j-2]+1)
			}
		}
	}
	return row[len(b)]
}
