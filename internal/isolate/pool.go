package isolate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.starlark.net/starlark"

	"github.com/starflow-lang/starflow/engine"
	"github.com/starflow-lang/starflow/lang/value"
)

const (
	mostIdle = 8
	idleTime = 5 * time.Second
	// mostRated bounds the calls that the host remembers for one program's rate limits.
	mostRated = 1_000_000
)

// A Pool is one program in any number of children. It is safe for concurrent use.
type Pool struct {
	Summary
	host    *Host
	limits  Limits
	loading loading
	rates   []*engine.RateLimit
	unique  string // why only the first child can have the program, or ""

	mu       sync.Mutex
	idle     []*child
	closed   bool
	expiring sync.WaitGroup
}

// Load runs a script's top level in a child. audience follows the runs that it
// starts. Under [Script.Inspect], there may be both a pool and an error.
func Load(ctx context.Context, limits Limits, host *Host, s Script, audience *Audience) (*Pool, error) {
	p := &Pool{host: host, limits: limits.OrDefaults()}
	run, err := audience.running(nil)
	if err = errors.Join(checkServing(), p.limits.check(), err); err != nil {
		return nil, err
	}
	p.loading = loading{Script: s, Grants: host.grants(), Transfer: p.limits.Transfer, Run: run}
	j := p.newJob(ctx, audience)
	defer j.end()
	if err := j.spawn(); err != nil {
		return nil, err
	}
	l, err := ask(ctx, j, loadScript, p.loading)
	p.Summary = Summary{l.Flows, l.HadEffects, j.errors.unpackFaults(l.Unfinished)}
	p.loading.Bundle, p.loading.Run, p.unique = l.Bundle, running{}, l.Unique
	rated := 0
	for _, r := range l.Rates {
		if rated += min(r.Count, mostRated) + 2; rated > mostRated {
			return nil, fmt.Errorf("rate %w: the rate limits of an isolated script may count %d calls together", value.ErrLimit, mostRated)
		}
		p.rates = append(p.rates, &engine.RateLimit{Count: r.Count, Per: r.Per})
	}
	if j.reusable = l.Usable; !l.Usable {
		return nil, err
	}
	return p, err
}

// Run runs a workflow, and gives audience its result. Its error says why the
// run did not begin.
func (p *Pool) Run(ctx context.Context, variables []value.Entry, audience *Audience) error {
	run, err := audience.running(variables)
	if err != nil {
		return err
	}
	j := p.newJob(ctx, audience)
	defer j.end()
	after, err := askLoaded(j, runWorkflow, run)
	if j.reusable = j.reusable && (!after.Worn || p.unique != ""); j.ended {
		return nil
	}
	return err
}

// Ask puts a query to the program.
func (p *Pool) Ask(query Query) (Response, error) {
	j := p.newJob(context.Background(), &Audience{})
	defer j.end()
	packed, err := askLoaded(j, askProgram, query)
	var data starlark.Value
	if err == nil && packed.Data != nil {
		data, err = value.DecodeWithin(packed.Data, j.budget.lease().spend)
	}
	return Response{data, j.errors.unpackFaults(packed.Faults)}, err
}

// askLoaded makes a request of a child that has the program: an idle one, or else a new one.
func askLoaded[In, Out any](j *job, m method[In, Out], in In) (out Out, err error) {
	for c := j.take(); c != nil; c = j.take() {
		before := c.received
		j.adopt(c)
		if out, err = ask(j.ctx, j, m, in); c.received > before || c.verdict.Load() != nil {
			return out, err
		} // it had died while idle
	}
	if j.unique != "" {
		return out, fmt.Errorf("%s, so an isolated program has only one process, which is busy or has ended", j.unique)
	}
	if err = j.spawn(); err != nil {
		return out, err
	}
	// A run that is cancelled now still begins, as it would in this process.
	if l, err := ask(context.Background(), j, loadScript, j.loading); !l.Usable {
		j.reusable = false
		return out, err
	}
	return ask(j.ctx, j, m, in)
}

// take returns the child that was idle last, or nil.
func (p *Pool) take() *child {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return nil
	}
	c := p.idle[len(p.idle)-1]
	p.forget(c)
	return c
}

// forget reports whether c was idle. It needs mu.
func (p *Pool) forget(c *child) bool {
	at := slices.Index(p.idle, c)
	if at >= 0 {
		p.idle = slices.Delete(p.idle, at, at+1)
	}
	if c.expiry != nil && c.expiry.Stop() {
		p.expiring.Done()
	}
	return at >= 0
}

// keep reports whether the pool has taken c back.
func (p *Pool) keep(c *child) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || len(p.idle) == mostIdle {
		return false
	}
	if p.idle = append(p.idle, c); p.unique != "" {
		return true
	}
	p.expiring.Add(1)
	c.expiry = time.AfterFunc(idleTime, func() {
		defer p.expiring.Done()
		p.mu.Lock()
		wasIdle := p.forget(c)
		p.mu.Unlock()
		if wasIdle {
			c.bury()
		}
	})
	return true
}

// Close ends the idle children. Each of the others ends with its job.
func (p *Pool) Close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	for c := p.take(); c != nil; c = p.take() {
		c.bury()
	}
	p.expiring.Wait()
}
