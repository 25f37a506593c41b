package isolate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/starflow-lang/starflow/builtins"
	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/lang/value"
)

// An Audience is who asks for runs and follows them. All that it is told is
// masked. Its functions are called on the goroutine that asked for the job.
type Audience struct {
	Settings Settings
	// Store may be nil.
	Store                   engine.Store
	Observed, Watched, Asks bool

	// Admit may refuse a run that is about to begin.
	Admit func(runID, workflow string, byScript bool) error
	// Begin is called before the first step, once the store has the run.
	Begin func(runID string) *Follower
	End   func(*engine.Result)
}

// A Follower hears of one run as it goes on.
type Follower struct {
	Observe func(*engine.Event)
	Running func([]engine.Attempt)
	// Ask is called from many goroutines.
	Ask builtins.Asker
}

func (a *Audience) shared() engine.SharedStore {
	store, _ := a.Store.(engine.SharedStore)
	return store
}

func (a *Audience) running(variables []value.Entry) (r running, err error) {
	r = running{Settings: a.Settings, Observed: a.Observed, Watched: a.Watched, Asks: a.Asks}
	switch {
	case a.Store == nil:
	case a.shared() == nil:
		return r, fmt.Errorf("a %T cannot record an isolated run, as no other process can open it", a.Store)
	case served.Load() != nil && len(*served.Load()) == 0:
		return r, errors.New("to record an isolated run, say how its process opens the store, as in starflow.ServeIsolated(journal.Reopen)")
	default:
		r.Store = a.shared().Address()
	}
	if len(variables) > 0 {
		r.Variables, err = Encode(value.Dict(variables...))
	}
	return r, err
}

// What the parent spends, beyond the values in them, on each step of a graph and
// each record of a result.
const (
	stepSize   = 512
	recordSize = 160
)

// A follower is the part of a job that follows its runs, one after another.
type follower struct {
	audience *Audience
	ended    bool // the audience has a result

	// The rest is the current run's.
	runID     string
	plan      *engine.Plan
	planned   *lease
	pathSizes []int     // by step
	following *Follower // nil until the run has begun, and once it has ended
	loops     map[int]*engine.LoopCount
	timeout   time.Duration
	atEnd     []func()
	usage     engine.Usage // guarded by job.mu
}

func (j *job) serveRuns() {
	s := &j.side
	beginRun.serveInOrder(s, j.admit)
	noteRecord.serveInOrder(s, func(*request, none) (none, error) {
		j.begin()
		return none{}, nil
	})
	noteCancel.serveInOrder(s, func(*request, none) (none, error) {
		j.killAfter(j.limits.Grace, errSlowToStop{context.Canceled})
		return none{}, nil
	})
	reportEvent.serveInOrder(s, j.hearEvent)
	reportPulse.serveInOrder(s, j.hearPulse)
	endRun.serveInOrder(s, j.hearEnding)
	askApproval.serve(s, func(r *request, q question) (answer, error) {
		defer j.pause()()
		j.mu.Lock()
		following := j.following
		j.mu.Unlock()
		given, err := following.Ask(r.ctx, q.Path, q.Message)
		return answer{given}, err
	})
}

func (j *job) admit(_ *request, b beginning) (_ none, err error) {
	if j.planned != nil {
		j.planned.release()
	}
	j.planned = j.budget.lease()
	if err := j.planned.spend(stepSize * len(b.Plan.Steps)); err != nil {
		return none{}, err
	}
	j.runID, j.plan, j.timeout, j.loops = b.RunID, b.Plan.Unpack(), b.Timeout, map[int]*engine.LoopCount{}
	j.pathSizes = make([]int, len(j.plan.Steps))
	for _, step := range j.plan.Steps[1:] {
		j.pathSizes[step.ID] = j.pathSizes[step.Parent.ID] + len(step.Name) + 8
	}
	if err = j.audience.Admit(b.RunID, j.plan.Root.Name, b.ByScript); err == nil && j.audience.Store == nil {
		j.begin()
	}
	return none{}, err
}

func (j *job) begin() {
	if store := j.audience.shared(); store != nil {
		j.atEnd = append(j.atEnd, store.Supervise(j.runID))
	}
	following := j.audience.Begin(j.runID)
	j.mu.Lock()
	j.following, j.usage = following, engine.Usage{}
	j.mu.Unlock()
	// A timeout cancels the run in the child, which cannot interrupt a builtin.
	if limit := j.timeout + j.limits.Grace; j.timeout > 0 && limit > 0 {
		j.killAfter(limit, killedAfter(limit))
	}
}

// killAfter kills the child unless the current run ends first.
func (j *job) killAfter(wait time.Duration, reason error) {
	c := j.child
	timer := time.AfterFunc(wait, func() { c.kill(reason) })
	j.atEnd = append(j.atEnd, func() {
		if !timer.Stop() {
			c.kill(reason) // now, and not in its next job
		}
	})
}

func (j *job) leaveRun() {
	for _, f := range j.atEnd {
		f()
	}
	j.atEnd = nil
}

func (j *job) codec(r *request) *engine.Codec {
	return &engine.Codec{Spend: r.spend, UnpackCause: j.errors.unpackCause}
}

func (j *job) count(heard loopCount) *engine.LoopCount {
	count := j.loops[heard.ID]
	if count != nil {
		count.Ended.Store(max(heard.Ended, count.Ended.Load()))
		count.Failed.Store(max(heard.Failed, count.Failed.Load()))
	}
	return count
}

func (j *job) hearEvent(r *request, heard event) (_ none, err error) {
	defer engine.CatchCodecError(&err)
	e := j.codec(r).UnpackEvent(j.plan, heard.Event)
	if e.Kind == engine.LoopStarted {
		j.loops[heard.Loop.ID] = new(engine.LoopCount)
	}
	if e.Replayed, e.Loop = heard.Replayed, j.count(heard.Loop); e.Kind == engine.LoopEnded {
		delete(j.loops, heard.Loop.ID)
	}
	j.following.Observe(e)
	return none{}, nil
}

func (j *job) hearPulse(_ *request, p pulse) (none, error) {
	if j.following == nil {
		return none{}, nil // the store is yet to take the run
	}
	for _, heard := range p.Loops {
		j.count(heard)
	}
	attempts := make([]engine.Attempt, len(p.Running))
	for i, a := range p.Running {
		attempts[i] = engine.Attempt{Path: a.Path.Unpack(j.plan), Number: a.Attempt}
	}
	j.following.Running(attempts)
	return none{}, nil
}

func (j *job) hearEnding(r *request, e ending) (none, error) {
	if e.Unsent != nil {
		j.cutOff(j.errors.unpack(e.Unsent))
	} else if result, err := j.unpackResult(r, e.Result); err != nil {
		j.cutOff(err)
	} else {
		j.finish(result)
	}
	return none{}, nil
}

func (j *job) unpackResult(r *request, packed *engine.PackedResult) (result *engine.Result, err error) {
	defer engine.CatchCodecError(&err)
	// Each path is text by the time that a host reads it.
	cost := 0
	result = j.codec(r).UnpackResult(j.plan, packed)
	for record := range result.Records() {
		cost += recordSize + j.pathSizes[record.Path.Step.ID]
	}
	for _, fault := range result.Errors {
		cost += recordSize + j.pathSizes[fault.Path.Step.ID]
	}
	for _, attempt := range result.History {
		cost += recordSize + j.pathSizes[attempt.Path.Step.ID]
	}
	return result, r.spend(cost)
}

// cutOff ends the current run, if there is one, whose own result will never come.
func (j *job) cutOff(why error) {
	if j.following == nil {
		return
	}
	result := j.plan.Unfinished(j.runID, engine.Cancelled, why.Error(), nil)
	fail := func(err error) {
		result.Errors = append(result.Errors, engine.Fault{Path: engine.Path{Step: j.plan.Root}, Failure: engine.Fail(engine.Exhausted, err)})
	}
	if _, cancelled := errors.AsType[errSlowToStop](why); !cancelled {
		fail(why)
		result.Status, result.Halt = engine.Failed, &result.Errors[0]
	}
	j.mu.Lock()
	result.Usage = j.usage
	j.mu.Unlock()
	if store := j.audience.shared(); store != nil {
		if err := store.Abandon(result); err != nil {
			fail(err)
		}
	}
	j.finish(result)
}

func (j *job) finish(result *engine.Result) {
	j.leaveRun()
	j.following.Running(nil)
	j.mu.Lock()
	j.following, j.ended = nil, true
	j.mu.Unlock()
	j.audience.End(result)
}
