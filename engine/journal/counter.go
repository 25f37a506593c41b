package journal

// An itemCounter counts how often each item of a loop has come. Nearly all come
// once, and their digests are evenly spread already, so a plain table holds them
// in far less time and room than a map.
type itemCounter struct {
	seen    []uint64 // a power of two in size; 0 is a free slot
	size    int
	repeats map[uint64]int // of the items that have come again
}

// add counts an item, and returns how many equal ones came before it.
func (c *itemCounter) add(digest uint64) (before int) {
	if 2*c.size >= len(c.seen) {
		c.grow()
	}
	if c.insert(max(digest, 1)) {
		c.size++
		return 0
	}
	if c.repeats == nil {
		c.repeats = map[uint64]int{}
	}
	c.repeats[digest]++
	return c.repeats[digest]
}

func (c *itemCounter) insert(digest uint64) (isNew bool) {
	mask := uint64(len(c.seen) - 1)
	at := digest & mask
	for c.seen[at] != 0 && c.seen[at] != digest {
		at = (at + 1) & mask
	}
	isNew = c.seen[at] == 0
	c.seen[at] = digest
	return isNew
}

func (c *itemCounter) grow() {
	old := c.seen
	c.seen = make([]uint64, max(2*len(old), 16))
	for _, digest := range old {
		if digest != 0 {
			c.insert(digest)
		}
	}
}
