package isolate

import (
	"slices"
	"sync"
	"time"
)

const (
	maxIdle  = 8
	idleTime = 5 * time.Second
)

// A pool holds the children that have a program and no job. It is safe for concurrent use.
type pool struct {
	mu       sync.Mutex
	children []*child
	closed   bool
	expiring sync.WaitGroup
}

// take returns the child that was idle last, or nil.
func (p *pool) take() *child {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.children) == 0 {
		return nil
	}
	c := p.children[len(p.children)-1]
	p.remove(c)
	return c
}

// remove reports whether c was idle. The caller holds mu.
func (p *pool) remove(c *child) bool {
	at := slices.Index(p.children, c)
	if at >= 0 {
		p.children = slices.Delete(p.children, at, at+1)
	}
	if c.expiry != nil && c.expiry.Stop() {
		p.expiring.Done()
	}
	return at >= 0
}

// put reports whether the pool has taken c back. If c expires, it ends after idleTime without a job.
func (p *pool) put(c *child, expires bool) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || len(p.children) == maxIdle {
		return false
	}
	p.children = append(p.children, c)
	if expires {
		p.expiring.Add(1)
		c.expiry = time.AfterFunc(idleTime, func() { p.expire(c) })
	}
	return true
}

func (p *pool) expire(c *child) {
	defer p.expiring.Done()
	p.mu.Lock()
	wasIdle := p.remove(c)
	p.mu.Unlock()
	if wasIdle {
		c.reap()
	}
}

// close ends the idle children. Each of the others ends with its job.
func (p *pool) close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	for c := p.take(); c != nil; c = p.take() {
		c.reap()
	}
	p.expiring.Wait()
}
