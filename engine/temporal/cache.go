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
	e.making.Lock()
	defer func() {
		made := e.made
		if e.making.Unlock(); !made {
			c.release(e)
		}
	}()
	if !e.made {
		e.value, err = create()
		e.made = err == nil
	}
	return e.value, func() { c.release(e) }, err
}

func (c *cache[V]) use(key string) *cached[V] {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := &cached[V]{key: key}
	if at := slices.IndexFunc(c.entries, func(e *cached[V]) bool { return e.key == key }); at >= 0 {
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
	c.shrink(c.size)
}

// clear drops every value that is not in use.
func (c *cache[V]) clear() {
	c.mu.Lock()
	c.shrink(0)
}

// shrink unlocks the cache.
func (c *cache[V]) shrink(size int) {
	var dropped []*cached[V]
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
