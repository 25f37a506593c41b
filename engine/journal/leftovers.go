package journal

import (
	"fmt"
	"strings"

	"github.com/starflow-lang/starflow/internal/process"
)

// markOf returns the text that the processes of one call carry in their environment.
func markOf(runID string, at address, began int64) string {
	return fmt.Sprintf("%s:%d:%d:%d", runID, at.step, at.iteration, began)
}

// endLeftovers ends the processes that a killed run left of calls that had not
// ended. Those that a finished command left running on purpose are spared.
func (l *ledger) endLeftovers(runID string) error {
	if !l.wasKilled() {
		return nil
	}
	return process.EndLeftovers(l.leftovers(runID))
}

// hasLeftovers reports whether endLeftovers would find a process.
func (l *ledger) hasLeftovers(runID string) (bool, error) {
	return process.HasLeftovers(l.leftovers(runID))
}

// leftovers returns how the processes of the calls that have not ended are known.
func (l *ledger) leftovers(runID string) (unfinished func(mark string) bool, started []string) {
	for _, processes := range l.processes {
		started = append(started, processes...)
	}
	return func(mark string) bool {
		rest, isOurs := strings.CutPrefix(mark, runID+":")
		var at address
		var began int64
		_, err := fmt.Sscanf(rest, "%d:%d:%d", &at.step, &at.iteration, &began)
		return isOurs && err == nil && !l.hasEnded(at, began)
	}, started
}

// hasEnded reports whether the log says how a call ended.
func (l *ledger) hasEnded(at address, began int64) bool {
	key, err := l.resolve(at)
	v := l.visits[key]
	if err != nil || v == nil {
		return false
	}
	for e := v.last; e != nil; e = e.previous {
		if c := e.head(); c.began == began && !c.has(callBegun) {
			return true
		}
	}
	return false
}
