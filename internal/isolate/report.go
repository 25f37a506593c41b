package isolate

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/starflow-lang/starflow/builtins"
	"github.com/starflow-lang/starflow/engine"
)

// pulseEvery is how stale the host's view of loops and running tasks may be.
const pulseEvery = 50 * time.Millisecond

// A reporter tells the parent of runs, one after another.
type reporter struct {
	guest             *Guest
	errors            *errorCodec
	observed, watched bool

	mu       sync.Mutex
	loops    map[*engine.LoopCount]int
	lastLoop int
	stop     func() // of the pulse, or nil
}

// Begin must return nil before the launch runs.
func (r *reporter) Begin(launch *builtins.Launch, byScript bool) error {
	if r.stopPulse(); byScript {
		r.guest.becomeUnique("the script starts its own runs")
	}
	_, err := beginRun.call(context.Background(), r.guest.conn, beginning{
		launch.Options.RunID, byScript, cmp.Or(launch.Options.Timeout, launch.Plan.Root.Workflow.Timeout), launch.Plan.PackSkeleton(),
	})
	if err != nil || !r.observed && !r.watched {
		return err
	}
	if r.loops = map[*engine.LoopCount]int{}; r.observed {
		launch.Observer = r.observe
	} else {
		launch.Outliner = r.observe
	}
	activities := new(builtins.Activities)
	if r.watched {
		activities = launch.Track()
	}
	r.startPulse(activities)
	return nil
}

// Recorded says that the store has the run.
func (r *reporter) Recorded(string) {
	_, _ = noteRecord.call(context.Background(), r.guest.conn, none{}) // it cannot fail
}

// End sends the result, or why it cannot.
func (r *reporter) End(result *engine.Result) {
	r.stopPulse()
	packed, err := r.packResult(*result)
	if err != nil && result.Reason != "" {
		err = fmt.Errorf("%.1000s; and its result is too large: %w", r.guest.runtime.World.Secrets.Mask(result.Reason), err)
	}
	endRun.notify(r.guest.conn, ending{packed, r.errors.pack(err)})
}

// codec returns one that gives up where the parent would.
func (r *reporter) codec() *engine.Codec {
	return &engine.Codec{
		Secrets: &r.guest.runtime.World.Secrets, Masked: true, PackCause: r.errors.packCause,
		Spend: (&budget{most: r.guest.transfer}).lease().spend,
	}
}

// annotated returns the fault's failure with its source line, as the parent has no sources.
func (r *reporter) annotated(fault engine.Fault) *engine.Failure {
	failure, described := *fault.Failure, r.guest.runtime.Describe(fault)
	failure.Pos, failure.Source, failure.Hint = described.Pos, described.Source, described.Hint
	return &failure
}

func (r *reporter) packResult(result engine.Result) (_ *engine.PackedResult, err error) {
	defer engine.CatchCodecError(&err)
	codec, records := r.codec(), len(result.Errors)+len(result.History)
	for range result.Records() {
		records++
	}
	if err := codec.Spend(records * recordSize); err != nil {
		return nil, err
	}
	faults := make([]engine.Fault, len(result.Errors))
	for i, fault := range result.Errors {
		faults[i] = engine.Fault{Path: fault.Path, Failure: r.annotated(fault)}
	}
	if result.Errors = faults; result.Halt != nil {
		result.Halt = &engine.Fault{Path: result.Halt.Path, Failure: r.annotated(*result.Halt)}
	}
	return codec.PackResult(&result), nil
}

func (r *reporter) observe(e *engine.Event) {
	shown := *e
	if e.Failure != nil {
		shown.Failure = r.annotated(engine.Fault{Path: e.Path, Failure: e.Failure})
	}
	codec := r.codec()
	codec.Spend = nil // an event cannot fail a run here, so the parent judges its size
	told := event{Event: codec.PackEvent(&shown), Replayed: e.Replayed}
	if e.Loop != nil {
		r.mu.Lock()
		if e.Kind == engine.LoopStarted {
			r.lastLoop++
			r.loops[e.Loop] = r.lastLoop
		}
		if told.Loop = r.count(e.Loop); e.Kind == engine.LoopEnded {
			delete(r.loops, e.Loop)
		}
		r.mu.Unlock()
	}
	reportEvent.notify(r.guest.conn, told)
}

func (r *reporter) count(loop *engine.LoopCount) loopCount {
	return loopCount{r.loops[loop], loop.Ended.Load(), loop.Failed.Load()}
}

func (r *reporter) startPulse(activities *builtins.Activities) {
	stop := make(chan struct{})
	var beating sync.WaitGroup
	beating.Go(func() {
		ticker := time.NewTicker(pulseEvery)
		defer ticker.Stop()
		for wasBusy := false; ; {
			select {
			case <-stop:
				return
			case <-ticker.C:
			}
			var p pulse
			for _, a := range activities.Sample() {
				p.Running = append(p.Running, activity{a.Path.Pack(), a.Attempt})
			}
			r.mu.Lock()
			for loop := range r.loops {
				p.Loops = append(p.Loops, r.count(loop))
			}
			r.mu.Unlock()
			busy := p.Running != nil || p.Loops != nil
			if busy || wasBusy {
				reportPulse.notify(r.guest.conn, p)
			}
			wasBusy = busy
		}
	})
	r.stop = func() {
		close(stop)
		beating.Wait()
	}
}

func (r *reporter) stopPulse() {
	if r.stop != nil {
		r.stop()
		r.stop = nil
	}
}
