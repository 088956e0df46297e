// Package digests hashes weights, and spares reading those that it has hashed lately.
package digests

import (
	"hash/maphash"
	"sync"
	"unsafe"
)

// Seed is that of all digests. It is secret, so among a million of them two collide with a chance
// under 10^-7, whatever a model holds.
var Seed = maphash.MakeSeed()

// Cache knows buffers by their addresses, and keeps them alive so that those stay theirs.
// The zero value is ready, and is safe for concurrent use.
type Cache struct {
	mu               sync.Mutex
	current, earlier map[buffer]uint64
	// copies holds the current buffers of each digest, the latest first.
	copies map[uint64][mostCopies]buffer
}

// mostCopies bounds the equal buffers that are kept, so that a weight which is made anew for each program does not pile up.
const mostCopies = 2

type buffer struct {
	first *byte
	bytes int
}

// leastBytes is the size from which hashing takes longer than looking up.
const leastBytes = 512

// Of returns the digest of data, which must never change.
func (c *Cache) Of(data []byte) uint64 {
	if len(data) < leastBytes {
		return maphash.Bytes(Seed, data)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	key := buffer{unsafe.SliceData(data), len(data)}
	digest, known := c.current[key]
	if known {
		return digest
	}
	digest, known = c.earlier[key]
	if !known {
		digest = maphash.Bytes(Seed, data)
	}
	if c.current == nil {
		c.current, c.copies = map[buffer]uint64{}, map[uint64][mostCopies]buffer{}
	}
	copies := c.copies[digest]
	delete(c.current, copies[1])
	c.current[key], c.copies[digest] = digest, [...]buffer{key, copies[0]}
	return digest
}

// Age forgets the buffers that have not been asked for since the last call.
func (c *Cache) Age() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.current, c.earlier, c.copies = nil, c.current, nil
}

// Clear forgets all the buffers.
func (c *Cache) Clear() {
	c.Age()
	c.Age()
}
