package engine

import (
	"fmt"
	"strings"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/lang/value"
)

func (s *strand) loop(step *Step) end {
	items, failure := s.items(step)
	if failure != nil {
		return s.abort(step, failure)
	}
	defer items.close()
	f := s.newFork(step, items, items.count)
	if s.run.followed() {
		f.seen = new(LoopCount)
		s.emit(Event{Kind: LoopStarted, Path: s.path(step), Count: items.count, Loop: f.seen})
	}
	e := f.run()
	f.gather(e, varLoopOutputs, "\n")
	if s.run.followed() {
		s.emit(Event{Kind: LoopEnded, Path: s.path(step), Status: s.run.statusOf(e), Count: f.started, Loop: f.seen})
	}
	return e
}

// itemSource hands out the iterations from index up to count, or up to the end
// of a stream.
type itemSource struct {
	body   []*Step
	list   starlark.Indexable
	cursor Cursor
	index  int
	count  int       // -1 until a stream ends
	keys   *loopKeys // nil unless the loop has a key
}

func (s *strand) items(step *Step) (*itemSource, *Failure) {
	over, failure := s.evaluate(step, RoleItems, 1)
	if failure != nil {
		return nil, failure
	}
	items := &itemSource{body: step.Branches[0], count: -1}
	if step.Key != nil {
		items.keys, failure = s.newLoopKeys(step)
		if failure != nil {
			return nil, failure
		}
	}
	if stream, ok := over.(Stream); ok {
		items.cursor, failure = s.host.Open(s.path(step), stream)
		return items, failure
	}
	var err error
	if items.list, err = AsItems(over); err != nil {
		return nil, AsFailure(fmt.Errorf("loop: over %s: %w", step.Subject.Traits().Label, err))
	}
	if items.count = items.list.Len(); step.leastForItems(items.count) > s.run.MaxTasks {
		return nil, s.run.tooManyTasks()
	}
	for i := 0; items.keys != nil && i < items.count; i++ {
		if failure := items.keys.add(items.list.Index(i)); failure != nil {
			return nil, failure
		}
	}
	return items, nil
}

// AsItems returns what a loop over the sealed value v iterates.
func AsItems(v starlark.Value) (starlark.Indexable, error) {
	switch v := v.(type) {
	case *starlark.List:
		return v, nil
	case starlark.Tuple:
		return v, nil
	case starlark.String:
		text := string(v)
		if !strings.HasPrefix(strings.TrimSpace(text), "[") {
			text = value.Unfenced(text)
		}
		if !strings.HasPrefix(strings.TrimSpace(text), "[") {
			return nil, fmt.Errorf("got text that is not a JSON array, want a list")
		}
		list, err := value.ParseJSON(text)
		if err != nil {
			return nil, fmt.Errorf("got text that is not a JSON array: %w", err)
		}
		value.Freeze(list)
		return AsItems(list)
	}
	if value.IsRange(v) {
		return v.(starlark.Indexable), nil
	}
	return nil, fmt.Errorf("got %s, want a list", v.Type())
}

func (i *itemSource) next(b *branch) (ok, more bool, failure *Failure) {
	if i.index == i.count {
		return false, false, nil
	}
	var err error
	if i.cursor == nil {
		b.item = i.list.Index(i.index)
	} else if b.item, err = i.cursor.Next(); err != nil {
		return false, false, AsFailure(err)
	} else if b.item == nil {
		i.count = i.index
		return false, false, nil
	}
	if i.keys != nil && i.cursor != nil {
		if failure := i.keys.add(b.item); failure != nil {
			return false, false, failure
		}
	}
	if i.keys != nil {
		b.key = i.keys.keys[i.index]
	}
	b.index, b.rank, b.steps = i.index, i.index, i.body
	i.index++
	return true, i.index != i.count, nil
}

func (*itemSource) ended(*worker) {}

func (i *itemSource) close() {
	if i.cursor != nil {
		_ = i.cursor.Close() // it only read
	}
}

// iterationEnded records an iteration in which something failed.
func (w *worker) iterationEnded() {
	at, status := Path{w.fork.step, *w.fork.outer}, Completed
	if w.first != nil {
		status = Failed
		w.log.addDetail(&detail{Record: Record{
			Path: at, Status: Failed, Output: starlark.None, Failure: w.first.Failure, iteration: w.branch.index + 1,
		}})
	}
	if w.fork.seen == nil || w.end == cancelled {
		return
	}
	if w.fork.seen.Add(status); w.run.Observed {
		w.emit(Event{Kind: IterationEnded, Path: at, Status: status, Count: w.branch.index})
	}
}

func (s *strand) parallel(step *Step) end {
	f := s.newFork(step, &branchSource{branches: step.Branches}, len(step.Branches))
	e := f.run()
	f.gather(e, varParallelOutputs, "\n---\n")
	return e
}

// branchSource hands out the branches of a parallel.
type branchSource struct {
	branches [][]*Step
	index    int
}

func (p *branchSource) next(b *branch) (ok, more bool, failure *Failure) {
	if p.index == len(p.branches) {
		return false, false, nil
	}
	b.index, b.rank, b.steps = p.index, p.index, p.branches[p.index]
	p.index++
	return true, p.index < len(p.branches), nil
}

func (*branchSource) ended(*worker) {}
