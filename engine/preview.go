package engine

import (
	"fmt"
	"time"
)

// HasPreview reports whether the plan has a loop that [Options.First] can pause.
func (p *Plan) HasPreview() bool {
	for _, step := range p.Steps {
		if step.Kind == KindLoop && !step.isCleanupOrUndo() {
			return true
		}
	}
	return false
}

// isCleanupOrUndo reports whether a step is, or lies in, a cleanup or an undo.
func (s *Step) isCleanupOrUndo() bool {
	for step := s; step != nil; step = step.Parent {
		if step.Cleanup || step.Undo {
			return true
		}
	}
	return false
}

// preview is [fork.run] for the first items of a loop.
func (f *fork) preview(items *itemSource) End {
	s := f.parent
	items.first = s.run.First
	items.mostItems = s.run.MaxTasks
	f.samples = items.count > items.first
	if items.cursor != nil {
		ahead := &AheadCursor{Cursor: items.cursor}
		items.cursor = ahead
		for read := 0; read < items.first && ahead.ReadAhead() != nil; {
			read++
		}
		f.samples = ahead.ReadAhead() != nil
	}
	began := s.host.Now()
	e := f.run()
	if items.paused != nil {
		items.paused.Message = f.project(items, s.host.Now().Sub(began))
	}
	return e
}

// endPreview counts the items that are left. If there are any, it returns the failure that parks the loop.
func (i *itemSource) endPreview() *Failure {
	for i.count < 0 && i.index <= i.mostItems {
		item, failure := i.read()
		if failure != nil {
			return failure
		}
		if item != nil {
			i.index++
		}
	}
	if i.count == i.first {
		return nil
	}
	i.paused = &Failure{Kind: Parked, Message: PreviewEnded}
	return i.paused
}

// project says what a loop would take in all, if the rest of its items are like the first.
func (f *fork) project(items *itemSource, took time.Duration) string {
	total := max(items.count, items.index)
	scale := float64(total) / float64(items.first)
	tokens := int(float64(f.Usage.TotalTokens) * scale)

	workers := 1
	if f.step.Fork.Concurrent {
		workers = f.limit
	}
	if workers <= 0 {
		workers = total
	}
	took = took / time.Duration(divideUp(items.first, workers)) * time.Duration(divideUp(total, workers))
	for limit, tasks := range rateLimitsIn(f.step, map[*RateLimit]int{}) {
		took = max(took, limit.Per*time.Duration(divideUp(total*tasks, limit.Count)-1))
		if limit.Tokens != nil {
			took = max(took, limit.Per*time.Duration(divideUp(tokens, limit.Tokens.Tokens)-1))
		}
	}

	projected := max(took.Round(time.Second), time.Second).String()
	if dollars, known := f.Usage.Cost(); tokens > 0 && known {
		projected = fmt.Sprintf("%s tokens, %s and %s", withCommas(tokens), FormatDollars(dollars*scale), projected)
	} else if tokens > 0 {
		projected = fmt.Sprintf("%s tokens at an unknown price, and %s", withCommas(tokens), projected)
	}
	for outer := f.step.Parent; outer != nil; outer = outer.Parent {
		if outer.Kind == KindLoop {
			projected += ", for one item of " + outer.Place()
			break
		}
	}
	const format = "%s%s of the %s items of %s have run, and all of them would take about %s"
	return fmt.Sprintf(format, PreviewEnded, withCommas(items.first), withCommas(total), f.step.Place(), projected)
}

// rateLimitsIn counts, for each rate limit, the tasks below a step that have it.
func rateLimitsIn(step *Step, counts map[*RateLimit]int) map[*RateLimit]int {
	if step.Kind == KindTask {
		if step.Task.RateLimit != nil {
			counts[step.Task.RateLimit]++
		}
		return counts
	}
	for _, branch := range step.Branches {
		for _, child := range branch {
			rateLimitsIn(child, counts)
		}
	}
	return counts
}
