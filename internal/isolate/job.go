package isolate

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/starflow-lang/starflow/lang/value"
)

// A job is one use of a child by the parent: a top level, a run or a query. The
// goroutine that asked for it receives the child's messages, so nothing is told
// to an audience once the job is over.
type job struct {
	*Pool
	side
	follower
	ctx      context.Context
	spans    map[uint64]*openSpan
	child    *child // nil if it has none, or that has died
	reusable bool
	unwatch  func()

	mu       sync.Mutex
	deadline *time.Timer
	due      time.Time
	paused   int
	pausedAt time.Time
	tickets  map[int]func() // ends each call that a rate limit has admitted
	ticket   int
}

func (p *Pool) newJob(ctx context.Context, audience *Audience) *job {
	j := &job{Pool: p, ctx: ctx, spans: map[uint64]*openSpan{}, tickets: map[int]func(){}}
	j.audience, j.budget = audience, &budget{most: p.limits.Transfer}
	j.errors = &errorCodec{ctx: ctx, keeping: j.budget.lease(), store: audience.shared()}
	// The child says when each call is cancelled: those of a cleanup are not.
	lasting := context.WithoutCancel(ctx)
	j.context = func(span uint64) context.Context { return j.underSpan(lasting, span) }
	j.serveGrants()
	j.serveRuns()
	return j
}

func (j *job) spawn() error {
	c, err := spawn(j.limits.Memory)
	if err == nil {
		j.adopt(c)
	}
	return err
}

func killedAfter(limit time.Duration) error {
	return fmt.Errorf("time %w: the script was killed after %s", value.ErrLimit, limit)
}

// errSlowToStop is the verdict on a child that was cancelled, and outlasted its grace.
type errSlowToStop struct{ cause error }

func (e errSlowToStop) Unwrap() error { return e.cause }
func (errSlowToStop) Error() string {
	return "the script was cancelled, and was killed as it did not stop in time"
}

// adopt makes c the job's child, and kills it at the deadline, or a grace after cancellation.
func (j *job) adopt(c *child) {
	j.child, j.reusable, j.due = c, true, time.Now().Add(j.limits.Deadline)
	j.deadline = time.AfterFunc(j.limits.Deadline, func() { c.kill(killedAfter(j.limits.Deadline)) })
	over, watched := make(chan struct{}), make(chan struct{})
	stop := context.AfterFunc(j.ctx, func() {
		defer close(watched)
		select {
		case <-over:
			return
		case <-time.After(j.limits.Grace):
		}
		c.kill(errSlowToStop{j.ctx.Err()})
	})
	j.unwatch = func() {
		j.mu.Lock()
		if !j.deadline.Stop() {
			j.reusable = false // its kill may be yet to come
		}
		j.deadline = nil
		j.mu.Unlock()
		if close(over); !stop() {
			<-watched
		}
	}
}

// pause stops the clock of the deadline until resume is called.
func (j *job) pause() (resume func()) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.paused++; j.paused == 1 && j.deadline != nil {
		j.pausedAt = time.Now()
		j.deadline.Stop()
	}
	return func() {
		j.mu.Lock()
		defer j.mu.Unlock()
		if j.paused--; j.paused == 0 && j.deadline != nil {
			j.due = j.due.Add(time.Since(j.pausedAt))
			j.deadline.Reset(time.Until(j.due))
		}
	}
}

// ask makes a request of the job's child, which ctx cancels, and answers the
// child's own until the reply comes or the child dies.
func ask[In, Out any](ctx context.Context, j *job, m method[In, Out], in In) (out Out, _ error) {
	c, reusable := j.child, j.reusable
	j.reusable = false // in case the audience panics
	// The greeting comes first, or much on the child's stdout could block both sides.
	err := c.awaitGreeting()
	if err == nil {
		started := c.start(ctx, header{Method: uint8(m)}, &in, &out)
		defer started.stop()
		for err == nil {
			select {
			case <-started.done:
				j.reusable = reusable
				return out, started.err
			default:
				err = c.receive(&j.side)
			}
		}
	}
	j.unwatch()
	j.child, err = nil, c.autopsy(err)
	c.abandon(j.limits.Grace)
	j.endSpans(err)
	j.cutOff(err)
	return *new(Out), err
}

// end lets go of the child.
func (j *job) end() {
	c := j.child
	if j.leaveRun(); c == nil {
		return
	}
	j.unwatch()
	if !j.reusable || c.verdict.Load() != nil || !j.keep(c) {
		c.bury()
		c.abandon(j.limits.Grace)
	}
}
