package temporal

import (
	"slices"
	"sync"
)

// A cache keeps the values that are in use, and the most recent others.
type cache[V any] struct {
	size  int
	close func(V) // may be nil

	mu      sync.Mutex
	entries []*cached[V] // the most recent last
}

type cached[V any] struct {
	key   string
	users int

	making sync.Mutex
	made   bool
	value  V
}

// get returns the value under key, which one caller at a time tries to make.
// Unless it fails, the caller calls release when done with the value.
func (c *cache[V]) get(key string, create func() (V, error)) (value V, release func(), err error) {
	e := c.use(key)
	release = func() { c.release(e) }
	made := false
	defer func() { // create may panic.
		if !made {
			release()
		}
	}()
	value, err = e.make(create)
	made = err == nil
	return value, release, err
}

func (e *cached[V]) make(create func() (V, error)) (V, error) {
	e.making.Lock()
	defer e.making.Unlock()
	if e.made {
		return e.value, nil
	}
	value, err := create()
	e.value = value
	e.made = err == nil
	return value, err
}

// use returns the entry under key, which it makes the most recent.
func (c *cache[V]) use(key string) *cached[V] {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := &cached[V]{key: key}
	at := slices.IndexFunc(c.entries, func(e *cached[V]) bool { return e.key == key })
	if at >= 0 {
		e = c.entries[at]
		c.entries = slices.Delete(c.entries, at, at+1)
	}
	e.users++
	c.entries = append(c.entries, e)
	return e
}

func (c *cache[V]) release(e *cached[V]) {
	c.mu.Lock()
	e.users--
	c.mu.Unlock()
	c.shrink(c.size)
}

// clear drops every value that is not in use.
func (c *cache[V]) clear() { c.shrink(0) }

// shrink drops the oldest values that are not in use, until size are left.
func (c *cache[V]) shrink(size int) {
	var dropped []*cached[V]
	c.mu.Lock()
	excess := len(c.entries) - size
	c.entries = slices.DeleteFunc(c.entries, func(e *cached[V]) bool {
		if e.users > 0 || len(dropped) >= excess {
			return false
		}
		dropped = append(dropped, e)
		return true
	})
	c.mu.Unlock()
	for _, e := range dropped {
		if e.made && c.close != nil {
			c.close(e.value)
		}
	}
}
