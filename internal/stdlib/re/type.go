package re

import (
	"maps"
	"slices"

	"github.com/starflow-lang/starflow/lang/script"
)

// MatchType describes a match.
func MatchType() script.Type {
	t := script.Type{
		Name: "match",
		Doc:  "What `re.search`, `re.match` and `re.fullmatch` return. `m[1]` is short for `m.group(1)`.",
	}
	for _, name := range slices.Sorted(maps.Keys(methods())) {
		t.Methods = append(t.Methods, methods()[name])
	}
	return t
}
