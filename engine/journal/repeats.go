package journal

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
)

// repeats counts the finished tasks that a resume runs again, by step and by reason.
type repeats struct {
	mu     sync.Mutex
	counts map[repeatCause]int
}

type repeatCause struct {
	node *node
	why  string
}

// note counts one task. One with no reason was cut off before its task had finished, and is left out.
func (r *repeats) note(n *node, why string) {
	if why == "" {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.counts == nil {
		r.counts = map[repeatCause]int{}
	}
	r.counts[repeatCause{n, why}]++
}

// lines returns a sentence for each step and reason, in graph order. No strand may be running.
func (r *repeats) lines() []string {
	causes := slices.SortedFunc(maps.Keys(r.counts), func(a, b repeatCause) int {
		return cmp.Or(cmp.Compare(a.node.order, b.node.order), cmp.Compare(a.why, b.why))
	})
	lines := make([]string, len(causes))
	for i, cause := range causes {
		tasks := cause.node.pattern()
		if cause.node.loop != nil {
			tasks += fmt.Sprintf(" (%s)", counted(r.counts[cause], "task"))
		}
		lines[i] = fmt.Sprintf("%s ran again: %s", tasks, cause.why)
	}
	return lines
}

func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
