package engine

import (
	"fmt"
	"sync"
	"sync/atomic"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/lang/value"
)

// An end is how a step ended. Where branches end differently, the greatest wins.
type end uint8

const (
	goOn end = iota
	waiting
	cancelled
	finishedEarly
	halted
)

// run is what all the strands of a run share.
type run struct {
	Options
	plan         *Plan
	recorded     bool // the run's hosts are each a [Recorder]
	version      Version
	keepsHistory bool
	historyLock  sync.Mutex
	history      []Attempt
}

// A strand runs steps one after another.
type strand struct {
	run     *run
	host    Host
	log     *log
	scope   *scope
	indexes Indexes
	tasks   *atomic.Int64 // how many count against the limit so far

	undoable *undoList // nil if nothing that the strand does can be undone
	standing
	tooLate  bool    // the branch began after its fork was halted
	failFast *worker // the nearest enclosing branch of a fail_fast fork
	tally

	call  Call
	spare *fork  // the last that it ran, for reuse
	event *Event // made on first use
}

// A standing is what a strand's steps so far leave to the next.
type standing struct {
	previous   starlark.Value // may be deferred
	lastFailed bool           // the last step that ran failed, and was continued past
	produced   bool           // a step has given an output since the workflow or the branch began
	passedOn   bool           // an approval has been passed with no output to pass on
	unchecked  bool           // a step has given an output since the last gate
}

// A tally is what a branch reports to the strand that forked it.
type tally struct {
	first     *Fault // the first failure
	halt      *Fault // the failure that ended the strand
	exhausted bool   // a limit was passed, so nothing more may start
	counted   int    // tasks charged to the limit
	usage     Usage
	parked    *Failure // the first that was Parked
	worked    bool     // the host has made an attempt at a task
	undone    int
	files     []WrittenFile // only within a concurrent fork
}

func (s *strand) path(step *Step) Path { return Path{step, s.indexes} }

// sequence is the one loop over steps, at every depth.
func (s *strand) sequence(steps []*Step) end {
	if s.run.Delegates {
		return s.sequenceWidely(steps)
	}
	for _, step := range steps {
		if e := s.walk(step); e != goOn {
			return e
		}
	}
	return goOn
}

// cancelled reports whether the strand may start no more user code. It still
// walks on to its next task, so that the task is recorded as cancelled.
func (s *strand) cancelled() bool { return s.tooLate || s.host.Cancelled() }

func (s *strand) walk(step *Step) end {
	switch step.Kind {
	case KindTask:
		return s.task(step)
	case KindLoop:
		return s.loop(step)
	case KindParallel:
		return s.parallel(step)
	case KindTeam:
		return s.team(step)
	case KindRoute:
		return s.route(step)
	case KindWhen:
		return s.when(step)
	case KindRepeat:
		return s.repeat(step)
	default:
		return s.nestedFlow(step)
	}
}

// give makes v the output that the next step gets.
func (s *strand) give(v starlark.Value) {
	s.previous, s.lastFailed, s.produced, s.unchecked = v, false, true, true
}

// passOn ends a step that gives what it got. At the start of a nested workflow
// that is nothing yet, and the workflow passes on the output from before it.
func (s *strand) passOn() {
	if s.previous != starlark.None {
		s.give(s.previous)
		return
	}
	s.lastFailed = false
	s.passedOn = true
	s.unchecked = true
}

// park ends a step whose call the host has declined for now.
func (s *strand) park(failure *Failure) end {
	if s.parked == nil {
		s.parked = failure
	}
	return waiting
}

// prepare readies the strand's one Call.
func (s *strand) prepare(step *Step, role Role, attempt int) *Call {
	c := &s.call
	// Writing a pointer is slow while the collector runs, and most stay as they are.
	if c.strand != s || c.Subject != nil || c.overlay != nil || c.OnRead != nil || c.Witness != nil || c.Answer != nil {
		*c = Call{strand: s, RunID: s.run.RunID}
	}
	put(&c.Step, step)
	put(&c.Outer, s.indexes.Outer)
	c.Path.Index, c.Role, c.Index, c.Attempt = s.indexes.Index, role, 0, attempt
	return c
}

// put stores a pointer unless it is there already.
func put[T any](at **T, pointer *T) {
	if *at != pointer {
		*at = pointer
	}
}

// evaluate gets the value of a condition or of another subject.
func (s *strand) evaluate(step *Step, role Role, attempt int) (starlark.Value, *Failure) {
	c := s.prepare(step, role, attempt)
	if e, ok := c.Code().(*Expr); ok {
		if v := s.run.Constants[step]; v != nil {
			return v, nil
		}
		v, err := e.eval(c)
		if err != nil {
			return nil, AsFailure(err)
		}
		return v, nil
	}
	if s.cancelled() {
		return nil, interrupted()
	}
	outcome := s.host.Call(c)
	s.usage.Add(outcome.Usage)
	return outcome.Value, outcome.Failure
}

// fail notes a failure that no retry will mend, and is the one place that
// decides whether the workflow goes on.
func (s *strand) fail(at Path, failure *Failure, mayContinue bool) end {
	fault := &Fault{at, failure}
	if s.run.recorded {
		s.host.(Recorder).Failed(*fault)
	}
	if s.first == nil {
		s.first = fault
	}
	s.exhausted = s.exhausted || failure.Kind == Exhausted
	s.haltFailFast()
	if mayContinue && !s.exhausted && s.failFast == nil {
		s.lastFailed = true
		return goOn
	}
	s.halt = fault
	return halted
}

// haltFailFast cancels the other branches of each fail_fast fork around the strand.
func (s *strand) haltFailFast() {
	for w := s.failFast; w != nil; w = w.fork.parent.failFast {
		w.haltOthers()
	}
}

// abort ends a pattern with an error of its own.
func (s *strand) abort(step *Step, failure *Failure) end {
	if failure.Kind == Interrupted {
		return cancelled
	}
	if failure.Kind == Parked {
		return s.park(failure)
	}
	at := s.path(step)
	s.log.addDetail(&detail{Record: Record{Path: at, Failure: failure}, original: true, faultOnly: true})
	return s.fail(at, failure, false)
}

func (s *strand) abortf(step *Step, format string, args ...any) end {
	return s.abort(step, AsFailure(fmt.Errorf(format, args...)))
}

// count charges one task to the run's limit.
func (s *strand) count() *Failure {
	if s.counted++; s.tasks.Add(1) > int64(s.run.MaxTasks) {
		return s.run.tooManyTasks()
	}
	return nil
}

func (r *run) tooManyTasks() *Failure {
	return AsFailure(fmt.Errorf("task %w: a run may have %d tasks", value.ErrLimit, r.MaxTasks))
}

// emit reports an event. Callers check first that it is wanted, to save building it.
func (s *strand) emit(e Event) {
	if s.event == nil {
		s.event = new(Event)
	}
	*s.event = e
	s.host.Emit(s.event)
}
