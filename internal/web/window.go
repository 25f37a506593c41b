package web

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/starflow-lang/starflow/engine/journal"
)

// This file and timeline.go have their twins in assets/report.js. A test compares their answers.

// A filter picks and orders tasks. Its zero value is the run's tasks in graph order.
type filter struct {
	status   string // a status, "retried" or "former"
	step     int    // with the steps inside it
	group    int
	search   string
	from, to moment // if to is set, the tasks that were under way in between
	sort     string // "slowest", "latest" or "tokens"
}

// A window is some of the tasks that match a filter.
type window struct {
	Total  int     `json:"total"`
	Offset int     `json:"offset"`
	Tasks  []*task `json:"tasks"`
}

const windowSize = 50

// window returns the tasks from an offset on, or the last ones if there are too few.
func (x *index) window(ctx context.Context, f filter, offset int) (*window, error) {
	if x.lastFilter == nil || *x.lastFilter != f {
		matches, err := x.matches(ctx, f)
		if err != nil {
			return nil, err
		}
		x.lastFilter = &f
		x.lastMatches = matches
	}
	w := &window{Total: len(x.lastMatches), Tasks: []*task{}}
	w.Offset = max(0, min(offset, (w.Total-1)/windowSize*windowSize))
	for _, number := range x.lastMatches[w.Offset:min(w.Offset+windowSize, w.Total)] {
		t := x.describe(int(number), clipTo(shortestText))
		t.Attempts = nil
		t.Spans = nil
		w.Tasks = append(w.Tasks, t)
	}
	return w, nil
}

// matches returns the numbers of the rows that a filter picks, in its order.
func (x *index) matches(ctx context.Context, f filter) ([]int32, error) {
	wantsFormer := f.status == "former"
	isInside := x.stepsInside(f.step)
	search := strings.ToLower(f.search)
	end := x.end()
	var matches []int32
	for number := range x.rows {
		r := &x.rows[number]
		switch {
		case (number >= x.current) != wantsFormer:
		case !r.hasStatus(f.status):
		case f.step > 0 && (r.step < 0 || !isInside[r.step]):
		case f.group > 0 && int(r.group) != f.group:
		case f.to > 0 && !r.overlaps(f.from, f.to, end):
		case search != "" && ctx.Err() != nil:
			return nil, ctx.Err()
		case search == "" || x.mentions(number, search):
			matches = append(matches, int32(number))
		}
	}
	if key := sortKey(f.sort, end); key != nil {
		slices.SortFunc(matches, func(a, b int32) int {
			return cmp.Or(cmp.Compare(key(&x.rows[b]), key(&x.rows[a])), cmp.Compare(a, b))
		})
	}
	return matches, nil
}

// sortKey returns what an order puts the largest of first, or nil for graph order.
func sortKey(order string, end moment) func(*row) int64 {
	switch order {
	case "slowest":
		return func(r *row) int64 { return int64(r.took(end)) }
	case "latest":
		return func(r *row) int64 { return int64(max(r.began, r.ended)) }
	case "tokens":
		return func(r *row) int64 { return int64(r.tokens) }
	}
	return nil
}

func (r *row) hasStatus(status string) bool {
	switch status {
	case "", "former":
		return true
	case "retried":
		return r.retried
	}
	return r.status == journal.Status(status)
}

// stepsInside says of each step whether it is outer, or lies in it.
func (x *index) stepsInside(outer int) []bool {
	inside := make([]bool, len(x.history.Graph))
	for i, step := range x.history.Graph {
		inside[i] = i == outer || step.Parent >= 0 && inside[step.Parent]
	}
	return inside
}

// mentions reports whether any text of a task holds search, which is in lower case.
func (x *index) mentions(number int, search string) bool {
	found := false
	look := func(text string) string {
		found = found || strings.Contains(strings.ToLower(plain(text)), search)
		return ""
	}
	t := x.describe(number, look)
	look(t.Path)
	for _, item := range t.Items {
		look(item)
	}
	return found
}

// find returns the task with an id, or nil.
func (x *index) find(id string) *task {
	if digits, isFormer := strings.CutPrefix(id, formerPrefix); isFormer {
		number, err := strconv.Atoi(digits)
		if err != nil || number < 0 || number >= len(x.rows)-x.current {
			return nil
		}
		return x.describeWhole(x.current + number)
	}
	for number := range x.current {
		r := &x.rows[number]
		if cmp.Or(x.history.Path(r.ref), x.history.Graph[0].Name) == id {
			return x.describeWhole(number)
		}
	}
	return nil
}
